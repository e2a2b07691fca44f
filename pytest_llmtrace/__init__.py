"""Prompt regression tests for pytest. All of this is inert outside a test or a trace."""

from pytest_llmtrace.api import node, record

__all__ = ["node", "record"]
