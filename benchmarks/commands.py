"""How long each `llmtrace` command takes."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.replay import Make, Rows

SIZES = (10, 5000)


def commands(make: Make, repeats: int) -> Rows:
    yield "command, wall time", *(f"{size:,} tasks" for size in SIZES)
    for row in zip(*(_timings(make, size) for size in SIZES), strict=True):
        yield row[0][0], *(f"{seconds:.2f} s" for _, seconds in row)


def _timings(make: Make, size: int) -> Iterator[tuple[str, float]]:
    """Each runs once, since most of them change the project."""
    workload = workloads.suite(size, 1)
    project = make(workload, "llmtrace")

    def llmtrace(*args: str, code: int = 0) -> float:
        return project.python("-m", "pytest_llmtrace", *args, code=code).wall

    project.pytest("--save_llm_trace")
    yield "`accept`, all new", llmtrace("accept")
    yield "`diff`, no drift", llmtrace("diff")
    project.pytest("--save_llm_trace", code=1, WORD="Always")
    yield "`diff`, all drifted", llmtrace("diff", code=1)
    yield "`report`, all drifted", llmtrace("report")
    yield "`accept`, all drifted", llmtrace("accept")
    for command in ("stats", "export", "prune"):
        yield f"`{command}`", llmtrace(command)

    program = f"import test_it\nfor n in range({size}): test_it.test_it(n)"
    alone = project.python("-c", program).wall
    yield (
        "`run`, added to a program of as many calls",
        llmtrace("run", "--", sys.executable, "-c", program) - alone,
    )

    shutil.rmtree(project.root / "fixtures")
    shutil.copytree(
        make(workload, "pytest-recording").record().root / "cassettes", project.root / "cassettes"
    )
    yield "`import`", llmtrace("import", "cassettes")
