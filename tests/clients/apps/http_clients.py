"""Each HTTP client behind one signature: `post(url, body, headers, timeout, on_line)` returns the status.

`on_line` gets each line of the reply as it arrives, and returns True to hang up.
"""

import asyncio
import json
import os
import urllib.error
import urllib.request
from functools import partial
from importlib import import_module
from importlib.util import find_spec

SERVER = os.environ["SERVER"]
CHAT = "/v1/chat/completions"


def note(value):
    with open("seen.jsonl", "a") as file:
        print(json.dumps([os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0], value]), file=file)


def chat(prompt, **params):
    return json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}], **params}).encode()


def with_httpx(name, url, body, headers, timeout, on_line, transport=None):
    client = import_module(name).Client(
        follow_redirects=True, verify=False, transport=transport and transport()
    )
    with client, client.stream("POST", url, content=body, headers=headers, timeout=timeout) as reply:
        any(on_line(line) for line in reply.iter_lines())
        return reply.status_code


async def with_async_httpx(name, url, body, headers, timeout, on_line, transport=None):
    client = import_module(name).AsyncClient(
        follow_redirects=True, verify=False, transport=transport and transport()
    )
    async with (
        client,
        client.stream("POST", url, content=_async(body), headers=headers, timeout=timeout) as reply,
    ):
        async for line in reply.aiter_lines():
            if on_line(line):
                break
        return reply.status_code


def with_requests(url, body, headers, timeout, on_line):
    import requests

    with requests.post(url, data=body, headers=headers, timeout=timeout, stream=True) as reply:
        any(on_line(line.decode()) for line in reply.iter_lines())
        return reply.status_code


def with_urllib(url, body, headers, timeout, on_line):
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=timeout)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        any(on_line(line.decode().strip()) for line in reply)
        return reply.status


async def with_aiohttp(url, body, headers, timeout, on_line):
    import aiohttp

    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=timeout)) as session,
        session.post(url, data=_async(body), headers=headers) as reply,
    ):
        async for line in reply.content:
            if on_line(line.decode().strip()):
                break
        return reply.status


def _async(body):
    async def parts():
        for part in body:
            yield part

    return body if isinstance(body, bytes) else parts()


def _transport(path):
    module, _, name = path.rpartition(".")
    return lambda: getattr(import_module(module), name)()


CLIENTS = {
    "httpx": partial(with_httpx, "httpx"),
    "httpx2": partial(with_httpx, "httpx2"),
    "async-httpx": partial(with_async_httpx, "httpx"),
    "async-httpx2": partial(with_async_httpx, "httpx2"),
    "httpx2-over-aiohttp": partial(
        with_async_httpx,
        "httpx2",
        transport=_transport("anthropic._vendor.httpx_aiohttp.transport.AiohttpTransport"),
    ),
    "requests": with_requests,
    "urllib": with_urllib,
    "aiohttp": with_aiohttp,
}
TRANSPORTS = {
    path.rpartition(".")[2]: partial(client, "httpx", transport=_transport(path))
    for client, path in [
        (with_httpx, "httpx_curl_cffi.CurlTransport"),
        (with_async_httpx, "httpx_curl_cffi.AsyncCurlTransport"),
        (with_httpx, "pyreqwest.compatibility.httpx.SyncHttpxTransport"),
        (with_async_httpx, "pyreqwest.compatibility.httpx.HttpxTransport"),
        (with_async_httpx, "httpx_aiohttp.AiohttpTransport"),
    ]
    if find_spec(path.partition(".")[0])
}


def post(client, body, url=SERVER + CHAT, timeout=20, on_line=None, patience=None, **headers):
    """The lines of the reply, then its status or the name of the error."""
    lines = []

    def take(line):
        lines.extend([line] if line else [])
        return line and on_line and on_line(line)

    try:
        send = {**CLIENTS, **TRANSPORTS}[client]
        end = send(url, body, {"content-type": "application/json", **headers}, timeout, take)
        end = asyncio.run(asyncio.wait_for(end, patience)) if asyncio.iscoroutine(end) else end
    except Exception as error:
        end = type(error).__name__
    return [*lines, end]
