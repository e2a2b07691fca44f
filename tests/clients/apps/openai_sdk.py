import openai
from calls import QUESTION, chat_says_paris, says_paris, streams, styles


@styles
@streams
def test_chat(sync, stream):
    chat_says_paris((openai.OpenAI() if sync else openai.AsyncOpenAI()).chat.completions.create, stream)


@styles
@streams
def test_responses(sync, stream):
    client = openai.OpenAI() if sync else openai.AsyncOpenAI()
    says_paris(
        lambda: client.responses.create(model="m", input=QUESTION, stream=stream),
        stream,
        lambda reply: reply.output_text,
        lambda event: getattr(event, "delta", ""),
    )


def test_rag():
    client = openai.OpenAI()
    documents = ["Madrid is the capital of Spain.", "Paris is the capital of France."]
    *vectors, asked = (
        row.embedding for row in client.embeddings.create(model="e", input=[*documents, QUESTION]).data
    )
    assert documents[vectors.index(asked)].startswith("Paris")
    assert [model.id for model in client.models.list()] == ["m"]
    assert client.files.create(file=("notes.txt", b"notes"), purpose="user_data").id == "file-abc123"
    chat_says_paris(client.chat.completions.create, False)
