"""OpenAI's legacy Completions."""

from . import openai_chat
from .call import Ask
from .turns import lift
from .values import Object

read = openai_chat.read


def ask(body: Object) -> Ask | None:
    return Ask("", params=body, turns=lift(body, "prompt", "user")) if "prompt" in body else None
