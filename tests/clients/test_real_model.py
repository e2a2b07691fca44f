"""Runs only when LLMTRACE_TEST_ENDPOINT names a server that speaks OpenAI's and Anthropic's APIs.

Such as llama.cpp's:  LLMTRACE_TEST_ENDPOINT=http://127.0.0.1:8080 pytest -s tests/clients/test_real_model.py
"""

import os

import pytest

from clients.harness import install, seen

ENDPOINT = os.environ.get("LLMTRACE_TEST_ENDPOINT", "")
pytestmark = pytest.mark.skipif(not ENDPOINT, reason="LLMTRACE_TEST_ENDPOINT names no server")


def test_a_real_model_is_recorded_replayed_and_asked_again(project):
    install(project, "real_model")
    project.env |= {"SERVER": ENDPOINT, "OPENAI_BASE_URL": f"{ENDPOINT}/v1"}
    project.pytest("--llmtrace-update").counts(passed=6).shows("6 sent")
    answers = seen(project)
    stored = [
        project.node(path.parent.name, path.stem)["output_content"]
        for path in project.goldens.glob("*/*.yml")
    ]
    assert all(stored)
    assert sorted(stored) == sorted(answers.values())
    project.pytest().counts(passed=6).shows("6 calls replayed, 0 sent")
    assert seen(project) == answers
    project.pytest("--llmtrace-mode=verify").counts(passed=6)
    project.edit("calls.py", "France", "Japan")
    project.pytest().counts(failed=6).shows("[-France-]{+Japan+}")
    print(
        answers,
        project.pytest("--save_llm_trace", "-q", "--tb=no").counts(failed=6).shows("output drift").out,
    )
