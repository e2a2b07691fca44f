"""All patching. Patches stay for the life of the process, and do nothing while no task is current."""

from functools import cache, partial
from importlib import import_module
from types import ModuleType

from pytest_llmtrace.capture import agents
from pytest_llmtrace.capture.imports import when_imported

# library module -> our module, whose `patch` (or the function after a colon) takes it
_PATCHES = {
    "httpx": "httpx_client",
    "httpx2": "httpx_client",
    "httpx_curl_cffi": "httpx_client",
    "pyreqwest.compatibility.httpx": "httpx_client",
    "urllib3": "urllib3_client",
    "urllib.request": "urllib_client",
    "aiohttp": "aiohttp_client",
    "litellm.rust_bridge.host.http_transport": "litellm_rust:patch_transport",
    "litellm.rust_bridge.runtime": "litellm_rust:patch_runtime",
    "websockets.uri": "unrecordable:patch_websockets",
    "websocket._core": "unrecordable:patch_websocket_client",
    "grpc._channel": "unrecordable:patch_grpc",
    "grpc.aio._channel": "unrecordable:patch_grpc",
    "http.client": "unrecordable:patch_http_client",
    "_socket": "unrecordable:patch_socket",
    "botocore.session": "cloud_logins:patch_botocore",
    "google.auth": "cloud_logins:patch_google",
}


@cache
def install() -> None:
    for library, ours in (*_PATCHES.items(), *agents.PATCHES.items()):
        when_imported(library, partial(_patch, ours))


def _patch(ours: str, library: ModuleType) -> None:
    module, _, function = ours.partition(":")
    getattr(import_module(f"{__name__}.{module}"), function or "patch")(library)
