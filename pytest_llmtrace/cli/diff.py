"""`llmtrace diff`"""

import sys
from argparse import ArgumentParser, Namespace

from pytest_llmtrace.cli.tasks import chosen_tasks
from pytest_llmtrace.goldens import review
from pytest_llmtrace.report import terminal
from pytest_llmtrace.run import Run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="only these tasks")


def main(run: Run, args: Namespace) -> int:
    results = [review(run, task).result for task in chosen_tasks(run, args.tasks)]
    paint = terminal.coloured if sys.stdout.isatty() else terminal.plain
    print("\n".join(terminal.summary(results, paint, most_lines=None)) or "no drift")
    found = {result.status for result in results}
    return 2 if "error" in found else 1 if found & {"drifted", "new"} else 0
