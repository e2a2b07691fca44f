"""The `reason_content` of a node that called tools, under Datus's headings."""

from pytest_llmtrace.traces.entry import Entry, prompts_of
from pytest_llmtrace.traces.values import as_text
from pytest_llmtrace.wire.call import SYSTEM_ROLES, Json, Turn, texts

_RESULT_LENGTH = 500


def transcript(calls: list[Entry], mcp: list[Entry], turns: list[Turn], sent: list[list[int]]) -> str:
    first_user = next((turn for turn in turns if turn.get("role") == "user"), {})
    servers = sorted({str(entry.ask.params["server"]) for entry in mcp})
    answer = calls[-1].answer
    last = {
        "role": "assistant",
        "tool_calls": [{"name": c.name, "arguments": c.arguments} for c in answer.tool_calls],
    }
    reasoning = {len(turns): answer.reasoning}
    for call, indexes, next_indexes in zip(calls, sent, sent[1:], strict=False):
        # A reply comes back as the first assistant turn that the next call adds.
        added = sorted(set(next_indexes) - set(indexes))
        echo = next((i for i in added if turns[i].get("role") == "assistant"), added[0] if added else -1)
        reasoning[echo] = call.answer.reasoning

    messages: list[str] = []
    results: list[str] = []
    for index, turn in enumerate([*turns, last]):
        role, text = turn.get("role"), "\n".join(texts(turn))
        if role == "tool":
            result = text or as_text(turn.get("content"))
            cut = f"... ({len(result)} characters)" if len(result) > _RESULT_LENGTH else ""
            results.append(f"Tool Output {len(results) + 1}:\n  Content: {result[:_RESULT_LENGTH]}{cut}")
            text = f"(Tool Output {len(results)})"
        elif turn is first_user:
            text = "(User Prompt)"
        elif turn is last and answer.output:
            text = "(Final Output)"
        if role not in SYSTEM_ROLES:
            messages.append(_message(len(messages) + 1, turn, reasoning.get(index, ""), text))

    sections = [
        f"=== MCP Conversation Started ===\nInstruction: {prompts_of(turns)[0] or '(none)'}\n"
        f"User Prompt: {prompts_of([first_user])[1]}",
        f"=== MCP Server Started ===\nServers: {', '.join(servers) or 'none'}",
        "=== Agent Execution Started ===",
        f"=== Result Analysis ===\nMessages: {len(messages)}\nTool results: {len(results)}",
        "=== Conversation Messages ===\n" + "\n\n".join(messages),
        "=== Tool Execution Results ===\n" + "\n\n".join(results),
        f"=== Agent Execution Completed ===\nFinal Output: {answer.output}",
        f"Run ID: {calls[0].node}\nIteration count: {len(calls)}",
    ]
    return "\n\n".join(section.rstrip() for section in sections)


def _message(number: int, turn: Turn, reasoning: str, text: str) -> str:
    lines = [f"Message {number} ({turn.get('role')}):"]
    lines += [
        f"  {label}: {value}" for label, value in (("Reasoning", reasoning), ("Content", text)) if value
    ]
    tool_calls: Json = turn.get("tool_calls")
    if tool_calls and isinstance(tool_calls, list):
        lines.append("  Tool Calls:")
        lines += [f"    {n}. {_tool_call(call)}" for n, call in enumerate(tool_calls, 1)]
    return "\n".join(lines)


def _tool_call(call: Json) -> str:
    return (
        f"{call.get('name')}({as_text(call.get('arguments'))})" if isinstance(call, dict) else as_text(call)
    )
