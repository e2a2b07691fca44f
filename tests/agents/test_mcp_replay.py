"""MCP sessions are recorded over every transport, and replay with no server."""

from importlib.metadata import version

import pytest

TRANSPORTS = """
    import asyncio

    import pytest
    from mcp import types

    import pytest_llmtrace as llmtrace
    from app import ask
    from client import call, connect, transport

    async def sample(context, params):
        text = types.TextContent(type="text", text=ask(params.messages[0].content.text))
        return types.CreateMessageResult(role="assistant", content=text, model="any")

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"sure": True})

    async def shopping(kind):
        progress = []

        async def note(done, total, message):
            progress.append((done, total))

        async with connect(transport(kind), sampling_callback=sample, elicitation_callback=elicit) as session:
            assert "price" in [tool.name for tool in (await session.list_tools()).tools]
            with llmtrace.node("buy"):
                prices = await asyncio.gather(*(call(session, "price", item=item) for item in "ab"))
                assert prices == ["a costs 3 euros", "b costs 3 euros"]
                assert await call(session, "order", item=kind) == f"ordered {kind}"
            assert "broken" in await call(session, "broken")
            with pytest.raises(Exception, match="nowhere") as error:
                await session.read_resource("shop://nowhere")
            assert type(error.value).__name__.lower() == "mcperror"
            refund = await session.call_tool("refund", {}, progress_callback=note)
            assert (refund.content[0].text, progress) == ("True: answer to Apologise.", [(1, 2)])
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(call(session, "stall"), 0.1)
            with llmtrace.node("read"):
                assert (await session.read_resource("shop://hours")).contents[0].text == "9 to 5"
                assert (await session.get_prompt("greeting", {"name": "all"})).messages

    @pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
    def test_shop(kind):
        asyncio.run(shopping(kind))
"""


def test_tools_errors_resources_prompts_and_mid_call_questions_replay_with_no_server(project, shop):
    shop.serve_http()
    project.write("test_shop.py", TRANSPORTS).record()
    for kind, name in ("stdio", "shop_server"), ("http", "http"), ("sse", "http"):
        buy = project.node(f"test_shop.test_shop[{kind}]", "buy")
        assert buy["output_content"] == f"ordered {kind}"
        assert [(row["server"], row["params"]["name"]) for row in buy["mcp"]] == [
            (name, tool) for tool in ("price", "price", "order")
        ]
        assert project.node(f"test_shop.test_shop[{kind}]", "read")["output_content"] == "Greet all."

    project.pytest("--save_llm_trace", "-k", "http").counts(passed=1)  # its progress message is another
    shop.remove()
    project.offline().pytest().counts(passed=3).shows("3 calls replayed")
    assert (shop.orders, shop.was_reached()) == (["stdio", "http", "sse", "http"], False)

    project.edit("test_shop.py", '{"sure": True}', '{"sure": False}').edit("test_shop.py", '"all"', '"none"')
    project.pytest().counts(failed=3).shows(
        "tool argument drift  read  arguments.name", "answer.content.sure", "(3 tests)"
    ).hides("call dropped")
    assert not shop.was_reached()


@pytest.mark.skipif(version("mcp") < "2", reason="the protocol of SDK 2.x")
def test_discovery_input_rounds_and_a_held_open_subscription_replay(project, shop):
    shop.serve_http()
    project.write(
        "test_shop.py",
        """
        import asyncio

        import pytest
        from mcp import Client, types

        from client import transport

        async def elicit(context, params):
            return types.ElicitResult(action="accept", content={"sure": True})

        async def closing(kind):
            async with Client(transport(kind), elicitation_callback=elicit) as client:
                async with client.listen(resource_subscriptions=["shop://hours"]) as events:
                    assert (await client.call_tool("close_account")).content[0].text == "closed: True"
                    assert (await anext(events)).uri == "shop://hours"

        @pytest.mark.parametrize("kind", ["stdio", "http"])
        def test_close(kind):
            asyncio.run(closing(kind))
        """,
    ).record()
    shop.remove()
    # In another order, since the SDK numbers its subscriptions across the process.
    project.pytest("test_shop.py::test_close[http]", "test_shop.py::test_close[stdio]").counts(passed=2)
    assert not shop.was_reached()


def test_a_shared_session_in_a_background_thread_replays_for_any_selection(project, shop):
    project.write(
        "test_shop.py",
        """
        import pytest
        from anyio.from_thread import start_blocking_portal

        from client import call, connect, transport

        @pytest.fixture(scope="module")
        def store():
            with start_blocking_portal() as portal:
                with portal.wrap_async_context_manager(connect(transport("stdio"))) as session:
                    yield lambda tool, item: portal.call(lambda: call(session, tool, item=item))

        def test_price(store):
            assert store("price", "tea") == "tea costs 3 euros"

        def test_order(store):
            assert store("order", "tea") == "ordered tea"

        @pytest.mark.llmtrace(mode="off")
        def test_untraced(store):
            store("price", "tea")
        """,
    ).record()
    [row] = project.node("test_shop.test_order", "mcp")["mcp"]
    assert (row["server"], row["params"]["name"]) == ("store/shop_server", "order")
    shop.remove()
    project.pytest("-k", "order or untraced").counts(passed=1, failed=1).shows("is not running", "real_mcp")
    project.edit("test_shop.py", 'assert store("price"', 'assert store("whoami"')
    project.pytest("-k", "not untraced").counts(passed=1, failed=1).shows("call added", "whoami")
    assert shop.orders == ["tea"]
