"""Output rules, verify mode and samples: has the model changed under unchanged prompts?"""

import itertools
import random

import pytest

from support.server import Raw

PIPELINE = """
    import pytest, pytest_llmtrace as llmtrace
    from app import ask

    def test_it():
        with llmtrace.node("generate_sql"):
            sql = ask("Top customers?")
        with llmtrace.node("explain"):
            ask(f"Explain this:\\n{sql}")
"""
VERIFY = "--llmtrace-mode=verify"


@pytest.fixture
def answers(project, server):
    """What the model answers, by the first word of the question."""
    answers = {"Top": "SELECT name FROM customers WHERE active = 1", "Explain": '{"words": 12}'}
    server.answer = lambda request: answers[request.prompt.split()[0]]
    project.write("test_app.py", PIPELINE).record()
    return answers


def test_live_folds_a_pasted_answer_under_its_cause_and_verify_does_not_cascade(project, server, answers):
    answers["Top"] = "SELECT name FROM customers WHERE active != 1"
    run = project.pytest("--llmtrace-mode=live", "--tb=no", "-rN").counts(failed=1)
    run.shows("\noutput drift  generate_sql", "  then prompt drift  explain")
    run = project.pytest(VERIFY, "--save_llm_trace").counts(failed=1).shows("output drift  generate_sql")
    run.hides("explain").shows("--llmtrace-mode=live")
    assert server.requests[-1].prompt.endswith("active = 1")
    project.llmtrace("diff").exits(1).shows("output drift  generate_sql")
    project.llmtrace("accept").exits(1).shows("verify")


def test_verify_never_sends_a_changed_request(project, server, answers):
    project.edit("test_app.py", "Explain this", "Explain that").pytest(VERIFY).counts(failed=1)
    assert [request.prompt for request in server.requests] == ["Top customers?"]


def test_rules_apply_by_project_node_and_test(project, answers):
    answers.update(Top="```sql\nselect name\nfrom customers where active=1;\n```", Explain='{"words": 30}')
    project.pytest(VERIFY).counts(failed=1).shows("output_content.words")
    project.settings('output = "shape"\nnodes."generate_*".output = "sql"').pytest(VERIFY).counts(passed=1)
    answers["Top"] = "select name from customers where active != 1"
    project.pytest(VERIFY).counts(failed=1)
    project.edit("test_app.py", "def test_it", "@pytest.mark.llmtrace(output='ignore')\ndef test_it")
    project.pytest(VERIFY).counts(passed=1)


def test_a_users_function_gets_both_nodes_and_gives_the_reason(project, answers):
    project.settings('output = "checks:no_longer"').write(
        "checks.py",
        """
        def no_longer(golden, new):
            assert golden.user_prompt == new.user_prompt
            return "it grew" if len(new.output_content) > len(golden.output_content) else None
        """,
    )
    answers["Explain"] = "short"
    project.pytest(VERIFY).counts(passed=1)
    answers["Explain"] = "far longer than before"
    project.pytest(VERIFY).counts(failed=1).shows("output drift  explain", "it grew")


def test_a_provider_error_in_verify_is_no_drift(project, answers):
    answers["Explain"] = Raw({"error": {"message": "no credit"}}, status=402)
    project.pytest(VERIFY).counts(failed=1).shows("provider error", "no credit").hides("drift")


def test_samples_tell_noise_from_change(project, server):
    draws = itertools.count()

    def speaking_of(words):
        return lambda request: " ".join(random.Random(next(draws)).choices(words.split(), k=8))

    server.answer = speaking_of("the top customers by revenue are listed in the orders table")
    project.write("test_app.py", "from app import ask\ndef test_it(): ask('Top?')").record()
    project.pytest(VERIFY, "--llmtrace-samples=10").counts(failed=1).shows("no samples", "--llmtrace-update")
    first = project.node("test_app.test_it", "node_1")
    project.pytest("--llmtrace-update", "--llmtrace-samples=10").counts(passed=1).shows("9 sent", "9 more")
    assert project.node("test_app.test_it", "node_1") == first
    project.pytest(VERIFY, "--llmtrace-samples=10").counts(passed=1).shows("10 sent")
    server.answer = speaking_of("sorry I cannot help with the customers in that table")
    project.pytest(VERIFY).counts(failed=1).shows("output drift", "sorry")
    project.edit("test_app.py", "Top?", "Best?").pytest("--llmtrace-update").counts(passed=1).shows("10 sent")
