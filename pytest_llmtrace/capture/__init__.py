"""All patching. Patches stay for the life of the process, and do nothing while no task is current."""

from functools import cache, partial
from importlib import import_module
from types import ModuleType

from pytest_llmtrace.capture import agents
from pytest_llmtrace.capture.imports import when_imported

# library module -> our module, whose `patch` takes it
_PATCHES = {
    "httpx": "httpx_client",
    "httpx2": "httpx_client",
    "httpx_curl_cffi": "httpx_client",
    "pyreqwest.compatibility.httpx": "httpx_client",
}


@cache
def install() -> None:
    for library, ours in (*_PATCHES.items(), *agents.PATCHES.items()):
        when_imported(library, partial(_patch, ours))


def _patch(ours: str, library: ModuleType) -> None:
    import_module(f"{__name__}.{ours}").patch(library)
