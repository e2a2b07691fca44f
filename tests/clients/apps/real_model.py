import anthropic
import openai
from calls import MESSAGES, streams
from http_clients import SERVER, note

# Temperature 0 repeats only if llama.cpp computes the prompt anew each time.
COMMON = {"model": "smol", "extra_body": {"temperature": 0, "cache_prompt": False}}


@streams
def test_chat(stream):
    reply = openai.OpenAI().chat.completions.create(messages=MESSAGES, max_tokens=16, stream=stream, **COMMON)
    note(
        "".join(c.delta.content or "" for e in reply for c in e.choices)
        if stream
        else reply.choices[0].message.content
    )


@streams
def test_responses(stream):
    reply = openai.OpenAI().responses.create(input=MESSAGES, max_output_tokens=16, stream=stream, **COMMON)
    note("".join(getattr(event, "delta", "") for event in reply) if stream else reply.output_text)


@streams
def test_messages(stream):
    client = anthropic.Anthropic(base_url=SERVER, api_key="none")
    reply = client.messages.create(messages=MESSAGES, max_tokens=16, stream=stream, **COMMON)
    note(
        "".join(e.delta.text for e in reply if e.type == "content_block_delta")
        if stream
        else reply.content[0].text
    )
