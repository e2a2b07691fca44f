"""Runs a call the same way whether it is sync or async, plain or streamed."""

import asyncio
import inspect

import pytest

QUESTION = "Capital of France?"
MESSAGES = [{"role": "user", "content": QUESTION}]
streams = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
styles = pytest.mark.parametrize("sync", [True, False], ids=["sync", "async"])


def says_paris(call, stream, of_whole, of_piece=None):
    async def read():
        reply = call()
        is_async = inspect.isawaitable(reply) or inspect.isasyncgen(reply)
        reply = await reply if inspect.isawaitable(reply) else reply
        if not stream:
            return of_whole(reply)
        pieces = [piece async for piece in reply] if is_async else list(reply)
        return "".join((of_piece or of_whole)(piece) or "" for piece in pieces)

    assert asyncio.run(read()) == "Paris"


def chat_says_paris(create, stream, model="m", **params):
    says_paris(
        lambda: create(model=model, messages=MESSAGES, stream=stream, **params),
        stream,
        lambda reply: reply.choices[0].message.content,
        lambda piece: piece.choices and piece.choices[0].delta.content,
    )
