"""httpx and httpx2. Only the transports that reach a network are patched."""

from collections.abc import AsyncIterator, Iterator
from functools import wraps
from typing import Any

from pytest_llmtrace import context
from pytest_llmtrace.capture import gate
from pytest_llmtrace.exchange import Exchange
from pytest_llmtrace.wire.call import Ending, Reply


def patch(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def ending_of(error: BaseException) -> Ending:
        if isinstance(error, httpx.TimeoutException):
            return "timeout"
        return "cut" if isinstance(error, Exception) else "closed"

    class Played(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, exchange: Exchange, reply: Reply) -> None:
            self._exchange, self._reply = exchange, reply

        def __iter__(self) -> Iterator[bytes]:
            yield self._reply.body
            if self._reply.ending == "closed":
                self._exchange.overrun()
            if self._reply.ending:
                raise (httpx.ReadTimeout if self._reply.ending == "timeout" else httpx.RemoteProtocolError)(
                    "as recorded"
                )

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self:
                yield chunk

    class Copied(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, stream: Any, tee: gate.Tee) -> None:
            self._stream, self._tee = stream, tee

        def __iter__(self) -> Iterator[bytes]:
            try:
                for chunk in self._stream:
                    self._tee.feed(chunk)
                    yield chunk
            except BaseException as error:
                self._tee.end(ending_of(error))
                raise
            self._tee.end()

        async def __aiter__(self) -> AsyncIterator[bytes]:
            try:
                async for chunk in self._stream:
                    self._tee.feed(chunk)
                    yield chunk
            except BaseException as error:
                self._tee.end(ending_of(error))
                raise
            self._tee.end()

        def close(self) -> None:
            self._tee.end("closed")
            self._stream.close()

        async def aclose(self) -> None:
            self._tee.end("closed")
            await self._stream.aclose()

    def begin(request: Any) -> Exchange | None:
        if context.current_task() is None:
            return None
        return gate.begin(request.method, str(request.url), dict(request.headers.items()), request.read)

    def played(exchange: Exchange, reply: Reply) -> Any:
        if not reply.status:
            raise (httpx.ConnectTimeout if reply.ending == "timeout" else httpx.ConnectError)("as recorded")
        return httpx.Response(reply.status, headers=reply.headers, stream=Played(exchange, reply))

    def copied(response: Any, tee: gate.Tee) -> Any:
        tee.start(response.status_code, response.headers.items())
        response.stream = Copied(response.stream, tee)
        return response

    @wraps(send)
    def handle_request(transport: Any, request: Any) -> Any:
        exchange = begin(request)
        if exchange is None:
            return send(transport, request)
        if exchange.reply:
            return played(exchange, exchange.reply)
        tee = gate.Tee(exchange)
        try:
            return copied(send(transport, request), tee)
        except BaseException as error:
            tee.end(ending_of(error))
            raise

    @wraps(send_async)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        exchange = begin(request)
        if exchange is None:
            return await send_async(transport, request)
        if exchange.reply:
            return played(exchange, exchange.reply)
        tee = gate.Tee(exchange)
        try:
            return copied(await send_async(transport, request), tee)
        except BaseException as error:
            tee.end(ending_of(error))
            raise

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
