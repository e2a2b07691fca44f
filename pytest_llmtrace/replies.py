"""Finds the recorded reply to a request."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from pytest_llmtrace.traces.entry import SIDE_APIS, Entry
from pytest_llmtrace.traces.trace import Trace

if TYPE_CHECKING:
    from pytest_llmtrace.drift.lens import Lens

Index = dict[str, list[Entry]]


class Replies:
    """Tries the cheapest proof first: a digest, the key as recorded, the key under today's rules."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.used: set[Entry] = set()
        self._lent: set[Entry] = set()
        self._by_digest = _index(trace.entries, lambda entry: entry.masked)
        self.has_masked = any(self._by_digest)
        self._by_digest |= _index(trace.entries, lambda entry: entry.raw)
        self._by_recorded_key: Index | None = None
        self._by_key: Index | None = None
        self._values_seen: set[str] = set()

    def by_digest(self, digest: str, name: str) -> Entry | None:
        """`digest` is of the request's bytes, or of its masked body."""
        return self._take(self._by_digest.get(digest, ()), name)

    def by_key(self, entry: Entry, lens: Lens) -> Entry | None:
        if self._by_recorded_key is None:
            self._by_recorded_key = _index(self.trace.entries, lambda recorded: recorded.key)
        key = lens.key(entry)
        return self._take(self._by_recorded_key.get(key, ()), entry.name) or self._take(
            self._rekeyed(lens).get(key, ()), entry.name
        )

    def counterpart(self, entry: Entry) -> Entry | None:
        """The recorded request that this one most likely was. Its own request can still claim it."""
        from pytest_llmtrace.drift.align import pair_up, same_framing

        free = (e for e in self.trace.parse().entries if e not in self.used and e not in self._lent)
        for recorded, _ in pair_up([e for e in free if not e.retried and same_framing(e, entry)], [entry]):
            self._lent.add(recorded)
            return recorded
        return None

    def _take(self, entries: Iterable[Entry], name: str) -> Entry | None:
        """Identical requests get their replies in recorded order, each node its own."""
        found = repeat = None
        for entry in entries:
            if entry in self.used:
                repeat = entry if entry.api in SIDE_APIS else None
            elif entry.name == name:
                found = entry
                break
            else:
                found = found or entry
        if found:
            self.used.add(found)
        return found or repeat

    def _rekeyed(self, lens: Lens) -> Index:
        trace = self.trace.parse()
        # A value that is the run's own today may stand in the golden as a fixed one.
        new_values = lens.values.keys() - self._values_seen - trace.run_values.keys()
        self._values_seen |= new_values
        if self._by_key is None or any(
            value.encode() in data for value in new_values for data in trace.node_files.values()
        ):
            self._by_key = _index((e for e in trace.entries if e.node not in trace.edited), lens.key)
        return self._by_key


def _index(entries: Iterable[Entry], key: Callable[[Entry], str]) -> Index:
    index: Index = defaultdict(list)
    for entry in entries:
        index[key(entry)].append(entry)
    return index
