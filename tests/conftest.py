import os

import pytest

from support.project import NO_TELEMETRY, Project
from support.server import ModelServer

os.environ.update(NO_TELEMETRY)


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.stop()


@pytest.fixture
def project(tmp_path, server):
    return Project(tmp_path / "project", server)
