import socket
import subprocess
import sys
from pathlib import Path

import pytest

CLIENT = """
    import os
    import sys
    from contextlib import asynccontextmanager

    from mcp import ClientSession, StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    def program(*args, **env):
        script = os.path.abspath("shop_server.py")
        return StdioServerParameters(command=sys.executable, args=[script, "stdio", *args], env=env)

    def transport(kind, *args, **env):
        if kind == "stdio":
            return stdio_client(program(*args, **env), sys.__stderr__)
        url = os.environ["SHOP_URL"]
        return sse_client(f"{url}/sse") if kind == "sse" else streamable_http_client(f"{url}/mcp")

    @asynccontextmanager
    async def connect(transport, **callbacks):
        async with transport as (read, write, *_), ClientSession(read, write, **callbacks) as session:
            await session.initialize()
            yield session

    async def call(session, tool, **arguments):
        return (await session.call_tool(tool, arguments)).content[0].text
"""


class Shop:
    """Gives a project an MCP server's script, and `client.py` to reach it."""

    def __init__(self, project):
        self.project, self._process, self._listener = project, None, None
        project.write("shop_server.py", Path(__file__).with_name("shop_server.py").read_text())
        project.write("client.py", CLIENT)

    @property
    def orders(self):
        return (self.project.root / "orders.txt").read_text().split()

    def serve_http(self):
        with self._listen() as listener:
            command = [sys.executable, "shop_server.py", "http", str(listener.fileno())]
            self._process = subprocess.Popen(command, cwd=self.project.root, pass_fds=[listener.fileno()])

    def remove(self):
        """Delete the script, and move the URL to another port, where `was_reached` watches."""
        self.stop()
        (self.project.root / "shop_server.py").unlink()
        self._listener = self._listen()

    def was_reached(self):
        self._listener.setblocking(False)
        try:
            self._listener.accept()[0].close()
        except BlockingIOError:
            return False
        return True

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._listener:
            self._listener.close()

    def _listen(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.project.env["SHOP_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return listener


@pytest.fixture
def shop(project):
    shop = Shop(project)
    yield shop
    shop.stop()
