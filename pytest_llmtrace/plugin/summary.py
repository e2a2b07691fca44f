"""Gathers the results, also from xdist's workers, and reports them once."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import pytest

from pytest_llmtrace.report.result import Result
from pytest_llmtrace.run import Run


class Summary:
    def __init__(self, run: Run, mode: str, report: str | None) -> None:
        self._run, self._mode = run, mode
        self._report = Path(report).absolute() if report else None
        self._results: dict[
            str, Result
        ] = {}  # a rerun, or another worker's fixture, replaces the earlier one
        self._counts: Counter[str] = Counter()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for text in getattr(report, "llmtrace", ()):
            result = Result.from_json(text)
            self._counts.update(result.counts)
            if result.status != "same" or result.task not in self._results:
                self._results[result.task] = result

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        run, results = self._run, sorted(self._results.values(), key=lambda result: result.task)
        if not (results or run.save or self._report) or (
            self._mode == "off" and not (run.save or run.models)
        ):
            return
        from pytest_llmtrace.report import terminal

        terminalreporter.section(f"llmtrace: {terminal.totals(self._counts)}")
        lines = terminal.summary(results, terminal.coloured if terminalreporter.hasmarkup else terminal.plain)
        if run.save and not run.update:
            saved = f"saved {terminal.count(len(results), 'task')} to {run.store.trajectory_name}/"
            lines.insert(0, saved if results else "nothing was saved: no test called a model")
        for line in lines:
            terminalreporter.line(line)
