"""Gives each recorded reply to one process only."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_llmtrace.replies import Replies
from pytest_llmtrace.traces.entry import SIDE_APIS, Entry
from pytest_llmtrace.traces.trace import Trace

if TYPE_CHECKING:
    from pytest_llmtrace.drift.lens import Lens


class SharedReplies(Replies):
    def __init__(self, trace: Trace, live: Path) -> None:
        super().__init__(trace)
        self.numbers = {entry: number for number, entry in enumerate(trace.entries)}
        self._live = live

    def by_digest(self, digest: str, name: str) -> Entry | None:
        return self._claim(partial(super().by_digest, digest, name))

    def by_key(self, entry: Entry, lens: Lens) -> Entry | None:
        return self._claim(partial(super().by_key, entry, lens))

    def _claim(self, take: Callable[[], Entry | None]) -> Entry | None:
        while (entry := take()) and entry.api not in SIDE_APIS:  # those may repeat
            try:
                (self._live / f"reply-{self.numbers[entry]}").touch(0o600, exist_ok=False)
            except FileExistsError:
                continue
            except OSError:  # journaling the call reports that
                pass
            break
        return entry
