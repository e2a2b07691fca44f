"""The plugin that `llmtrace prune` loads into `pytest --collect-only`, to learn which tasks still exist."""

import json
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.compat import NOTSET
from _pytest.fixtures import SubRequest
from _pytest.scope import Scope

from pytest_llmtrace.errors import LlmtraceError
from pytest_llmtrace.plugin.doubts import Doubts
from pytest_llmtrace.plugin.ids import TaskIds
from pytest_llmtrace.settings import load_settings
from pytest_llmtrace.traces.folders import list_tasks


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--llmtrace-census", metavar="FILE", help="write there the goldens that no test claims")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Census(config))


class Census:
    def __init__(self, config: pytest.Config) -> None:
        self._output = Path(config.option.llmtrace_census)
        self._settings = load_settings(config.rootpath)
        self._ids = TaskIds(self._settings.root)
        self._items: list[pytest.Item] = []
        self._found: list[pytest.Collector] = []
        self._outcomes: dict[str, str] = {}
        self._live: set[str] = set()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A collector's report lists all that it holds, whatever is selected from it afterwards."""
        report = yield
        self._outcomes[collector.nodeid] = report.outcome
        self._found += [collector, *(node for node in report.result if isinstance(node, pytest.Collector))]
        items = [node for node in report.result if isinstance(node, pytest.Item)]
        self._items += items
        for item in items:
            try:
                self._live.add(self._ids.of_test(item)[0])
            except LlmtraceError as error:  # then its task id is unknown
                raise pytest.UsageError(f"{item.nodeid}: {error}") from None
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        codes = pytest.ExitCode
        if not self._outcomes or exitstatus in (codes.INTERNAL_ERROR, codes.USAGE_ERROR):
            return
        ids = TaskIds(self._settings.root)  # anew, for the markers that hooks have added since
        for item in self._items:
            self._live.update([ids.of_test(item)[0], *_shared_fixtures(ids, item)])
        live = {task.casefold() for task in self._live}
        unclaimed = [task for task in list_tasks(self._settings.golden_dir) if task.casefold() not in live]
        reasons = map(self._doubts().about, unclaimed) if unclaimed else ()
        census = {
            "goldens": str(self._settings.golden_dir),
            "unclaimed": dict(zip(unclaimed, reasons, strict=True)),
        }
        self._output.write_text(json.dumps(census))

    def _doubts(self) -> Doubts:
        fixtures = {name for item in self._items for name in getattr(item, "fixturenames", ())}
        doubts = Doubts(self._settings, self._ids, fixtures)
        for node in self._found:
            if isinstance(node, pytest.Directory | pytest.Session):
                continue
            outcome = self._outcomes.get(node.nodeid)
            if outcome == "passed":
                doubts.collected(node.path, _names(node))
            else:
                why = {"skipped": "is skipped", "failed": "fails to import"}.get(
                    outcome or "", "is not selected"
                )
                doubts.unseen(node.path, _names(node), f"{node.nodeid} {why}")
        cases = defaultdict(list)
        for item in self._items:
            cases[item.path, (*_names(item)[:-1], getattr(item, "originalname", item.name))].append(item)
        for (path, names), items in cases.items():
            doubts.collected(path, names)
            if all(map(_stands_in_for_cases, items)):
                doubts.unseen(
                    path, names, f"{items[0].nodeid.partition('[')[0]} has no parameters to run with"
                )
        doubts.read_sources()
        return doubts


def _names(node: Any) -> tuple[str, ...]:
    """Its classes and its own name, within its file."""
    outside = pytest.File | pytest.Directory | pytest.Session
    return () if isinstance(node, outside) else (*_names(node.parent), node.name)


def _stands_in_for_cases(item: Any) -> bool:
    """As when the cases come from data that this machine lacks."""
    if not hasattr(item, "callspec"):
        return False
    return any(value is NOTSET for value in item.callspec.params.values()) or any(item.iter_markers("skip"))


def _shared_fixtures(ids: TaskIds, item: Any) -> Generator[str]:
    request = getattr(item, "_request", None)
    scopes = item.callspec._arg2scope if hasattr(item, "callspec") else {}
    for name, definitions in request._arg2fixturedefs.items() if request else ():
        for definition in definitions:
            scope = scopes.get(name) or Scope(definition.scope)
            if request and scope is not Scope.Function:
                own = SubRequest(request, scope, NOTSET, 0, definition, _ispytest=True)
                yield ids.of_fixture(definition, own)
