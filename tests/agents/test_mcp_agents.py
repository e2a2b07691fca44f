"""Agent frameworks that use an MCP server."""

import os
from importlib.util import find_spec

import pytest

from support.server import tool_call

TRANSCRIPT = """\
=== MCP Conversation Started ===
Instruction: You run a shop.
  Be brief.
User Prompt: Order tea.

=== MCP Server Started ===
Servers: shop_server

=== Agent Execution Started ===

=== Result Analysis ===
Messages: 4
Tool results: 1

=== Conversation Messages ===
Message 1 (user):
  Content: (User Prompt)

Message 2 (assistant):
  Reasoning: They want tea.
  Tool Calls:
    1. order({"item": "tea"})

Message 3 (tool):
  Content: (Tool Output 1)

Message 4 (assistant):
  Content: (Final Output)

=== Tool Execution Results ===
Tool Output 1:
  Tool: order
  Content: ordered tea

=== Agent Execution Completed ===
Final Output: Done.

Run ID: clerk
Iteration count: 2"""


@pytest.fixture(autouse=True)
def orders_tea(server):
    def answer(request):
        if request.json["messages"][-1]["role"] == "tool":
            return "Done."
        asked = tool_call("order", f"call_{os.urandom(8).hex()}", item="tea")
        return {**asked, "reasoning_content": "They want tea."}

    server.answer = answer


def test_an_openai_agents_run_is_one_node_file_that_new_ids_do_not_change(project, shop):
    project.write(
        "test_clerk.py",
        """
        import asyncio

        from agents import Agent, OpenAIChatCompletionsModel, Runner
        from agents.mcp import MCPServerStdio
        from openai import AsyncOpenAI

        from client import program

        async def serve():
            async with MCPServerStdio(program().model_dump(), client_session_timeout_seconds=60) as shop:
                model = OpenAIChatCompletionsModel("deepseek-chat", AsyncOpenAI())
                rules = "You run a shop.\\nBe brief."
                clerk = Agent("clerk", instructions=rules, model=model, mcp_servers=[shop])
                return (await Runner.run(clerk, "Order tea.")).final_output

        def test_order():
            assert asyncio.run(serve()) == "Done."
        """,
    ).record()
    task, before = "test_clerk.test_order", project.files()
    assert set(before) == {f"{task}/cassette.json", f"{task}/clerk.yml"}
    assert project.node(task, "clerk")["reason_content"] == TRANSCRIPT

    project.pytest("--llmtrace-mode=live", "--llmtrace-update").counts(passed=1).shows("2 sent")
    assert project.files() == before
    assert project.files(project.trajectory)[f"{task}/clerk.yml"] == before[f"{task}/clerk.yml"]

    shop.remove()
    project.offline().pytest().counts(passed=1).shows("2 calls replayed")
    assert shop.orders == ["tea", "tea"]


def test_the_clients_of_fastmcp_pydantic_ai_and_langchain_replay(project, shop):
    shop.serve_http()
    project.write(
        "test_clients.py",
        """
        import asyncio
        import os

        import pytest

        URL = os.environ["SHOP_URL"]

        def test_fastmcp():
            from fastmcp import Client

            async def order():
                async with Client(f"{URL}/sse") as client:
                    return (await client.call_tool("order", {"item": "jam"})).content[0].text

            assert asyncio.run(order()) == "ordered jam"

        def test_pydantic_ai():
            from pydantic_ai import Agent
            from pydantic_ai.mcp import MCPToolset

            clerk = Agent("openai-chat:gpt-4o", toolsets=[MCPToolset(f"{URL}/mcp")])
            assert asyncio.run(clerk.run("Order tea.", infer_name=False)).output == "Done."

        def test_langchain():
            adapters = pytest.importorskip("langchain_mcp_adapters.client")

            async def order():
                servers = {"shop": {"transport": "streamable_http", "url": f"{URL}/mcp"}}
                tools = await adapters.MultiServerMCPClient(servers).get_tools()
                return await next(tool for tool in tools if tool.name == "price").ainvoke({"item": "jam"})

            assert "jam costs 3 euros" in str(asyncio.run(order()))
        """,
    ).record()
    assert "Servers: http" in project.node("test_clients.test_pydantic_ai", "node_1")["reason_content"]
    shop.remove()
    counts = {"passed": 3} if find_spec("langchain_mcp_adapters") else {"passed": 2, "skipped": 1}
    project.offline().pytest().counts(**counts)
    assert (shop.orders, shop.was_reached()) == (["jam", "tea"], False)
