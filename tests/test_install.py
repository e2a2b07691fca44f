"""Installed as users install it, away from this checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
NO_FETCHING = ["-q", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, cwd=None):
    subprocess.run([str(part) for part in command], cwd=cwd, check=True)


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_it_records_accepts_and_replays_with_no_set_up(project, tmp_path, source):
    repository, home = tmp_path / "repository", tmp_path / "venv"
    shutil.copytree(CHECKOUT / "pytest_llmtrace", repository / "pytest_llmtrace")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, repository)
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    # The dependencies come from this environment. Its own `.pth` files, which lead to the checkout, do not.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *NO_FETCHING, "-w", tmp_path, repository)
        package = next(tmp_path.glob("*.whl"))
    else:
        run("git", "init", "-q", cwd=repository)
        run("git", "add", ".", cwd=repository)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-qm.",
            cwd=repository,
        )
        package = f"git+{repository.as_uri()}"
    run(python, "-m", "pip", "install", *NO_FETCHING, "--ignore-installed", "--no-compile", package)

    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"], project.env["PYTEST_PLUGINS"]
    project.env["PYTEST_ADDOPTS"] = "-p no:cassetter -p no:langsmith_plugin"
    project.write(
        "test_app.py",
        f"""
        import pytest_llmtrace
        from app import ask

        def test_it():
            assert pytest_llmtrace.__file__.startswith({str(home)!r})
            ask("前五名客户？")
        """,
    )
    project.shell(python, "-m", "pytest", "--save_llm_trace").counts(passed=1)
    assert project.node("test_app.test_it", "node_1", project.trajectory)["user_prompt"] == "前五名客户？"
    project.shell(home / "bin" / "llmtrace", "accept").exits(0)
    project.offline().shell(python, "-m", "pytest").counts(passed=1).shows("1 call replayed")
