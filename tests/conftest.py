import compileall
import os
from pathlib import Path

import pytest

from support.project import NO_TELEMETRY, Project
from support.server import ModelServer

os.environ.update(NO_TELEMETRY)


def pytest_configure():
    # The throwaway projects write no bytecode, and would each compile the package again.
    compileall.compile_dir(Path(__file__).parents[1] / "pytest_llmtrace", quiet=2)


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
