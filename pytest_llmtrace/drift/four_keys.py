"""Compares with a folder of plain four-key files, as Datus writes them."""

from pytest_llmtrace.drift import kinds
from pytest_llmtrace.drift.align import match, pair_up, unpaired
from pytest_llmtrace.drift.answers import answer_changes
from pytest_llmtrace.drift.chain import Link, chain
from pytest_llmtrace.drift.change import Change
from pytest_llmtrace.drift.lens import Lens
from pytest_llmtrace.drift.requests import of_kind, summary
from pytest_llmtrace.drift.text import diff_text
from pytest_llmtrace.traces.entry import MCP, Entry
from pytest_llmtrace.traces.nodefile import four_key_entry
from pytest_llmtrace.traces.trace import Trace


def compare_four_keys(golden: Trace, trace: Trace, lens: Lens) -> list[Change]:
    """Such files tell nothing of single calls, so nodes are compared, on the keys that both sides have."""
    before, after = _as_steps(golden, trace), _as_steps(trace, golden)
    olds, news = before.entries, after.entries
    pairs = match(olds, news, lambda entry: entry.prompts, lambda entry: entry.node)
    for entry in olds + news:
        entry.name = ""
    pairs += pair_up(unpaired(olds, pairs), unpaired(news, pairs))
    partner = {new: old for old, new in pairs}
    links = []
    for new in news:
        old = partner.get(new)
        if old is None:
            links.append(Link(new.node, of_kind(kinds.ADDED, [summary(new, lens, "+")])))
            continue
        keys = golden.documents[old.node].keys() & trace.documents[new.node].keys()
        link = Link(old.node, [], answers=(lens.answer(old.answer), lens.answer(new.answer)))
        for key, *texts in zip(("system_prompt", "user_prompt"), old.prompts, new.prompts, strict=True):
            if key in keys:
                link.request += of_kind(kinds.PROMPT, diff_text(key, *map(lens.text, texts)))
        if "output_content" in keys or new.failed:
            link.answer = answer_changes(before, old, after, new, lens)
        links.append(link)
    links += [
        Link(old.node, of_kind(kinds.DROPPED, [summary(old, lens, "-")])) for old in unpaired(olds, pairs)
    ]
    return chain(links)


def _as_steps(trace: Trace, other: Trace) -> Trace:
    """What Datus would have kept: no node that only used MCP, and under each name the last conversation."""
    nodes = {stem: entries for stem, entries in trace.nodes().items() if any(e.api != MCP for e in entries)}
    kept = {
        stem if stem in other.documents else entries[0].name or stem: stem for stem, entries in nodes.items()
    }
    return Trace([_as_step(stem, trace) for stem in kept.values()])


def _as_step(stem: str, trace: Trace) -> Entry:
    doc = trace.documents[stem]
    entry = four_key_entry(stem, doc)
    entry.answer.error, entry.borrowed = doc.get("error", ""), doc.get("not_sent", False)
    entry.failed = bool(entry.answer.error)
    return entry
