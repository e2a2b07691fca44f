"""A folder of plain files, as Datus writes them, serves as a golden."""

TESTS = """
    import pytest_llmtrace as llmtrace
    from app import ask

    def test_it():
        with llmtrace.node("node_2"):
            ask("A first try")  # Datus keeps only a node's last call
            ask("Top?")
"""
GOLDEN = """
    system_prompt: "You write SQL.\\nNever include inactive customers."
    user_prompt: Top?
    reason_content: [a list, on tool runs]
"""


def test_its_keys_are_compared_and_accepting_adds_what_replay_needs(project, server):
    project.write("test_app.py", TESTS).write("fixtures/llm_traces/test_app.test_it/node_2.yml", GOLDEN)
    project.pytest().counts(failed=1).shows("has no cassette")
    assert server.requests == []
    project.edit("app.py", "Never", "Always").pytest("--save_llm_trace").counts(failed=1)
    project.llmtrace("diff").exits(1).shows("system_prompt, line 2", "[-Never-]{+Always+}")
    project.edit("app.py", "Always", "Never").pytest("--llmtrace-update").counts(passed=1)
    project.offline().pytest().counts(passed=1)
