"""What a pytest run leaves for CI: a job summary, JUnit XML and the page."""

import stat
from xml.etree import ElementTree

import pytest

TESTS = """
    import pytest
    from app import ask

    @pytest.mark.parametrize("n", range(3))
    def test_ask(n):
        ask(f"Question {n}?")
"""


@pytest.fixture(autouse=True)
def recorded(project):
    project.write("test_sql.py", TESTS).record()


def test_under_xdist_each_output_has_the_diff_and_the_job_summary_has_it_once(project):
    project.edit("app.py", "Never", "Always </failure> \\x1b[2J").write("job.md", "earlier step\n")
    project.env["GITHUB_STEP_SUMMARY"] = "job.md"
    saved = project.files(project.trajectory)
    options = [
        "-p",
        "xdist",
        "-n2",
        "--no-summary",
        "--junitxml=junit.xml",
        "--llmtrace-report=out/page.html",
    ]
    project.pytest(*options).counts(failed=3)

    job = (project.root / "job.md").read_text()
    assert job.startswith("earlier step\n\n### llmtrace: 3 drifted")
    assert job.count("[-Never-]") == job.count("(3 tests)") == 1
    failures = [failure.text for failure in ElementTree.parse(project.root / "junit.xml").iter("failure")]
    assert ["[-Never-]{+Always </failure> \\x1b[2J+}" in text for text in failures] == [True] * 3
    page = project.root / "out/page.html"
    assert all(f"answer to Question {n}?" in page.read_text() for n in range(3))
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert project.files(project.trajectory) == saved


def test_a_page_that_cannot_be_written_fails_the_run_but_a_job_summary_does_not(project):
    project.env["GITHUB_STEP_SUMMARY"] = "missing/job.md"
    project.pytest("--llmtrace-report=page.html").counts(passed=3).shows(
        "cannot write the job summary", f"report: {project.root / 'page.html'}"
    )
    project.pytest("--llmtrace-report=app.py/page.html").exits(4).shows("llmtrace: cannot write")
    project.pytest("--llmtrace-report=.").exits(4).shows("is a folder")
