"""Ollama's /api/generate."""

from . import ollama_chat
from .call import Ask
from .turns import lift
from .values import Object

read = ollama_chat.read


def ask(body: Object) -> Ask | None:
    if not isinstance(body.get("prompt"), str):
        return None
    return Ask("", params=body, turns=lift(body, "system", "system") + lift(body, "prompt", "user"))
