"""Walks through record, replay, edit, drift and accept, in a copy of the example."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TASK = "examples.test_sql_agent.test_top_customer"


def step(project: Path, title: str, command: str, expected: int = 0) -> None:
    program, *arguments = command.split()
    print(f"\n## {title}\n$ {command}", flush=True)
    module = ["pytest", "-q", "--tb=no", "-rN"] if program == "pytest" else ["pytest_llmtrace"]
    code = subprocess.run(
        [sys.executable, "-B", "-m", *module, *arguments], cwd=project, check=False
    ).returncode
    if code != expected:
        sys.exit(f"That should have ended with exit code {expected}, not {code}.")


def main() -> None:
    print("Answers come from a scripted local stand-in, unless SQL_AGENT_BASE_URL names a model.")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        shutil.copytree(HERE, project / "examples", ignore=shutil.ignore_patterns("__pycache__"))
        (project / "pyproject.toml").touch()
        step(project, "Record the agent's calls", "pytest --save_llm_trace")
        node = Path("trajectory", TASK, "generate_sql.yml")
        print(f"\n## Read a trace\n$ cat {node}\n{(project / node).read_text(encoding='utf-8')}", end="")
        step(project, "Make the traces golden", "llmtrace accept")
        step(project, "Replay offline", "pytest")
        agent = project / "examples" / "sql_agent.py"
        agent.write_bytes(agent.read_bytes().replace(b"Never include", b"Always include"))
        step(project, 'Change "Never" to "Always" in one prompt, and replay', "pytest", expected=1)
        step(project, "See what that does to the answers", "pytest --save_llm_trace --lf", expected=1)
        step(project, "Accept the change", "llmtrace accept")
        step(project, "Replay offline", "pytest")


if __name__ == "__main__":
    main()
