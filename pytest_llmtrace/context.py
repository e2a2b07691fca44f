"""Which task and which node a call belongs to."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_llmtrace.task import Task

# Process-wide, since threads and the event loops of async test plugins do not inherit a ContextVar.
tasks: list[Task] = []
# For traces that overlap in one process, as in a web server. It wins over `tasks`.
local_task: ContextVar[Task | None] = ContextVar("llmtrace_task", default=None)
node_name: ContextVar[str] = ContextVar("llmtrace_node", default="")
# Each returns the name of the framework node or agent that is running, or "".
name_sources: list[Callable[[], str]] = []


def current_task() -> Task | None:
    return local_task.get() or (tasks[-1] if tasks else None)


def current_node() -> str:
    name = node_name.get()
    for source in name_sources:
        name = name or source()
    return name
