"""A placeholder lets a replay start, and never stands in the way of a real key."""

import pytest

from clients import providers
from support.project import KEY

TEST = """
import os, openai

def test_ask():
    client = openai.OpenAI(api_key=key())
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Why?"}])
"""
WAYS = {
    "load_dotenv": """
        import dotenv
        def key():
            dotenv.dotenv_values("example.env")
            dotenv.load_dotenv("keys.env")
    """,
    "dotenv_values": """
        import dotenv
        key = lambda: {**dotenv.dotenv_values("keys.env"), **os.environ}["OPENAI_API_KEY"]
    """,
    "pydantic-settings": """
        from pydantic_settings import BaseSettings
        class Settings(BaseSettings, env_file="keys.env"):
            openai_api_key: str
        key = lambda: Settings().openai_api_key
    """,
    "setdefault": """
        def key():
            os.environ.setdefault("OPENAI_API_KEY", open("keys.env").read().partition("=")[2])
    """,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_key_that_arrives_later_wins_and_a_missing_organisation_is_no_obstacle(project, server, way):
    project.write("keys.py", "        import os" + WAYS[way]).write(
        "test_app.py", "from keys import key" + TEST
    )
    project.write("keys.env", "OPENAI_API_KEY=").write("example.env", "OPENAI_API_KEY=change-me")
    project.env["OPENAI_ORG_ID"] = "org-0123456789abcdef"
    project.record()
    del project.env["OPENAI_API_KEY"], project.env["OPENAI_ORG_ID"]
    project.pytest().counts(passed=1)
    project.write("keys.env", f"OPENAI_API_KEY={KEY}").edit("test_app.py", "Why?", "How?")
    project.pytest("--llmtrace-update").counts(passed=1)
    (request,) = server.requests
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "openai-organization" not in request.headers


def test_a_client_that_takes_either_of_two_keys_gets_the_real_one(project, server):
    project.write(
        "test_app.py", 'key = lambda: os.getenv("GOOGLE_API_KEY") or os.getenv("GEMINI_API_KEY")' + TEST
    )
    project.env["GOOGLE_API_KEY"] = project.env.pop("OPENAI_API_KEY")
    project.record().edit("test_app.py", "Why?", "How?")
    project.env["GEMINI_API_KEY"] = project.env.pop("GOOGLE_API_KEY")
    project.pytest("--llmtrace-update").counts(passed=1).shows("1 sent")


def test_only_bedrock_clients_get_aws_placeholders(project, server):
    server.answer = providers.answer
    project.env |= {
        "AWS_ENDPOINT_URL": server.url,
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "AKIALOOPBACK01234567",
        "AWS_SECRET_ACCESS_KEY": "loopback0123456789loopback0123456789",
        "AWS_SESSION_TOKEN": "session0123456789session0123456789",
    }
    project.write(
        "test_app.py",
        """
        import os, boto3

        bedrock = boto3.client("bedrock-runtime")

        def test_ask():
            bedrock.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "Why?"}]}])
            link = boto3.client("s3").generate_presigned_url
            try:
                print("signed:", link("get_object", {"Bucket": "shop", "Key": "a"}))
            except Exception as error:
                print(type(error).__name__, "beside", os.environ["AWS_ACCESS_KEY_ID"])
        """,
    ).record()
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        del project.env[name]
    project.pytest("-s").counts(passed=1).shows("NoCredentialsError beside llmtrace-placeholder")
    project.edit("test_app.py", "Why?", "How?")
    project.pytest("--save_llm_trace").counts(failed=1).shows("set AWS_ACCESS_KEY_ID")
    project.write(
        "../.aws/credentials", "[default]\naws_access_key_id = AKIAOWN\naws_secret_access_key = own"
    )
    project.pytest("-s", "--llmtrace-update").counts(passed=1).shows("AKIAOWN")
    assert ["AKIAOWN" in request.headers["authorization"] for request in server.requests] == [True]
