"""What differs from run to run is no drift; what was edited is."""

import shutil

import pytest

DATED = """
    import datetime, os, pathlib, pytest, time_machine
    from app import ask

    @pytest.mark.parametrize("case", [__file__], ids=str)
    def test_it(tmp_path, case):
        with time_machine.travel(os.environ["NOW"]):
            now = datetime.datetime.now()
            here = pathlib.Path(__file__).parent
            ask(f"Today is {now:%A, %B %d, %Y}, {now.isoformat()}. Read {tmp_path}/a.csv and {here}/b.csv.")
            ask(f"As of {now.date()}, list orders from 2031-03-04 to 2031-03-09.")
"""


def test_the_day_and_the_checkouts_path_never_change_a_verdict(project, tmp_path):
    project.write("test_app.py", DATED).env["NOW"] = "2031-03-04T10:00:00Z"
    project.record().offline()
    project.root = shutil.move(project.root, tmp_path / "elsewhere" / "checkout")
    for now in ("2031-03-09T23:15:07Z", "2032-11-30T01:02:03Z"):  # the first is a fixed date of the prompt
        project.env["NOW"] = now
        project.pytest().counts(passed=1)
    project.edit("test_app.py", "from 2031-03-04", "from 2031-03-05")
    project.pytest().counts(failed=1).shows("2031-03-05")


def test_the_failure_suggests_a_mask_and_adding_it_needs_no_recording(project):
    project.write(
        "test_app.py",
        """
        import os, pytest, uuid
        from app import ask

        def test_uuid():
            ask(f"Request {uuid.uuid4()}", seed=os.getpid())

        def test_ticket():
            ask(f"See ticket-{os.getpid() + 1000}")
        """,
    )
    before = project.record().offline().files()
    project.pytest().counts(failed=2).shows('mask = ["uuid"]', r"mask = ['ticket-\d+']")
    project.settings('mask = ["uuid"]\nignore_params = ["seed"]')
    project.edit(
        "test_app.py", "def test_ticket", "@pytest.mark.llmtrace(mask=r'ticket-\\d+')\ndef test_ticket"
    )
    project.pytest("--llmtrace-update").counts(passed=2)
    assert project.files() == before
    project.edit("test_app.py", "Request", "Order").pytest().counts(passed=1, failed=1).shows("{+Order+}")


@pytest.mark.parametrize("setting", ['ignore_params = ["seed"]', "mask = ['seed \\d']"])
def test_removing_a_rule_brings_its_drift_back(project, setting):
    call = "ask('q', seed=1)" if "ignore" in setting else "ask('seed 1')"
    project.settings(setting).write("test_app.py", f"from app import ask\ndef test_it(): {call}")
    project.record().edit("test_app.py", "1", "2").pytest().counts(passed=1)
    project.settings("").pytest().counts(failed=1)
