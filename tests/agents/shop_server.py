"""An MCP server for SDK 1.x and 2.x. It serves stdio, or both HTTP transports on a given socket."""

import os
import socket
import sys
import time
from pathlib import Path
from typing import Annotated

import anyio
from mcp import types
from pydantic import BaseModel

try:
    from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

    Resolve = None

HERE = Path(__file__).parent
shop = MCPServer("shop", log_level="CRITICAL")


class Consent(BaseModel):
    sure: bool


@shop.tool()
def price(item: str) -> str:
    """The price of an item."""
    return f"{item} costs 3 euros"


@shop.tool()
def order(item: str) -> str:
    """Place an order."""
    with (HERE / "orders.txt").open("a") as orders:
        orders.write(f"{item}\n")
    return f"ordered {item}"


@shop.tool()
def broken() -> str:
    raise ValueError("out of stock")


@shop.tool()
def whoami() -> str:
    return f"{os.environ.get('BRANCH')} {os.environ.get('SHOP_TOKEN')} {sys.argv[2:]}"


@shop.tool()
async def stall() -> str:
    await anyio.sleep_forever()


@shop.tool()
async def refund(ctx: Context) -> str:
    await ctx.report_progress(1, 2, f"in process {os.getpid()} at {time.time()}")
    consent = await ctx.elicit("Refund it?", Consent)
    question = types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Apologise."))
    apology = await ctx.session.create_message([question], max_tokens=9, related_request_id=ctx.request_id)
    return f"{consent.data.sure}: {apology.content.text}"


@shop.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@shop.prompt()
def greeting(name: str) -> str:
    return f"Greet {name}."


if Resolve:

    def ask_consent():
        return Elicit("Close it?", Consent)

    @shop.tool()
    async def close_account(consent: Annotated[Consent, Resolve(ask_consent)], ctx: Context) -> str:
        await ctx.notify_resource_updated("shop://hours")
        return f"closed: {consent.sure}"


if __name__ == "__main__" and sys.argv[1:2] == ["http"]:
    import uvicorn

    app = shop.streamable_http_app()
    app.router.routes += shop.sse_app().routes
    listener = socket.socket(fileno=int(sys.argv[2]))
    uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none")).run([listener])
elif __name__ == "__main__":
    shop.run()
