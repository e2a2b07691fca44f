import os

import pytest

from support.project import NO_TELEMETRY, Project
from support.server import ModelServer

os.environ.update(NO_TELEMETRY)


def pytest_collectstart(collector):
    # The example's goldens put this checkout in replay mode, but these tests call their own servers.
    collector.add_marker(pytest.mark.llmtrace(mode="off"))


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.stop()


@pytest.fixture
def project(tmp_path, server):
    return Project(tmp_path / "project", server)
