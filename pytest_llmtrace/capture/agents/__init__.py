"""Node names from agent frameworks, and MCP sessions."""

from contextvars import ContextVar

# library module -> our module under `capture`, whose `patch` takes it
PATCHES: dict[str, str] = {}

running_datus_task: ContextVar[str] = ContextVar("llmtrace_datus_task", default="")


def datus_task() -> str:
    """The id of the Datus task that is running, or ""."""
    return running_datus_task.get()
