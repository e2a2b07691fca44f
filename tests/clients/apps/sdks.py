import asyncio
import json
import os

import anthropic
import boto3
import cohere
import dashscope
import litellm
import ollama
import pytest
from calls import MESSAGES, QUESTION, chat_says_paris, says_paris, streams, styles
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

SERVER = os.environ["SERVER"]
CLAUDE = "anthropic.claude-3-5-haiku-20241022-v1:0"


@styles
@streams
@pytest.mark.parametrize("cloud", ["", "Bedrock", "Vertex"])
def test_anthropic(sync, stream, cloud):
    options = {"region": "us-east5", "project_id": "shop"} if cloud == "Vertex" else {}
    client = getattr(anthropic, f"{'' if sync else 'Async'}Anthropic{cloud}")(base_url=SERVER, **options)
    says_paris(
        lambda: client.messages.create(model="m", max_tokens=9, messages=MESSAGES, stream=stream),
        stream,
        lambda reply: reply.content[0].text,
        lambda event: event.type == "content_block_delta" and event.delta.text,
    )


@styles
@streams
@pytest.mark.parametrize("cloud", ["", "Vertex"])
def test_gemini(sync, stream, cloud):
    options = {"vertexai": True, "project": "shop", "location": "us-east5"} if cloud else {}
    client = genai.Client(http_options={"base_url": SERVER}, **options)
    models = client.models if sync else client.aio.models
    generate = models.generate_content_stream if stream else models.generate_content
    says_paris(lambda: generate(model="m", contents=QUESTION), stream, lambda reply: reply.text)


@streams
def test_boto3_converse(stream):
    client = boto3.client("bedrock-runtime", endpoint_url=SERVER)
    request = {"modelId": CLAUDE, "messages": [{"role": "user", "content": [{"text": QUESTION}]}]}
    says_paris(
        lambda: client.converse_stream(**request)["stream"] if stream else client.converse(**request),
        stream,
        lambda reply: reply["output"]["message"]["content"][0]["text"],
        lambda event: "contentBlockDelta" in event and event["contentBlockDelta"]["delta"]["text"],
    )


@streams
def test_boto3_invoke(stream):
    client = boto3.client("bedrock-runtime", endpoint_url=SERVER)
    invoke = client.invoke_model_with_response_stream if stream else client.invoke_model
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": MESSAGES})
    says_paris(
        lambda: invoke(modelId=CLAUDE, body=body)["body"],
        stream,
        lambda reply: json.load(reply)["content"][0]["text"],
        lambda event: json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text"),
    )


@styles
@streams
def test_ollama(sync, stream):
    client = (ollama.Client if sync else ollama.AsyncClient)(SERVER)
    says_paris(lambda: client.chat("m", MESSAGES, stream=stream), stream, lambda reply: reply.message.content)


@styles
@streams
def test_cohere(sync, stream):
    client = (cohere.ClientV2 if sync else cohere.AsyncClientV2)(base_url=SERVER)
    says_paris(
        lambda: (client.chat_stream if stream else client.chat)(model="m", messages=MESSAGES),
        stream,
        lambda reply: reply.message.content[0].text,
        lambda event: event.type == "content-delta" and event.delta.message.content.text,
    )


@styles
@streams
def test_dashscope(sync, stream):
    call = (dashscope.Generation if sync else dashscope.AioGeneration).call
    says_paris(
        lambda: call(
            "m", messages=MESSAGES, result_format="message", stream=stream, incremental_output=stream
        ),
        stream,
        lambda reply: reply.output.choices[0].message.content,
    )


@styles
@streams
@pytest.mark.parametrize(
    "model", ["openai/m", "anthropic/m", f"bedrock/{CLAUDE}"], ids=["openai", "claude", "aws"]
)
def test_litellm(sync, stream, model):
    chat_says_paris(litellm.completion if sync else litellm.acompletion, stream, model, api_base=SERVER)


@streams
def test_litellm_messages(stream):
    create = litellm.anthropic.messages.acreate
    says_paris(
        lambda: create(model="anthropic/m", max_tokens=9, messages=MESSAGES, stream=stream, api_base=SERVER),
        stream,
        lambda reply: reply["content"][0]["text"],
        lambda data: "".join(piece for piece in ("Pa", "ris") if f'"{piece}"'.encode() in data),
    )


@styles
@streams
@pytest.mark.parametrize("kind", [ChatOpenAI, ChatAnthropic])
def test_langchain(sync, stream, kind):
    model = kind(model="m", base_url=SERVER)
    call = getattr(model, ("" if sync else "a") + ("stream" if stream else "invoke"))
    says_paris(lambda: call(QUESTION), stream, lambda message: message.text)


def test_litellm_messages_on_bedrock():
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "aws_region_name": "us-east-1"}
    create = litellm.anthropic.messages.acreate
    asyncio.run(create(model=f"bedrock/{CLAUDE}", max_tokens=9, messages=MESSAGES, api_base=SERVER, **keys))


def test_litellm_ocr():
    document = {"type": "document_url", "document_url": f"{SERVER}/a.pdf"}
    litellm.ocr(model="mistral/m", document=document, api_base=SERVER, api_key="none")
