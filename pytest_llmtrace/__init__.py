"""Prompt regression tests for pytest. All of this is inert outside a test or a trace.

PYTEST_DONT_REWRITE: `llmtrace run -- pytest` imports this package before pytest does, which would warn.
"""

from pytest_llmtrace.api import node, record
from pytest_llmtrace.errors import DriftError, LlmtraceError
from pytest_llmtrace.program import trace

__all__ = ["DriftError", "LlmtraceError", "node", "record", "trace"]
