import os
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.request import urlopen

import pytest
import requests
import urllib3
from http_clients import CHAT, CLIENTS, SERVER, TRANSPORTS, chat, note, post

every = pytest.mark.parametrize("client", CLIENTS)


@pytest.mark.parametrize("client", [*CLIENTS, *TRANSPORTS])
@pytest.mark.parametrize("prompt", ["plain", "refusal"])
def test_whole(client, prompt):
    note(post(client, chat(prompt)))


@pytest.mark.parametrize("client", [client for client in (*CLIENTS, *TRANSPORTS) if client != "urllib"])
def test_gzip(client):
    note(post(client, chat("gzip")))


@every
@pytest.mark.parametrize("prompt", ["cut", "hang-up", "moved"])
def test_odd(client, prompt):
    note(post(client, chat(prompt)))


@pytest.mark.parametrize("client", ["httpx", "requests"])
@pytest.mark.parametrize("prompt", ["deflate", "br", "cut-gzip", "cut-br"])
def test_encoded(client, prompt):
    note(post(client, chat(prompt)))


@pytest.mark.parametrize("prompt", ["zstd", "cut-zstd"])
def test_zstd(prompt):
    note(post("httpx", chat(prompt)))


@every
def test_streamed_body(client):
    body = chat("plain")
    note(post(client, BytesIO(body), **{"content-length": str(len(body))}))


@every
def test_paced(client):
    """The server sends each line only when the one before has been read."""

    def acknowledge(line):
        if "RECORDING" in os.environ:
            urlopen(f"{SERVER}/read").close()

    note(post(client, chat("paced"), on_line=acknowledge))


@every
def test_closed_early(client):
    note(post(client, chat("stalls"), on_line=lambda line: True))


@every
@pytest.mark.parametrize("prompt", ["stalls", "silent"])
def test_timeout(client, prompt):
    note(post(client, chat(prompt), timeout=0.3))


@pytest.mark.parametrize("client", ["async-httpx", "aiohttp"])
@pytest.mark.parametrize("prompt", ["stalls", "silent"])
def test_cancelled(client, prompt):
    note(post(client, chat(prompt), patience=0.5))


def test_abandoned_thread():
    pool = ThreadPoolExecutor()
    with pytest.raises(TimeoutError):
        pool.submit(post, "httpx", chat("silent"), timeout=3).result(0.5)
    pool.shutdown(wait=False)


@every
def test_no_server(client):
    note(post(client, chat("plain"), url=os.environ["NO_SERVER"] + CHAT))


def test_urllib3_retry():
    retries = urllib3.Retry(2, status_forcelist=[429], allowed_methods=None)
    with urllib3.PoolManager() as pool:
        note(pool.request("POST", SERVER + CHAT, body=chat("busy"), retries=retries).data.decode())


def test_one_session():
    with requests.Session() as session:
        note([session.post(SERVER + CHAT, data=chat("plain", seed=n)).json() for n in range(3)])
