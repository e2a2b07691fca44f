"""What every HTTP client's patch shares: asking the current task about a request, and copying its reply."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from pytest_llmtrace import context
from pytest_llmtrace.wire.call import Ending, Reply, Request
from pytest_llmtrace.wire.routes import may_be_traced

if TYPE_CHECKING:
    from pytest_llmtrace.exchange import Exchange


def begin(method: str, url: str, headers: dict[str, str], body: Callable[[], bytes]) -> Exchange | None:
    """The exchange for this request, or None to let it pass untouched. Raises if it must not be sent.

    If `exchange.reply` is set, play it. Otherwise send the request and copy the reply through a `Tee`.
    Either way, send it `exchange.extra` more times and hand those replies to `exchange.sampled`.
    """
    task = context.current_task()
    if task is None or not may_be_traced(method, url, headers):
        return None
    return task.begin(Request(method, url, headers, body()), context.current_node())


class Tee:
    """Collects a reply while the application reads it."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._status = 0
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        exchange.so_far = self._reply

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        self._status = status
        self._headers = {name.lower(): value for name, value in headers}

    def feed(self, chunk: bytes) -> None:
        self._exchange.received()
        self._chunks.append(chunk)

    def end(self, ending: Ending = "") -> None:
        """The first ending counts, so closing a reply that was read to its end changes nothing."""
        if self._exchange.reply is None:
            self._exchange.end(self._reply(ending))

    def _reply(self, ending: Ending = "closed") -> Reply:
        return Reply(self._status, self._headers, b"".join(self._chunks), ending)
