"""Record, accept, replay, edit, record again."""

import json
import re

import pytest
import vcr

from support.server import ModelServer, Raw

TESTS = """
    import pytest_llmtrace as llmtrace
    from app import ask

    def test_top():
        with llmtrace.node("schema_linking"):
            ask("Which tables?")
        with llmtrace.node("generate_sql"):
            assert ask("查询前五名客户", system="Write SQLite.", temperature=0)
"""
TASK = "test_sql.test_top"


@pytest.fixture(autouse=True)
def tests(project):
    project.write("tests/test_sql.py", TESTS)


def test_saving_writes_a_file_per_node_with_the_four_keys_first(project, server):
    server.answer = lambda request: {"content": "SELECT 1\nFROM 客户", "reasoning_content": "先找表"}
    project.pytest("--save_llm_trace", "tests").counts(passed=1).shows(
        "0 calls replayed, 2 sent to a model", f"new (1): {TASK}", "llmtrace accept"
    )
    assert (project.trajectory / TASK / "generate_sql.yml").read_text() == (
        "system_prompt: Write SQLite.\n"
        "user_prompt: 查询前五名客户\n"
        "reason_content: 先找表\n"
        "output_content: |-\n  SELECT 1\n  FROM 客户\n"
        "model: deepseek-chat\n"
        "params: {temperature: 0}\n"
    )
    assert (project.trajectory / ".gitignore").read_text() == "*\n"
    assert not project.goldens.exists()


def test_an_accepted_run_replays_with_no_key_no_server_and_another_port(project, server):
    project.pytest("--save_llm_trace").counts(passed=1)
    project.llmtrace("accept").exits(0).shows(f"accepted {TASK}")
    assert len(server.requests) == 2
    other = ModelServer()
    project.offline().env["OPENAI_BASE_URL"] = f"{other.url}/v1"
    project.write("conftest.py", "import app")
    project.pytest().counts(passed=1).shows("2 calls replayed, 0 sent to a model")
    other.stop()
    assert other.requests == []


@pytest.mark.parametrize("handler", ["ZeroDivisionError", "BaseException"])
def test_one_changed_word_in_a_long_prompt_fails_briefly_and_shows_both_words(project, server, handler):
    project.env["CI"] = "true"  # where pytest repeats each failure in full
    rules = [f"Rule {n}: keep column {n} as it is." for n in range(1, 201)]
    rules[150] = "Never include inactive customers."
    project.write("prompt.txt", "\n".join(rules)).write(
        "tests/test_sql.py",
        f"""
        from pathlib import Path
        from app import ask

        def test_top():
            try:
                ask("Top customers?", system=Path("prompt.txt").read_text())
            except {handler}:
                pass
        """,
    )
    project.record().edit("prompt.txt", "Never", "Always")
    run = project.pytest().counts(failed=1)
    run.shows(
        "prompt drift  node_1  system_prompt, line 151",
        "151  [-Never-]{+Always+} include inactive customers.",
        "150  Rule 150",
        "pytest --save_llm_trace --lf",
    )
    assert len(run.out.splitlines()) <= 40
    assert server.requests == []


def test_an_added_call_fails_even_if_the_application_catches_everything(project, server):
    project.record().edit(
        "tests/test_sql.py",
        "temperature=0)\n",
        "temperature=0)\n    try:\n        ask('And one more?')\n    except BaseException:\n        pass\n",
    )
    project.pytest().counts(failed=1).shows("call added  node_1", "And one more?")
    assert server.requests == []


def test_a_dropped_call_fails_and_is_accepted_without_a_model(project):
    project.record().offline().edit("tests/test_sql.py", 'ask("Which tables?")', "pass")
    project.pytest().counts(failed=1).shows("call dropped  schema_linking", "Which tables?")
    project.pytest("--llmtrace-update").counts(passed=1)
    assert set(project.files()) == {f"{TASK}/cassette.json", f"{TASK}/generate_sql.yml"}


@pytest.mark.parametrize(
    ("file", "old", "new", "shown"),
    [
        ("app.py", "deepseek-chat", "qwen-max", "model drift"),
        (
            "tests/test_sql.py",
            "temperature=0",
            "temperature=0.0",
            "parameter drift  generate_sql  params.temp",
        ),
        ("tests/test_sql.py", "temperature=0", "temperature=0, stream=True", "params.stream"),
        (
            "tests/test_sql.py",
            "temperature=0",
            "temperature=0, tools=[{'name': 'x'}]",
            "tool definition drift",
        ),
        ("tests/test_sql.py", "Which tables?", "Which views?", "schema_linking  user_prompt"),
        ("tests/test_sql.py", '"generate_sql"', '"write_sql"', "node renamed  generate_sql"),
    ],
)
def test_each_kind_of_change_is_named(project, file, old, new, shown):
    project.record().edit(file, old, new)
    project.pytest().counts(failed=1).shows(shown)


def test_the_order_of_a_response_schemas_properties_counts_but_no_other_order_of_keys(project):
    schema = "{'type': 'object', 'properties': {'why': {}, 'sql': {}}}"
    project.edit(
        "tests/test_sql.py", "temperature=0", f"response_format={{'json_schema': {schema}, 'type': 'j'}}"
    )
    project.record().edit("tests/test_sql.py", "'type': 'object', ", "").edit(
        "tests/test_sql.py", "{}}}", "{}}, 'type': 'object'}"
    )
    project.pytest().counts(passed=1)
    project.edit("tests/test_sql.py", "'why': {}, 'sql': {}", "'sql': {}, 'why': {}")
    project.pytest().counts(failed=1).shows("params.property_order")


def test_recording_an_edit_sends_only_the_changed_request_and_shows_its_new_answer(project, server):
    project.record().edit("tests/test_sql.py", "Which tables?", "Which views?")
    before = project.files()
    run = project.pytest("--save_llm_trace").counts(failed=1)
    run.shows("1 call replayed, 1 sent", "then output drift", "answer to Which [-tables-]{+views+}?")
    project.llmtrace("diff").exits(1).shows("Which [-tables-]{+views+}?")
    assert project.files() == before
    project.llmtrace("accept").exits(0)
    assert [request.prompt for request in server.requests] == ["Which views?"]
    project.llmtrace("diff").exits(0)
    project.pytest().counts(passed=1)
    assert project.files()[f"{TASK}/generate_sql.yml"] == before[f"{TASK}/generate_sql.yml"]


def test_diff_shows_the_drift_of_a_later_run_that_saved_nothing(project):
    project.record().edit("app.py", "Never", "Always").pytest().counts(failed=1)
    project.llmtrace("diff").exits(1).shows("[-Never-]{+Always+}", "was not saved")
    project.edit("app.py", "Always", "Never").pytest().counts(passed=1)
    project.llmtrace("diff").exits(0)


def test_editing_the_prompt_in_code_and_golden_alike_fails_until_it_is_recorded(project, server):
    project.record().edit("app.py", "Never", "Always")
    project.edit(f"fixtures/llm_traces/{TASK}/schema_linking.yml", "Never", "Always")
    project.pytest().counts(failed=1).shows("golden edited  schema_linking")
    project.pytest("--llmtrace-update").counts(passed=1)
    assert len(server.requests) == 1
    project.pytest().counts(passed=1)


def test_live_flags_a_changed_answer_and_the_same_answers_change_no_byte(project, server):
    before = project.record().files()
    project.pytest("--llmtrace-mode=live", "--llmtrace-update").counts(passed=1).shows("2 sent")
    assert project.files() == before
    server.answer = lambda request: f"reply to {request.prompt}"
    project.pytest("--llmtrace-mode=live").counts(failed=1).shows("output drift", "[-answer-]{+reply+}")
    assert project.files() == before


def test_a_test_with_no_golden_fails_in_replay_and_sends_nothing(project, server):
    project.settings("").pytest().counts(failed=1).shows("no golden", "pytest --save_llm_trace --lf")
    assert server.requests == []


def test_recording_a_change_without_a_key_names_the_variable(project, server):
    project.record().edit("app.py", "Never", "Always")
    del project.env["OPENAI_API_KEY"]
    project.pytest("--save_llm_trace").counts(failed=1).shows("set OPENAI_API_KEY", "[-Never-]{+Always+}")
    assert server.requests == []


def test_trajectory_dir_moves_the_trajectory_and_the_next_command_with_it(project):
    project.pytest("--save-llm-trace", "--trajectory_dir=out").shows("llmtrace accept --trajectory_dir=out")
    project.llmtrace("accept").exits(2).shows("pytest --save_llm_trace")
    project.llmtrace("accept", "--trajectory_dir=out").exits(0)
    assert f"{TASK}/generate_sql.yml" in project.files()


def test_stock_vcrpy_plays_the_cassette_which_holds_no_credential_or_cookie(project, server):
    reply = {"choices": [{"message": {"content": "ok"}}]}
    server.answer = lambda request: Raw(reply, headers={"set-cookie": "id=7f3a9c11d2e84b6f"})
    path = project.record().goldens / TASK / "cassette.json"
    assert not re.search("sk-loopback|cookie|7f3a9c11|authorization", path.read_text(), re.IGNORECASE)
    with vcr.use_cassette(str(path), serializer="json", record_mode="none") as cassette:
        assert [json.loads(response["body"]["string"]) for response in cassette.responses] == [reply, reply]
