"""One answer, "Paris", in the shape of whichever API is asked."""

from support.server import Raw, sse
from wire.samples import aws, aws_chunks, json_lines

PIECES = ("Pa", "ris")
MESSAGE = {"role": "assistant", "content": "Paris"}


def answer(request):
    path = request.path.partition("?")[0]
    return next(reply for end, reply in _ROUTES.items() if path.endswith(end))(request)


def _events(events, name=None):
    lines = sse(*events)
    named = [
        f"event: {event[name]}\n".encode() + line for event, line in zip(events, lines, strict=True) if name
    ]
    return Raw(named or lines, content_type="text/event-stream")


def _frames(body):
    return Raw([body], content_type="application/vnd.amazon.eventstream")


def _anthropic(request):
    usage = {"input_tokens": 3, "output_tokens": 2}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
            for p in PIECES
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    if request.path.endswith("-stream"):
        return _frames(aws_chunks(events))
    if request.json.get("stream"):
        return _events(events, "type")
    return Raw({**head, "content": [{"type": "text", "text": "Paris"}], "stop_reason": "end_turn"})


def _responses(request):
    part = {"type": "output_text", "text": "Paris", "annotations": []}
    whole = {"id": "resp_1", "output": [{"type": "message", "role": "assistant", "content": [part]}]}
    deltas = [{"type": "response.output_text.delta", "output_index": 0, "delta": p} for p in PIECES]
    events = [*deltas, {"type": "response.completed", "response": whole}]
    return _events(events, "type") if request.json.get("stream") else Raw(whole)


def _gemini(request):
    def reply(text, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]}

    if "stream" in request.path:
        return _events([reply("Pa"), reply("ris", finishReason="STOP")])
    return Raw(reply("Paris", finishReason="STOP"))


def _converse(request):
    end = {"usage": {"inputTokens": 3, "outputTokens": 2, "totalTokens": 5}, "metrics": {"latencyMs": 1}}
    if not request.path.endswith("-stream"):
        message = {"role": "assistant", "content": [{"text": "Paris"}]}
        return Raw({"output": {"message": message}, "stopReason": "end_turn", **end})
    events = [
        aws("messageStart", {"role": "assistant"}),
        *(aws("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": p}}) for p in PIECES),
        aws("messageStop", {"stopReason": "end_turn"}),
        aws("metadata", end),
    ]
    return _frames(b"".join(events))


def _ollama(request):
    if not request.json["stream"]:
        return Raw({"message": MESSAGE, "done": True})
    lines = [{"message": {**MESSAGE, "content": p}, "done": p == "ris"} for p in PIECES]
    return Raw([json_lines(lines)], content_type="application/x-ndjson")


def _cohere(request):
    if not request.json.get("stream"):
        message = {"role": "assistant", "content": [{"type": "text", "text": "Paris"}]}
        return Raw({"id": "reply-1", "finish_reason": "COMPLETE", "message": message})
    deltas = [
        {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": p}}}} for p in PIECES
    ]
    return _events([*deltas, {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}}], "type")


def _dashscope(request):
    def reply(text, reason):
        choice = {"message": {**MESSAGE, "content": text}, "finish_reason": reason}
        return {
            "output": {"choices": [choice]},
            "usage": {"input_tokens": 3, "output_tokens": 2},
            "request_id": "1",
        }

    if request.headers.get("x-dashscope-sse") == "enable":
        return _events([reply("Pa", "null"), reply("ris", "stop")])
    return Raw(reply("Paris", "stop"))


def _embeddings(request):
    vectors = [[float("France" in text), float("Spain" in text)] for text in request.json["input"]]
    return Raw({"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]})


_ROUTES = {
    "/chat/completions": lambda request: "Paris",
    "/responses": _responses,
    ("/messages", "/invoke", "/invoke-with-response-stream", "awPredict"): _anthropic,
    "enerateContent": _gemini,
    ("/converse", "/converse-stream"): _converse,
    "/api/chat": _ollama,
    "/v2/chat": _cohere,
    "/generation": _dashscope,
    "/embeddings": _embeddings,
    "/models": lambda request: Raw({"data": [{"id": "m", "object": "model"}]}),
    "/files": lambda request: Raw({"id": "file-abc123", "object": "file"}),
}
