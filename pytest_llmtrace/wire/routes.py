"""Which requests may be ours, judged without the body. This runs for every request of the process."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

_DEPLOYED = r"(?:(?:deployments|engines|endpoints)/(?P<model>[^/]+)/)?"
_MAKES_TEXT = r"(?!.*(?:embed|rerank|stability\.|titan-image|nova-canvas))"
_RAW_PREDICT = r"/models/(?P<model>(?!count-tokens:)[^/]+):(?:rawPredict|(?P<stream>streamRawPredict))"

# Each API, which is also the name of its module, and the end of its path. The first that fits wins.
ROUTES = (
    ("openai-chat", _DEPLOYED + r"chat/completions"),
    ("openai-chat", r"publishers/(?!anthropic/)[^/]+" + _RAW_PREDICT),
    ("openai-chat", r"serving-endpoints/(?P<model>[^/]+)/invocations"),
    ("openai-completions", _DEPLOYED + r"completions"),
    ("openai-responses", _DEPLOYED + r"responses"),
    ("anthropic-messages", r"v1/messages"),
    ("anthropic-messages", r"publishers/anthropic" + _RAW_PREDICT),
    ("gemini", r"(?:models|tunedModels|endpoints)/(?P<model>.+):(?:g|(?P<stream>streamG))enerateContent"),
    ("gemini-interactions", r"v1\w*/(?:projects/[^/]+/locations/[^/]+/)?interactions"),
    ("bedrock-converse", r"model/(?P<model>.+)/converse(?P<stream>-stream)?"),
    ("bedrock-invoke", rf"model/(?P<model>{_MAKES_TEXT}.+)/invoke(?P<stream>-with-response-stream)?"),
    ("ollama-chat", r"api/chat"),
    ("ollama-generate", r"api/generate"),
    ("cohere-chat", r"v[12]/chat"),
    ("dashscope", r"services/aigc/(?:text|multimodal)-generation/generation"),
)

# Embeddings, rerank and token counts.
SIDE_ROUTES = (
    _DEPLOYED + r"(?P<endpoint>embed(?:dings)?|rerank(?:ing)?|(?:de)?tokenize)",
    r"(?P<endpoint>messages/count_tokens|responses/input_tokens|services/(?:embeddings|rerank)/.+)",
    r"models/(?P<model>[^/]+):(?P<endpoint>embedContent|batchEmbedContents|countTokens|computeTokens)",
    r"publishers/[^/]+/models/(?P<model>[^/]+):(?P<endpoint>predict|rawPredict)",
    r"model/(?P<model>.+)/(?P<endpoint>invoke|invoke-with-response-stream|count-tokens)",
)

_ANY_ROUTE = "/(?:{})$".format(
    re.sub(r"\?P<\w+>", "?:", "|".join((*(route for _, route in ROUTES), *SIDE_ROUTES)))
)
_HOST = (
    r"(?:[\w-]+\.)*api\.(?:openai\.com|anthropic\.com|mistral\.ai|x\.ai|cohere\.(?:com|ai))"
    r"|api\.(?:deepseek\.com|groq\.com|together\.(?:xyz|ai)|perplexity\.ai|cerebras\.ai|fireworks\.ai|z\.ai"
    r"|moonshot\.(?:ai|cn)|deepinfra\.com|sambanova\.ai|voyageai\.com|jina\.ai|ai21\.com|minimax\.io"
    r"|minimaxi\.com|siliconflow\.(?:cn|com))"
    r"|openrouter\.ai|ollama\.com|open\.bigmodel\.cn|codestral\.mistral\.ai|integrate\.api\.nvidia\.com"
    r"|(?:router|api-inference)\.huggingface\.co|models\.github\.ai|ai-gateway\.vercel\.sh"
    r"|(?:[\w-]+\.)?dashscope(?:-\w+)?\.aliyuncs\.com|[\w.-]+\.maas\.aliyuncs\.com"
    r"|[\w.-]+\.(?:openai|(?:services|models|inference)\.ai)\.azure\.(?:com|us)"
    r"|(?:generativelanguage|(?:[\w-]+-)?aiplatform(?:\.\w+\.rep)?)\.googleapis\.com"
    r"|(?:[\w-]+\.)?bedrock(?:-runtime|-agent-runtime|-mantle)?(?:-fips)?\.\w+(?:-[a-z]+)+-\d"
    r"\.(?:(?:vpce\.)?amazonaws\.com|api\.aws)"
)
_SDK = (
    r"(?:^| )(?:(?:Async)?(?:(?:Azure|Bedrock)?OpenAI|Anthropic\w*|Groq|Cerebras|Together)/Python"
    r"|Agents/Python|google-genai-sdk/|ollama-python/|cohere/|dashscope(?:-sdk-python)?/"
    r"|mistral-client-python/|langchain-anthropic/|langchain-partner-python-azure-openai"
    r"|google-genai$)"
)
_TOKEN_EXCHANGE = (
    r"/(?:oauth2?|auth_?[tT]okens|client_secrets|realtime/(?:transcription_)?sessions)(?:/|$)|/tokens?$"
)
_MODEL_SOCKET = r"/(?:v1|openai)/(?:realtime(?:/translations)?|responses)/?$|\.BidiGenerate|/api-ws/v1/"
_URL = r"(?:[^:/?#]+://(?:[^/?#]*@)?(\[[^/?#]*\]|[^:/?#]*)[^/?#]*)?([^?#]*)\??([^#]*)"


def may_be_traced(method: str, url: str, headers: Mapping[str, str]) -> bool:
    """Whether the body is worth reading. `headers` has names in lower case."""
    host, path, _ = split_url(url)
    if _has(_TOKEN_EXCHANGE, path):
        return False
    return is_for_provider(host, headers) or (method == "POST" and _has(_ANY_ROUTE, path))


@lru_cache(maxsize=256)
def is_provider_host(host: str) -> bool:
    return bool(re.fullmatch(_HOST, host.lower().rstrip(".")))


def is_model_socket(host: str, path: str) -> bool:
    """Whether a WebSocket leads to a model."""
    return is_provider_host(host) or _has(_MODEL_SOCKET, path)


def is_for_provider(host: str, headers: Mapping[str, str]) -> bool:
    """Whether the host or the client shows that a model provider is addressed."""
    agent = headers.get("user-agent", "")
    return (
        _has(_SDK, agent)
        or is_provider_host(host)
        # These frameworks put their name on an SDK's requests, but also on their own downloads.
        or (agent.startswith(("pydantic-ai/", "litellm/")) and "x-stainless-lang" in headers)
        or "openai-beta" in headers  # all that marks the trace uploads of openai-agents
        # boto3 names the service only in its signature.
        or "/bedrock/aws4_request" in headers.get("authorization", "")
    )


@lru_cache(maxsize=256)
def split_url(url: str) -> tuple[str, str, str]:
    """Host, unquoted path and query. Unlike `urlsplit`, it takes any text."""
    host, path, query = next(re.finditer(_URL, url)).groups("")
    return host, unquote(path).rstrip("/"), query


@lru_cache(maxsize=256)
def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


@lru_cache(maxsize=1024)
def match_end(route: str, path: str) -> re.Match[str] | None:
    return re.search(f"/(?:{route})$", path)
