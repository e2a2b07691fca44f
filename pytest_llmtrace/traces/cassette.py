"""`cassette.json`: a vcrpy cassette of a task's replies, with our own data under `llmtrace` keys."""

import json
import re
from binascii import a2b_base64, b2a_base64
from http import HTTPStatus
from types import SimpleNamespace

from pytest_llmtrace.traces.entry import LOCAL_APIS, SIDE_APIS, Entry
from pytest_llmtrace.traces.trace import CASSETTE, Damaged, TooNew, Trace
from pytest_llmtrace.wire.call import Ask, Json, Reply

FORMAT = 1
HEAD_SIZE = 1024
_VARIABLES = re.compile(rb'"variables":\s*\[([^\]]*)\]')
_FIELDS = ("api", "name", "node", "raw", "key", "failed", "retried", "teardown", "borrowed")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def dump(trace: Trace, checksum: str) -> bytes:
    """One line for each interaction, so that a cassette stays small and diffs call by call."""
    from vcr.request import Request
    from vcr.serialize import serialize

    http = [entry for entry in trace.entries if entry.api not in LOCAL_APIS]
    ours = {
        "format": FORMAT,
        "variables": trace.variables,
        "pytest": trace.by_pytest,
        "checksum": checksum,
        "run_values": trace.run_values,
        "seals": trace.seals,
    }
    local = [
        {"at": at, "response": _response(entry.reply), "llmtrace": _notes(entry)}
        for at, entry in enumerate(trace.entries)
        if entry.api in LOCAL_APIS
    ]

    def lay_out(data: Json) -> str:
        rows = [
            {**row, "llmtrace": _notes(entry)} for row, entry in zip(data["interactions"], http, strict=True)
        ]
        head = _compact({"version": data["version"], "llmtrace": ours})[:-1]
        return f'{head},\n"interactions":{_lines(rows)},\n"llmtrace_local":{_lines(local)}}}\n'

    requests = [Request(entry.method, entry.url, None, {}) for entry in http]
    cassette = {"requests": requests, "responses": [_response(entry.reply) for entry in http]}
    text: str = serialize(cassette, SimpleNamespace(serialize=lay_out))
    return text.encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def load(data: bytes, folder: str) -> tuple[Trace, str]:
    """The trace, without its node files, and the checksum that they had."""
    path = f"{folder}/{CASSETTE}"
    try:
        content = json.loads(data)
        ours = content["llmtrace"]
        if ours["format"] > FORMAT:
            raise TooNew(f"{path} has format {ours['format']}, and this release reads up to format {FORMAT}")
        entries = [_entry(row, **row["request"]) for row in content["interactions"]]
        for row in content["llmtrace_local"]:
            entries.insert(row["at"], _entry(row))
        trace = Trace(
            entries, {}, dict(ours["run_values"]), list(ours["variables"]), bool(ours["pytest"]), folder
        )
        trace.seals = dict(ours["seals"])
        return trace, ours["checksum"]
    except json.JSONDecodeError as error:
        conflict = re.search(rb"^(<{7}|={7}|>{7})", data, re.MULTILINE)
        cause = "holds a merge conflict" if conflict else f"is cut short or not JSON (line {error.lineno})"
        raise Damaged(f"{path} {cause}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise Damaged(f"{path} is not a cassette that llmtrace wrote") from None


def variables_in(data: bytes) -> list[str] | None:
    """The credential variables that a cassette names. They stand in its first `HEAD_SIZE` bytes as written."""
    found = _VARIABLES.search(data)
    return found and [name.decode() for name in re.findall(rb'"([\w.-]+)"', found[1])]


def _compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _lines(rows: list[Json]) -> str:
    return "[" + ",".join(f"\n{_compact(row)}" for row in rows) + "\n]"


def _notes(entry: Entry) -> dict[str, Json]:
    notes = {name: getattr(entry, name) for name in _FIELDS}
    notes["samples"] = [_response(reply) for reply in entry.samples]
    notes["fresh"] = [_response(reply) for reply in entry.fresh]
    if entry.api in SIDE_APIS:  # they have no node file to hold the request
        notes["model"], notes["params"] = entry.ask.model, entry.ask.params
    return {name: value for name, value in notes.items() if value}


def _response(reply: Reply) -> dict[str, Json]:
    try:
        body = {"string": reply.body.decode()}
    except UnicodeDecodeError:
        body = {"string": "", "base64": b2a_base64(reply.body, newline=False).decode()}
    return {
        "status": {"code": reply.status, "message": _PHRASES.get(reply.status, "")},
        "headers": {name: [value] for name, value in reply.headers.items()},
        "body": body,
        **({"ending": reply.ending} if reply.ending else {}),
    }


def _entry(row: Json, method: str = "", uri: str = "", **_: Json) -> Entry:
    notes = row["llmtrace"]
    entry = Entry(
        method=method, url=uri, reply=_reply(row["response"]), **{n: notes[n] for n in _FIELDS if n in notes}
    )
    entry.samples = [_reply(response) for response in notes.get("samples", ())]
    entry.fresh = [_reply(response) for response in notes.get("fresh", ())]
    if entry.api in SIDE_APIS:
        entry.ask = Ask(entry.api, notes.get("model", ""), dict(notes.get("params", {})))
    return entry


def _reply(response: Json) -> Reply:
    body = response["body"]
    return Reply(
        int(response["status"]["code"]),
        {name: values[0] for name, values in response["headers"].items()},
        a2b_base64(body["base64"]) if "base64" in body else body["string"].encode(),
        response.get("ending", ""),
    )
