import json
from pathlib import Path

APPS = Path(__file__).parent / "apps"


def install(project, app=None):
    """Give the project the shared modules, and `app` as its test file."""
    project.env["SERVER"] = project.server.url
    for shared in ("http_clients.py", "calls.py"):
        project.write(shared, (APPS / shared).read_text())
    return project.write("test_app.py", (APPS / f"{app}.py").read_text()) if app else project


def seen(project):
    """What the tests of the last run noted, by test."""
    path = project.root / "seen.jsonl"
    notes = dict(map(json.loads, path.read_text().splitlines()))
    path.unlink()
    return notes
