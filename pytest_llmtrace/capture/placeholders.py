"""Stand-ins for the keys that a replay does without."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pytest_llmtrace.traces.credentials import placeholder


@contextmanager
def placeholders(names: Iterable[str]) -> Iterator[None]:
    """Set those of these variables that are unset or empty."""
    before = {name: os.environ.get(name) for name in names if not os.environ.get(name)}
    os.environ.update({name: placeholder(name) for name in before})
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) == placeholder(name):
                del os.environ[name]
                if value is not None:
                    os.environ[name] = value


def placeholders_set() -> list[str]:
    return [name for name, value in os.environ.items() if value == placeholder(name)]


@contextmanager
def without_placeholders() -> Iterator[None]:
    """The environment as the user left it."""
    names = placeholders_set()
    for name in names:
        del os.environ[name]
    try:
        yield
    finally:
        os.environ.update({name: placeholder(name) for name in names if name not in os.environ})
