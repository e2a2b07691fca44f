"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
}


def blocks(language):
    return [
        block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    ]


@pytest.fixture
def examples(project):
    """A Python example that starts with a file's name is that file."""
    for block in blocks("python"):
        if name := re.match(r"# (\w+\.py)\n", block):
            project.write(name[1], block)
    return project


def test_the_python_examples_record_and_replay_under_each_example_of_settings(examples):
    examples.record().offline()
    for table in blocks("toml"):
        assert tomllib.loads(table)["tool"]["llmtrace"]
        examples.write("pyproject.toml", table).pytest().counts(passed=2)


def test_the_examples_of_trace_run(examples):
    (script,) = (block for block in blocks("python") if "llmtrace.trace(" in block)
    examples.write("script.py", f"import agent\n{script}").module("script").exits(0)
    assert (
        examples.node("job-7", "generate_sql", examples.root / "out")["user_prompt"] == "Top five customers?"
    )


def test_the_readmes_commands_lead_to_its_drift_message(project):
    readme = PAGES[CHECKOUT / "README.md"]
    for path in CHECKOUT.glob("examples/*.*"):
        project.write(f"examples/{path.name}", path.read_text(encoding="utf-8"))
    install, *commands = re.search(r"```console\n(.*?)```", readme, re.DOTALL)[1].splitlines()
    assert install.startswith("pip install .")
    for program, *arguments in (shlex.split(command, comments=True) for command in commands):
        getattr(project, program)(*arguments).exits(0)
    project.edit("examples/sql_agent.py", "Never", "Always")
    project.pytest().counts(failed=2).shows(re.search(r"```\n(.*?)```", readme, re.DOTALL)[1])


def test_every_link_has_its_page_and_heading():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / file if file else path
            assert target.exists(), (path, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in ["", *anchors], (path, file)
