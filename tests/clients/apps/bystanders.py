"""None of this is for the gate. It runs in replay with no goldens, where anything captured would fail."""

import os
from urllib.request import urlopen

import httpx
import pytest
import requests
import respx
import vcr
from app import ask
from http_clients import CHAT, CLIENTS, SERVER, chat, post

every = pytest.mark.parametrize("client", CLIENTS)
REPLY = {"choices": [{"message": {"content": "mocked"}}]}


@every
@pytest.mark.parametrize("path", ["/endless", "/endless/api/chat"])
def test_an_endless_stream(client, path):
    assert post(client, b'{"room": 7}', SERVER + path, on_line=lambda line: True) == ["data: tick", 200]


@every
def test_an_upload_to_a_look_alike_path_is_sent_as_it_is_made(client):
    class Upload:
        def __len__(self):
            return 200_000

        def __iter__(self):
            yield b"a" * 100_000
            with urlopen(os.environ["UPLOADS"] + "/arrived") as reply:
                assert reply.read() == b"yes"
            yield b"b" * 100_000

    headers = {"content-type": "application/octet-stream", "content-length": "200000"}
    assert post(client, Upload(), os.environ["UPLOADS"] + "/api/generate", **headers) == ["200000", 200]


def test_in_process_transports():
    def wsgi(environ, start):
        start("200 OK", [])
        return [b"mocked"]

    for transport in (
        httpx.WSGITransport(wsgi),
        httpx.MockTransport(lambda _: httpx.Response(200, text="mocked")),
    ):
        assert httpx.Client(transport=transport).post(SERVER + CHAT, content=chat("x")).text == "mocked"


@pytest.mark.parametrize("client", ["httpx", "async-httpx"])
def test_respx(client):
    with respx.mock:
        respx.post(SERVER + CHAT).respond(text="mocked")
        assert post(client, chat("x")) == ["mocked", 200]


def test_pytest_httpx(httpx_mock):
    httpx_mock.add_response(text="mocked")
    assert post("httpx", chat("x")) == ["mocked", 200]


def test_responses():
    with pytest.importorskip("responses").RequestsMock() as mock:
        mock.post(SERVER + CHAT, json=REPLY)
        assert requests.post(SERVER + CHAT, data=chat("x")).json() == REPLY


@pytest.mark.parametrize("recorder", ["vcr", "cassetter"])
def test_another_recorder(recorder, tmp_path):
    use = vcr.use_cassette if recorder == "vcr" else pytest.importorskip("cassetter").use_cassette
    for _ in range(2):
        with use(str(tmp_path / "own.yaml"), record_mode="once"):
            assert ask("own") == "answer to own"
            assert post("requests", chat("x"))[-1] == post("async-httpx", chat("y"))[-1] == 200
