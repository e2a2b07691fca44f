"""What a release wrote opens whole in every later one. The folders in fixtures/formats never change."""

import shutil
from pathlib import Path

import pytest

FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"
AGENT = """
    import datetime, pytest_llmtrace as llmtrace
    from app import ask, client

    def test_it():
        with llmtrace.node("plan"):
            assert ask(f"Today is {datetime.date.today()}. 计划？", temperature=0)
        messages = [{"role": "user", "content": "Order tea"}]
        tools = [{"type": "function", "function": {"name": "order"}}]
        reply = client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "done"}
        messages += [reply.to_dict(), result]
        assert list(client.chat.completions.create(model="m", messages=messages, tools=tools, stream=True))
        llmtrace.record("total", user_prompt="sum", output_content=[1])
"""


@pytest.mark.parametrize("version", sorted(path.name for path in FORMATS.iterdir()))
def test_a_released_format_replays_is_left_untouched_and_shows_an_edit(project, version):
    shutil.copytree(FORMATS / version, project.goldens)
    before = project.write("test_app.py", AGENT).offline().files()
    project.pytest("--llmtrace-update").counts(passed=1).shows("3 calls replayed")
    assert project.files() == before
    project.edit("test_app.py", '"done"', '"failed"').pytest().counts(failed=1).shows("[-done-]{+failed+}")
