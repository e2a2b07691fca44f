"""Starts tracing in a Python process under `llmtrace run`. Little is loaded until it calls a model."""

from __future__ import annotations

import atexit
import os
import sys
from _thread import RLock
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any, cast

from pytest_llmtrace import capture, context

if TYPE_CHECKING:
    from pytest_llmtrace.program.task import ProgramTask
    from pytest_llmtrace.scope import Scope


def start() -> None:
    environment = dict(os.environ)
    waiting = _Waiting(environment)
    context.tasks.append(cast("Scope", waiting))
    capture.install()
    atexit.register(waiting.leave)
    if names := environment["LLMTRACE_VARIABLES"].split():
        from pytest_llmtrace.capture.placeholders import placeholders

        waiting.placeholders = placeholders(names)
        waiting.placeholders.__enter__()


class _Waiting:
    """Stands in for the task until something is asked of it."""

    placeholders: Any = None

    def __init__(self, environment: dict[str, str]) -> None:
        self.mode = environment["LLMTRACE_MODE"]
        self._environment = environment
        self._task: ProgramTask | None = None
        self._lock = RLock()

    def __getattr__(self, name: str) -> Any:
        with self._lock:
            if self._task is None:
                from pytest_llmtrace.program.plan import Plan
                from pytest_llmtrace.program.task import ProgramTask

                plan = Plan.from_json(self._environment["LLMTRACE_PLAN"])
                if plan.run.goldens:
                    sys.meta_path.append(_LentYaml(self._environment["LLMTRACE_YAML"]))
                self._task = ProgramTask(plan)
                context.tasks[context.tasks.index(cast("Scope", self))] = self._task
        return getattr(self._task, name)

    def leave(self) -> None:
        if self._task:
            self._task.flush()
        for name, module in (("pytest", "plugin.session"), ("inner", "program.block")):
            if f"pytest_llmtrace.{module}" in sys.modules and os.path.isdir(
                self._environment["LLMTRACE_LIVE"]
            ):
                os.close(os.open(os.path.join(self._environment["LLMTRACE_LIVE"], name), os.O_CREAT, 0o600))


class _LentYaml:
    """Reading a golden takes PyYAML, which another environment may lack. It is asked last."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folder]) if name == "yaml" else None
