"""What a tool loop costs in goldens, and how its changes are reported."""

from support.server import tool_call

LOOP = """
    import json
    import os

    import httpx2

    SYSTEM = "You answer from the warehouse.\\nNever guess." + "\\nKeep to the schema." * 50
    ABOUT = "Reads rows from the warehouse and returns them as text, newest first."
    SCHEMA = {"type": "object", "properties": {"step": {"type": "integer"}}}

    def run_tool(step):
        return f"row {step}: " + "many values, " * 20

    def test_loop():
        functions = ({"name": f"tool_{n}", "description": ABOUT, "parameters": SCHEMA} for n in range(10))
        tools = [{"type": "function", "function": function} for function in functions]
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Count the rows."}]
        with httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"]) as client:
            while True:
                body = {"model": "m", "messages": messages, "tools": tools}
                reply = client.post("/chat/completions", json=body)
                messages.append(reply.json()["choices"][0]["message"])
                if not messages[-1].get("tool_calls"):
                    break
                [call] = messages[-1]["tool_calls"]
                result = run_tool(**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
"""


def calls_tools(turns, first_step=1):
    def answer(request):
        turn = len(request.json["messages"]) // 2
        step = first_step if turn == 1 else turn
        return tool_call(f"tool_{turn % 10}", f"call_{turn:020}", step=step) if turn < turns else "Done."

    return answer


def test_200_turns_take_under_a_megabyte_and_an_edited_system_prompt_is_one_change(project, server):
    server.answer = calls_tools(200)
    files = project.write("test_loop.py", LOOP).record().files()
    assert set(files) == {"test_loop.test_loop/cassette.json", "test_loop.test_loop/node_1.yml"}
    assert sum(map(len, files.values())) < 1_000_000
    run = project.edit("test_loop.py", "Never", "Always").pytest().counts(failed=1)
    reported = {line.strip() for line in run.out.splitlines() if " drift  " in line and "FAILED" not in line}
    assert {line.partition("  (")[0] for line in reported} == {"prompt drift  node_1  system_prompt, line 2"}


def test_a_changed_description_result_or_argument_is_named_with_its_turn(project, server):
    server.answer = calls_tools(4)
    project.write("test_loop.py", LOOP).record()
    server.answer = calls_tools(4, first_step=7)
    project.pytest("--llmtrace-mode=live").counts(failed=1).shows("tool argument drift", "step, turn 3")
    project.edit("test_loop.py", "newest", "oldest").edit("test_loop.py", "row {step}", "row {step % 3}")
    project.pytest().counts(failed=1).shows(
        "tool definition drift", "[-newest-]{+oldest+}", "tool result drift  node_1  result of tool_3, turn 8"
    )
