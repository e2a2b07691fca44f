import random

import pytest

from pytest_llmtrace.wire.framing import frames
from wire.samples import STREAMS, answer, aws, delta, sse, stream

REASONING, TEXT, ARGUMENTS = "First, think.", "Größe: 😀\u2028\ndata: [DONE] ", {"city": 'a "b"'}
each_api = pytest.mark.parametrize("api", STREAMS)


def sample(api, seed=0):
    return stream(api, random.Random(seed), REASONING, TEXT, ARGUMENTS)


@each_api
def test_any_split_into_events_gives_the_same_answer(api):
    got = answer(api, sample(api))
    assert (got.reasoning, got.output, got.input_tokens, got.output_tokens) == (REASONING, TEXT, 3, 5)
    assert [(call.name, call.arguments) for call in got.tool_calls] == [("find", ARGUMENTS)]
    assert (got.complete, got.error, got.undecoded, got.other_outputs) == (True, "", False, [])
    assert all(answer(api, sample(api, seed)) == got for seed in range(1, 15))


@each_api
def test_a_stream_that_ends_early_keeps_its_text(api):
    body, seen = sample(api), set()
    last = max(body.rindex(frame.raw) for frame in frames(body) if frame.data)
    for size in random.Random(2).sample(range(last), 40):
        assert b"".join(frame.raw for frame in frames(body[:size])) == body[:size]
        cut, closed = (answer(api, body[:size], ending=ending) for ending in ("cut", "closed"))
        assert (cut.error, closed.error) == ("incomplete reply: the connection broke", "")
        assert not cut.complete and not closed.complete
        assert cut.output == closed.output == TEXT[: len(cut.output)]
        seen.add(cut.output)
    assert len(seen) > 2


@each_api
def test_a_break_after_the_last_event_is_no_error(api):
    assert answer(api, sample(api), ending="cut") == answer(api, sample(api))


@each_api
def test_damaged_bytes_never_raise_and_are_never_lost(api):
    rng = random.Random(3)
    for _ in range(30):
        body = bytearray(sample(api))
        for _ in range(rng.randint(1, 20)):
            body[rng.randrange(len(body))] = rng.choice(b'{}[]",:0\n\xff')
        got = answer(api, bytes(body))
        assert got.output or not got.undecoded
        assert b"".join(frame.raw for frame in frames(bytes(body))) == body


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_line_ends_comments_and_a_byte_order_mark_do_not_matter(newline):
    body = (
        sse([delta(content="a")], newline) + f": wait{newline}".encode() + sse([delta(content="b")], newline)
    )
    assert answer("openai-chat", b"\xef\xbb\xbf" + body).output == "ab"


def test_an_event_may_span_lines_or_lack_its_blank_line():
    spanning = b'data: {"choices":\ndata: [{"text": "a"}]}\n\n'
    crowded = b'data:{"choices": [{"text": "b"}]}\ndata:{"choices": [{"text": "c"}]}\ndata:[DONE]'
    got = answer("openai-completions", spanning + crowded)
    assert (got.output, got.complete) == ("abc", True)


def test_a_character_split_between_events_is_reunited():
    halves = [f'{{"choices": [{{"text": "\\{half}"}}]}}' for half in ("ud83d", "ude00")]
    assert answer("openai-completions", sse(halves)).output == "😀"


def test_choices_and_calls_may_interleave():
    def call(index, **function):
        return delta(tool_calls=[{"index": index, "function": function}])

    events = [
        delta(1, content="other"),
        call(0, name="f"),
        call(1, name="g", arguments="2"),
        call(0, arguments="1"),
    ]
    got = answer("openai-chat", sse(events))
    assert [(call.name, call.arguments) for call in got.tool_calls] == [("f", 1), ("g", 2)]
    assert got.other_outputs == ["other"]


def test_calls_that_share_an_index_are_told_apart_by_id():
    calls = [{"index": 0, "id": id, "function": {"name": "f", "arguments": "{}"}} for id in "ab"]
    got = answer("openai-chat", sse(delta(tool_calls=[call]) for call in calls))
    assert [call.id for call in got.tool_calls] == ["a", "b"]


@pytest.mark.parametrize("texts", [["ab", "abc", "abc"], ["a", "ab", ""]], ids=["cumulative", "incremental"])
def test_dashscope_streams_in_both_ways(texts):
    expected = texts[-1] or "".join(texts)
    assert answer("dashscope", sse({"output": {"text": text}} for text in texts)).output == expected
    parts = ({"output": {"choices": [{"message": {"content": [{"text": text}]}}]}} for text in texts)
    assert answer("dashscope", sse(parts)).output == expected


def test_vertex_streams_arguments_by_path():
    pieces = [
        ("$.to[0].city", {"stringValue": "Os"}),
        ("$.to[0].city", {"stringValue": "lo"}),
        ("$.n", {"numberValue": 2}),
    ]
    calls = [{"name": "go"}, *({"partialArgs": [{"jsonPath": path} | value]} for path, value in pieces)]
    got = answer(
        "gemini", sse({"candidates": [{"content": {"parts": [{"functionCall": c}]}}]} for c in calls)
    )
    assert [call.arguments for call in got.tool_calls] == [{"to": [{"city": "Oslo"}], "n": 2}]


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("openai-chat", sse([{"error": {"message": "busy"}}])),
        ("anthropic-messages", sse([{"type": "error", "error": {"type": "overloaded", "message": "busy"}}])),
        ("openai-responses", sse([{"type": "response.failed", "response": {"error": {"message": "busy"}}}])),
        ("bedrock-converse", aws("throttlingException", {"message": "busy"}, "exception")),
        ("ollama-chat", b'{"error": "busy"}\n'),
        ("dashscope", b'event:error\n:HTTP_STATUS/429\ndata:{"code": "Throttling", "message": "busy"}\n\n'),
    ],
)
def test_an_error_event_fails_the_call(api, body):
    assert answer(api, body).error == "HTTP 200, then an error: busy"
