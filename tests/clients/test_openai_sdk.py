"""These hold for openai 2, which is built on httpx, and for openai 3, on httpx2."""

from clients import providers
from clients.harness import install


def test_calls_and_side_calls_replay_offline_and_a_changed_embedding_input_is_drift(project, server):
    server.answer = providers.answer
    install(project, "openai_sdk").record().offline()
    assert [
        project.node(path.parent.name, path.stem)["output_content"]
        for path in project.goldens.glob("*/*.yml")
    ] == ["Paris"] * 9
    project.pytest().counts(passed=9).shows("0 sent to a model")
    project.edit("test_app.py", "the capital of Spain", "the heart of Spain")
    project.pytest("-k", "rag").counts(failed=1).shows("embeddings", "the [-capital-]{+heart+} of Spain")
