"""With `--task-id`, goldens and modes work as for a test."""

import itertools
import sys

import pytest

from support.server import Raw

MAIN = """
    from light import ask
    print("got", ask("Top customers?"))
"""


@pytest.fixture
def accept(program, project, server):
    def accept(code=MAIN):
        program.write(code).run("--task-id=job").exits(0).shows("new (1): job", "llmtrace accept")
        project.llmtrace("accept").exits(0)
        server.requests.clear()

    return accept


def test_it_replays_with_no_key_and_flags_an_edit_until_that_is_recorded(program, project, server, accept):
    accept()
    key = project.env.pop("OPENAI_API_KEY")
    program.run("--task-id=job").exits(0).shows("got answer to Top customers?", "1 call replayed, 0 sent")
    project.edit("main.py", "Top", "Worst")
    program.run("--task-id=job").exits(1).shows("[-Top-]{+Worst+}", "--task-id job --mode record")
    project.llmtrace("accept").exits(1).shows("not its own")
    project.llmtrace("export").exits(0).shows("left out 1 node").hides("answer to")
    program.run("--task-id=job", "--mode=record").exits(1).shows("set OPENAI_API_KEY")
    assert server.requests == []
    project.env["OPENAI_API_KEY"] = key
    program.run("--task-id=job", "--mode=record").exits(1).shows("llmtrace accept")
    project.llmtrace("accept").exits(0)
    assert project.node("job", "node_1")["output_content"] == "answer to Worst customers?"


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        (MAIN + "    try:\n        ask('More?')\n    except BaseException:\n        pass", "call added"),
        (MAIN + "    import multiprocessing.pool as p; p.ThreadPool(1).map(ask, ['More?'])", "call added"),
        ("print('no call')", "call dropped"),
    ],
    ids=["swallowed", "in a pool", "dropped"],
)
def test_an_added_or_dropped_call_is_drift(program, server, accept, code, shown):
    accept()
    program.write(code).run("--task-id=job").exits(1).shows(shown)
    assert server.requests == []


def test_identical_requests_of_several_processes_get_their_replies_in_order(program, server, accept):
    numbers = itertools.count(1)
    server.answer = lambda request: f"<{next(numbers)}>"
    accept("""
        import os
        from light import ask
        for _ in range(3):
            if os.fork() == 0:
                os.write(1, ask("same").encode())
                os._exit(0)
            os.wait()
    """)
    program.run("--task-id=job").exits(0).shows("<1><2><3>")


def test_a_failure_that_the_program_retried_replays_as_it_happened(program, server, accept):
    script = iter([Raw({}, 503), "at last"])
    server.answer = lambda request: next(script)
    accept("""
        from light import ask
        try:
            ask("q")
        except Exception:
            print("again:", ask("q"))
    """)
    program.run("--task-id=job").exits(0).shows("again: at last")


def test_verify_gives_the_program_the_recorded_answer_and_flags_the_fresh_one(program, server, accept):
    accept()
    server.answer = lambda request: "something else"
    program.run("--task-id=job", "--mode=verify").exits(1).shows("got answer to", "output drift")


def test_a_fresh_run_compares_nothing_and_cannot_become_a_golden(program, project, server, accept):
    accept()
    for _ in range(2):
        program.run().exits(0)
    assert len(server.requests) == 2
    assert len(program.folders()) == 3
    project.llmtrace("accept").exits(1).shows("no later run has its task id")


def test_a_program_that_fails_keeps_its_exit_code_and_is_not_accepted(program, project):
    program.write(MAIN + "    raise SystemExit(3)").run("--task-id=job").exits(3)
    project.llmtrace("accept").exits(1).shows("exited with code 3")


def test_replay_sends_nothing_without_a_golden_or_with_a_python_that_cannot_be_traced(
    program, project, server
):
    program.write(MAIN).run("--task-id=job", "--mode=replay").exits(1).shows("no golden")
    project.llmtrace("run", "--task-id=job", "--mode=replay", sys.executable, "-uE", "main.py").exits(
        2
    ).shows("-E")
    assert server.requests == []


def test_an_mcp_call_replays_with_no_server(program, project, accept):
    project.write(
        "shop.py",
        """
        import json, sys
        for line in sys.stdin:
            asked = json.loads(line)
            result = {"content": [{"type": "text", "text": "3 euros"}], "tools": [], "capabilities": {},
                      "protocolVersion": "2025-06-18", "serverInfo": {"name": "shop", "version": "1"}}
            if "id" in asked:
                print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
        """,
    )
    accept("""
        import asyncio, sys
        from mcp import ClientSession, StdioServerParameters, stdio_client

        async def main():
            server = StdioServerParameters(command=sys.executable, args=["shop.py"])
            async with stdio_client(server) as streams, ClientSession(*streams) as session:
                await session.initialize()
                print("got", (await session.call_tool("price", {})).content[0].text)

        asyncio.run(main())
    """)
    (project.root / "shop.py").unlink()
    program.run("--task-id=job").exits(0).shows("got 3 euros")
