"""Each SDK, sync and async, plain and streamed, records, then replays with no server and no credentials."""

import json
import shutil

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clients import providers
from clients.harness import install
from support.server import ModelServer, Raw

KEYS = ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "CO_API_KEY", "DASHSCOPE_API_KEY", "OPENAI_API_KEY")
PROFILE = """
    [default]
    region = eu-west-1
    aws_access_key_id = AKIALOOPBACK01234567
    aws_secret_access_key = loopback0123456789loopback0123456789
"""
CALLS = 58
STOPPED = [f"{route} call, which is sent from Rust" for route in ("ocr", "messages")]


def service_account(url):
    key = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "shop", "client_email": "tests@shop.invalid"}
    return json.dumps({**account, "private_key": key.decode(), "token_uri": f"{url}/token"})


def test_every_sdk_replays_offline_and_rust_routes_that_cannot_are_stopped(project, server):
    token = Raw({"access_token": "ya29.loopback0123456789", "expires_in": 3600})
    server.answer = lambda request: token if request.path == "/token" else providers.answer(request)
    install(project, "sdks").write("../.aws/config", PROFILE).write(
        "google.json", service_account(server.url)
    )
    secrets = {name: f"loopback-{at}-0123456789abcdef" for at, name in enumerate(KEYS)}
    secrets["GOOGLE_APPLICATION_CREDENTIALS"] = "google.json"
    project.env |= {**secrets, **addresses(server.url)}
    project.pytest("--llmtrace-update").counts(passed=CALLS, failed=2).shows(*STOPPED)
    assert sum(request.path != "/token" for request in server.requests) == CALLS
    nodes = [project.node(path.parent.name, path.stem) for path in project.goldens.glob("*/*.yml")]
    assert [(node["user_prompt"], node["output_content"]) for node in nodes] == [
        ("Capital of France?", "Paris")
    ] * CALLS
    assert not any(b"loopback" in data.lower() for data in project.files().values())

    server.stop()
    listener = ModelServer()
    shutil.rmtree(project.root.parent / ".aws")
    project.env = {name: value for name, value in project.env.items() if name not in secrets}
    project.env |= {**addresses(listener.url), "AWS_EC2_METADATA_DISABLED": "false"}
    replay = project.pytest()
    listener.stop()
    replay.counts(passed=CALLS, failed=2).shows(f"{CALLS} calls replayed", *STOPPED)
    assert listener.requests == []


def addresses(url):
    """The metadata services too, so that asking one would show."""
    host = url.removeprefix("http://")
    return {
        "SERVER": url,
        "DASHSCOPE_HTTP_BASE_URL": url,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": url,
        "GCE_METADATA_HOST": host,
        "GCE_METADATA_IP": host,
    }
