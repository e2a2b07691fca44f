"""Which calls make up one node."""

from dataclasses import dataclass, field

from pytest_llmtrace.traces.entry import MCP, STEP, Entry
from pytest_llmtrace.wire.call import SYSTEM_ROLES, Turn, texts


@dataclass(eq=False)
class Conversation:
    name: str
    entries: list[Entry] = field(default_factory=list)
    last_call: Entry | None = None
    said: list[str] = field(default_factory=list)  # the last call's turns, but for system prompts


class Conversations:
    """Takes a task's entries in the order in which they began."""

    def __init__(self) -> None:
        self.open: list[Conversation] = []

    def add(self, entry: Entry) -> Conversation:
        conversation = (
            None if entry.api == STEP else (self._caller if entry.api == MCP else self._continued)(entry)
        )
        if conversation is None:
            conversation = Conversation(entry.name or ("mcp" if entry.api == MCP else ""))
            self.open.append(conversation)
        conversation.entries.append(entry)
        if entry.api != MCP:
            conversation.last_call, conversation.said = entry, _said(entry)[0]
        return conversation

    def _continued(self, entry: Entry) -> Conversation | None:
        said, turns = _said(entry)
        best = None
        if any(turn.get("role") != "user" for turn in turns):
            for conversation in reversed(self.open):
                call, before = conversation.last_call, conversation.said
                if call is None or conversation.name != entry.name or call.api != entry.api:
                    continue
                extends = len(said) > len(before) and said[: len(before)] == before
                # A window that drops old turns still has the last exchange.
                at = len(before) if extends else _after_last(said, before[-1:])
                echoes = 0 <= at < len(turns) and _echoes(turns[at:], call)
                if extends and echoes:
                    return conversation
                if best is None and (echoes or (extends and turns[at].get("role") != "user")):
                    best = conversation
        return best or next((c for c in self.open if c.name == entry.name and c.last_call is None), None)

    def _caller(self, entry: Entry) -> Conversation | None:
        """The conversation whose model asked for this tool, else the latest of the same name."""
        params = entry.ask.params.get("params") or {}
        tool, arguments = params.get("name"), params.get("arguments") or {}
        askers = [
            (call.arguments == arguments, position)
            for position, conversation in enumerate(self.open)
            if conversation.last_call and entry.name in ("", conversation.name)
            for call in conversation.last_call.answer.tool_calls
            if tool and call.name.endswith(tool)
        ]
        if askers:
            return self.open[max(askers)[1]]
        same_name = (c for c in reversed(self.open) if c.name == (entry.name or "mcp"))
        return next((c for c in same_name if c.last_call is None or c.last_call.api != STEP), None)


def _said(entry: Entry) -> tuple[list[str], list[Turn]]:
    """A system prompt may be rebuilt for each call, so it has no say in what continues what."""
    pairs = zip(entry.turn_keys, entry.ask.turns, strict=True)
    kept = [(key, turn) for key, turn in pairs if turn.get("role") not in SYSTEM_ROLES]
    return [key for key, _ in kept], [turn for _, turn in kept]


def _after_last(said: list[str], wanted: list[str]) -> int:
    earlier = said[:-1]
    return len(earlier) - earlier[::-1].index(wanted[0]) if wanted and wanted[0] in earlier else -1


def _echoes(turns: list[Turn], call: Entry) -> bool:
    """Whether these turns begin with the call's answer."""
    answer = call.answer
    for turn in turns:
        if turn.get("role") != "assistant":
            break
        if answer.output.strip() and "".join(texts(turn)).strip() == answer.output.strip():
            return True
        calls = turn.get("tool_calls")
        if answer.tool_calls and isinstance(calls, list) and calls and isinstance(calls[0], dict):
            return bool(calls[0].get("name") == answer.tool_calls[0].name)
    return False
