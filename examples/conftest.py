import os

import openai
import pytest

import stand_in
from sql_agent import SqlAgent


def endpoint():
    """The model that the user named, if any."""
    return os.environ.get("SQL_AGENT_BASE_URL")


def pytest_report_header():
    return f"sql agent: answers come from {endpoint() or 'a scripted local stand-in, not a model'}"


@pytest.fixture(scope="session")
def agent():
    key = os.environ.get("SQL_AGENT_API_KEY", "none")
    with stand_in.serve() as local, openai.OpenAI(base_url=endpoint() or local, api_key=key) as client:
        yield SqlAgent(client)
