"""How llmtrace fails a test. pytest parses the file of each failure's frame, so this one is kept short."""

from typing import Any, NoReturn

import pytest

_Failed: Any = pytest.fail.Exception


class Stop(_Failed):  # type: ignore[misc]
    """Has no traceback, whose frames would show the request's credentials."""

    __module__ = "builtins"  # as pytest does, for a short name in its summary

    def __init__(self, message: str) -> None:
        super().__init__(message, pytrace=False)


Stop.__name__ = Stop.__qualname__ = "Failed"


def fail(message: str) -> NoReturn:
    raise Stop(message) from None


def is_ours(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_ours, error.exceptions))
    return isinstance(error, Stop)
