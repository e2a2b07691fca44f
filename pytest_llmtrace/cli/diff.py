"""`llmtrace diff`"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from pytest_llmtrace.cli.tasks import chosen_tasks
from pytest_llmtrace.drift import kinds
from pytest_llmtrace.drift.change import Change
from pytest_llmtrace.errors import LlmtraceError
from pytest_llmtrace.goldens import Review, review
from pytest_llmtrace.report import terminal
from pytest_llmtrace.report.data import as_json, redacted, tally
from pytest_llmtrace.report.markdown import as_markdown
from pytest_llmtrace.report.result import Result
from pytest_llmtrace.run import Run
from pytest_llmtrace.traces.folders import list_tasks


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="only these tasks of the saved runs")
    parser.add_argument("--base", metavar="GIT_REV", help="compare the goldens with those of this revision")
    parser.add_argument("--format", choices=_FORMATS, default="text", help="text, unless given")


def main(run: Run, args: Namespace) -> int:
    if args.base is None:
        tasks = chosen_tasks(run, args.tasks)
        results, what = [reviewed(run, task).result for task in tasks], compared(run, tasks)
    elif args.tasks:
        raise LlmtraceError("--base compares all goldens: give no TASK with it")
    else:
        from pytest_llmtrace.revision import compare_with

        results = compare_with(run, args.base)
        if not results:
            raise LlmtraceError(f"{run.store.golden_name}/ holds no goldens, here or at {args.base}")
        what = f"compared the goldens in {run.store.golden_name}/ with those at {args.base}"
    results = [redacted(result, run.redactor.text) for result in results]
    print(_FORMATS[args.format](results, f"{what}: {tally(results)}"))
    found = {result.status for result in results}
    return 2 if "error" in found else 1 if "drifted" in found else 0


def compared(run: Run, tasks: Sequence[str]) -> str:
    store = run.store
    left_out = len(list_tasks(store.trajectory_dir)) - len(tasks)
    return (
        f"compared {terminal.count(len(tasks), 'task')} in {store.trajectory_name}/ "
        + (f"(leaving out {left_out}) " if left_out else "")
        + f"with the goldens in {store.golden_name}/"
    )


def paint() -> terminal.Paint:
    return terminal.coloured if sys.stdout.isatty() else terminal.plain


def reviewed(run: Run, task: str) -> Review:
    """A task that its run did not see through may only seem the same, so the reason is shown."""
    found = review(run, task)
    result = found.result
    kind, _, note = result.refusal.partition(": ")
    if kind in kinds.ERRORS and not result.changes:
        result.changes = [Change(kind=kind, note=note)]
    elif result.status == "same" and result.refusal:
        result.notes.append(result.refusal)
    return found


def _as_text(results: Sequence[Result], closing: str) -> str:
    return "\n".join([*terminal.summary(results, paint(), most_lines=None), terminal.visible(closing)])


_FORMATS = {"text": _as_text, "markdown": as_markdown, "json": as_json}
