"""Node names from agent frameworks, and MCP sessions."""

from contextvars import ContextVar

# library module -> our module under `capture`, whose `patch` takes it
PATCHES = {
    "threading": "agents.threads",
    "concurrent.futures.thread": "agents.threads",
    "multiprocessing.pool": "agents.threads",
    "langgraph.pregel": "agents.frameworks",
    "agents": "agents.frameworks",
    "pydantic_ai": "agents.frameworks",
    "datus.agent.node": "agents.datus",
    "mcp.client.session": "agents.mcp_session",
    "mcp.client.stdio": "agents.mcp_transports",
    "mcp.client.sse": "agents.mcp_transports",
    "mcp.client.streamable_http": "agents.mcp_transports",
    "mcp.client.websocket": "agents.mcp_transports",
    "agents.mcp.server": "agents.mcp_transports",
}

running_datus_task: ContextVar[str] = ContextVar("llmtrace_datus_task", default="")


def datus_task() -> str:
    """The id of the Datus task that is running, or ""."""
    return running_datus_task.get()
