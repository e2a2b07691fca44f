"""The conformance script passes a right corpus and fails a wrong one."""

import json
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "conformance.py"


def case(name, expected):
    body = {"model": "m", "user": "ann", "n": 1, "messages": [{"role": "user", "content": "Why?"}]}
    reply = {"choices": [{"message": {"content": "Because."}, "finish_reason": "stop"}]}
    expect = {"system_texts": [], "user_texts": ["Why?"], "reasoning_texts": [], "output_texts": [expected]}
    return {
        "id": name,
        "api": "openai-chat",
        "host": "model.invalid",
        "request": {"method": "POST", "path": "/v1/chat/completions", "body": body},
        "response": {"status": 200, "content_type": "application/json", "body": json.dumps(reply)},
        "expect": {**expect, "tool_calls": [], "input_tokens": None, "output_tokens": None},
    }


def test_it_names_the_case_and_the_value_that_is_wrong(project):
    project.write("corpus/a.jsonl", json.dumps(case("right", "Because.")))
    project.shell("python", SCRIPT, "corpus").exits(0).shows("5/5")
    project.write("corpus/b.jsonl", json.dumps(case("wrong", "Just so.")))
    project.shell("python", SCRIPT, "corpus").exits(1).shows("wrong: decoded: output_content", "1/2")
