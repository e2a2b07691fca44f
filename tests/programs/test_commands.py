"""Help and bad input, for every command."""

import pytest

COMMANDS = ["diff", "accept", "review", "prune", "report", "run", "stats", "export", "import"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_an_unknown_option_gets_one_line(project, command):
    project.llmtrace(command, "--help").exits(0).shows(f"example: llmtrace {command}")
    assert len(project.llmtrace(command, "--no-such-option").exits(2).out.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "name the command"),
        ("run -- app.py", "put python before it"),
        ("run --mode=replay -- true", "needs a task id"),
        ("run --task-id= -- true", "not empty"),
        ("run --agent-config=none.yml -- true", "none.yml: No such file"),
        ("run --agent-config=app.py -- true", "app.py: "),
        ("stats", "holds no trace"),
        ("stats --goldens job", "no task job"),
        ("export job", "no task job"),
        ("export --format=csv", "invalid choice"),
        ("import none.yaml", "does not exist"),
        ("import .", "holds no cassette"),
        ("import app.py --task-id=job", "app.py: "),
        ("accept job", "no task job"),
        ("diff job", "no task job"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(project, arguments, cause):
    assert len(project.llmtrace(*arguments.split()).exits(2).shows(cause).out.splitlines()) == 1
