"""Nodes are named after the framework's nodes and agents."""

import random
import time

from support.server import tool_call

FRAMEWORKS = """
    import asyncio
    import operator
    from concurrent.futures import ThreadPoolExecutor
    from typing import Annotated, TypedDict

    import agents
    import openai
    import pydantic_ai
    import pytest
    from langgraph.graph import START, StateGraph

    import pytest_llmtrace as llmtrace
    from app import ask

    class State(TypedDict):
        said: Annotated[list, operator.add]

    def graph(**nodes):
        built = StateGraph(State)
        for name, work in nodes.items():
            built.add_node(name, work).add_edge(START, name)
        return built.compile()

    def asking(question):
        return lambda state: {"said": [(question, ask(question))]}

    def agent(name, **options):
        model = agents.OpenAIChatCompletionsModel("deepseek-chat", openai.AsyncOpenAI())
        return agents.Agent(name, model=model, **options)

    @pytest.mark.parametrize("attempt", range(20))
    def test_fan_out(attempt):
        fan = graph(plan=asking("Plan?"), risks=asking("Risks?"), inner=graph(costs=asking("Costs?")))
        said = (asyncio.run(fan.ainvoke({})) if attempt % 2 else fan.invoke({}))["said"]
        assert sorted(said) == [(q, f"answer to {q}") for q in ("Costs?", "Plan?", "Risks?")]

    def test_handoff():
        triage = agent("triage", handoffs=[agent("billing")])

        async def run():
            result = agents.Runner.run_streamed(triage, "use transfer_to_billing")
            async for _ in result.stream_events():
                pass
            await agents.Runner.run(agent("greeter"), "Hello?")
            ask("Who am I?")

        asyncio.run(run())

    def test_nested():
        def search() -> str:
            return str(graph(lookup=asking("Where?")).invoke({}))

        def summarise() -> str:
            with ThreadPoolExecutor() as pool:
                pool.submit(ask, "In a pool?").result()
            return asyncio.run(researcher.run("use search")).output

        researcher = pydantic_ai.Agent("openai-chat:gpt-4o", name="researcher", tools=[search])
        editor = agent("editor", tools=[agents.function_tool(summarise)])

        async def write(state):
            await agents.Runner.run(editor, "use summarise")
            ask("And after?")
            with llmtrace.node("mine"):
                await agents.Runner.run(agent("outranked"), "Mine?")

        asyncio.run(graph(write=write).ainvoke({}))

    def test_inferred():
        poet = pydantic_ai.Agent("openai-chat:gpt-4o")

        async def run():
            async with poet.run_stream("A poem?") as stream:
                await stream.get_output()

        asyncio.run(run())
"""


def nodes(project, test):
    return {path.stem for path in (project.goldens / f"test_agents.{test}").glob("*.yml")}


def test_files_are_named_after_the_innermost_node_and_a_fan_out_replays_every_time(project, server):
    delays = random.Random(4)

    def answer(request):
        time.sleep(delays.random() / 100)
        use, _, tool = str(request.prompt).partition(" ")
        return tool_call(tool) if use == "use" else f"answer to {request.prompt}"

    server.answer = answer
    project.write("test_agents.py", FRAMEWORKS).record()
    for attempt in range(20):
        assert nodes(project, f"test_fan_out[{attempt}]") == {"plan", "risks", "costs"}
        assert project.node(f"test_agents.test_fan_out[{attempt}]", "costs")["user_prompt"] == "Costs?"
    assert nodes(project, "test_handoff") == {"triage", "billing", "greeter", "node_1"}
    assert nodes(project, "test_nested") == {"editor", "editor.2", "researcher", "lookup", "write", "mine"}
    assert nodes(project, "test_inferred") == {"poet"}

    project.offline().edit("test_agents.py", '"greeter"', '"host"')
    project.pytest().counts(passed=22, failed=1).shows("node renamed  greeter", "with no model call")


def test_a_moved_hook_gives_one_warning_and_no_drift_also_under_w_error(project):
    project.write(
        "test_graph.py",
        """
        import pytest_llmtrace as llmtrace
        from app import ask

        def test_plan():
            with llmtrace.node("plan"):
                ask("Plan?")
        """,
    ).record()
    project.write("langgraph/__init__.py", "").write("langgraph/pregel.py", "").write("agents.py", "")
    project.edit(
        "test_graph.py", 'with llmtrace.node("plan")', "import agents, langgraph.pregel\n    if True"
    )
    run = project.pytest("-W", "error", "--save_llm_trace").counts(passed=1).hides("openai-agents")
    assert run.out.count("cannot read node names from this release of LangGraph") == 1
    assert project.node("test_graph.test_plan", "node_1", project.trajectory)["user_prompt"] == "Plan?"
