"""Beside other plugins."""

import pytest

BUSY = """
    import datetime, freezegun, openai, pytest, time_machine
    from app import ask

    async def ask_async(question):
        async with openai.AsyncOpenAI() as client:
            await client.chat.completions.create(model="m", messages=[{"role": "user", "content": question}])

    @pytest.fixture(scope="module")
    def anyio_backend():
        return "asyncio"

    @pytest.fixture(scope="module")
    async def shared(anyio_backend):
        await ask_async("shared")
        yield
        await ask_async("shared, at the end")

    @pytest.mark.anyio
    @pytest.mark.parametrize("n", range(2))
    async def test_anyio(shared, n):
        await ask_async(f"anyio {n}")

    @pytest.mark.asyncio
    async def test_asyncio():
        await ask_async("asyncio")

    @freezegun.freeze_time("2020-02-02")
    def test_freezegun():
        ask(f"frozen at {datetime.datetime.now()}")

    @time_machine.travel("2021-03-03")
    def test_time_machine():
        ask(f"on {datetime.date.today()}")

    RUNS = []

    @pytest.mark.flaky(reruns=1)
    def test_rerun():
        RUNS.append(ask("flaky"))
        assert len(RUNS) == 2
"""
PLUGINS = ["anyio", "pytest_asyncio.plugin", "randomly", "rerunfailures", "pytest_cov", "pytest_socket"]


def test_async_clock_order_rerun_coverage_and_socket_plugins_with_warnings_as_errors(project):
    project.write("test_app.py", BUSY)
    project.write("pytest.ini", "[pytest]\nasyncio_default_fixture_loop_scope = function")
    flags = [*(flag for name in PLUGINS for flag in ("-p", name)), "-W", "error", "--cov=app"]
    command = ["python", "-m", "pytest"]  # a fresh process, since `-W error` also covers imports
    project.shell(*command, *flags, "--llmtrace-update").counts(passed=6)
    assert len({name.partition("/")[0] for name in project.files()}) == 7
    flags += ["--disable-socket", "--allow-unix-socket"]
    project.offline().shell(*command, *flags).counts(passed=6)
    project.edit("app.py", "Never", "Always").shell(*command, *flags).counts(passed=3, failed=3).shows(
        "(3 tests)"
    )


@pytest.mark.parametrize("recorder", ["recording", "cassetter"])
def test_a_test_that_another_recorder_owns_is_left_to_it(project, server, recorder):
    project.write(
        "test_app.py",
        """
        import openai, pytest
        from app import ask

        @pytest.mark.vcr
        def test_theirs():
            client = openai.OpenAI(api_key="none")
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": "theirs"}])

        def test_ours():
            ask("ours")
        """,
    )
    project.record("-p", recorder, "--record-mode=once")
    assert {name.partition("/")[0] for name in project.files()} == {"test_app.test_ours"}
    assert list(project.root.glob("cassettes/**/test_theirs*"))
    project.offline().pytest("-p", recorder).counts(passed=2)
