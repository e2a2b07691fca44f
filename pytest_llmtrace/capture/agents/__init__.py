"""Node names from agent frameworks, and MCP sessions."""

# library module -> our module under `capture`, whose `patch` takes it
PATCHES: dict[str, str] = {}
