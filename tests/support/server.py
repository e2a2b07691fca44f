"""A model server on loopback, scripted by the test."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        return self.json["messages"][-1]["content"]


@dataclass
class Raw:
    """A reply as it goes on the wire. An iterable body is streamed; a None in it cuts the connection."""

    body: bytes | dict | Iterable[bytes | None]
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


def sse(*events):
    return [f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n".encode() for e in events]


def tool_call(name, call_id="call_abc", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": call_id, "type": "function", "function": function}]}


def chat_reply(request, message):
    """An OpenAI chat reply, streamed if the request asks for it, that carries `message` (or just a text)."""
    message = {"role": "assistant", **({"content": message} if isinstance(message, str) else message)}
    head = {"id": "chatcmpl-1", "created": 1, "model": request.json["model"]}
    finish = "tool_calls" if "tool_calls" in message else "stop"
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    if not request.json.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Raw({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    deltas = [{"role": "assistant"}]
    for key in ("reasoning_content", "content"):
        text = message.get(key) or ""
        deltas += [{key: text[at : at + 5]} for at in range(0, len(text), 5)]
    deltas += [{"tool_calls": [{"index": i, **c}]} for i, c in enumerate(message.get("tool_calls", []))]
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    last = {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
    return Raw(sse(*chunks, last, "[DONE]"), content_type="text/event-stream")


class ModelServer(ThreadingHTTPServer):
    """Set `answer` to a function from a `Seen` request to a text, a chat message or a `Raw` reply."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: f"answer to {request.prompt}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if not isinstance(reply, Raw):
            reply = chat_reply(request, reply)
        body = json.dumps(reply.body).encode() if isinstance(reply.body, dict) else reply.body
        whole = isinstance(body, bytes)
        framing = {"content-length": str(len(body))} if whole else {"transfer-encoding": "chunked"}
        self.send_response(reply.status)
        for name, value in {"content-type": reply.content_type, **framing, **reply.headers}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if whole:
            self.wfile.write(body)
            return
        for chunk in body:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *args):
        pass
