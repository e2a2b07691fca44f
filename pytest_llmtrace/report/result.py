"""What became of a task, and the causes that many tasks share. Every report is made from these."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from pytest_llmtrace.drift import kinds
from pytest_llmtrace.drift.change import Change

_FIELDS = [each.name for each in fields(Change)]


@dataclass
class Result:
    task: str  # its folder
    label: str = ""  # the test's node id, or the like
    new: bool = False  # it has no golden
    accepted: bool = False
    changes: list[Change] = field(default_factory=list)
    refusal: str = ""  # why it may not be accepted
    next_step: str = ""  # what to do about the changes, with the command
    notes: list[str] = field(default_factory=list)  # worth a look, though no failure
    counts: dict[str, int] = field(default_factory=dict)  # of calls: see `Task.finish`

    @property
    def status(self) -> str:
        if self.accepted:
            return "accepted"
        if self.changes:
            return "error" if all(change.kind in kinds.ERRORS for change in self.changes) else "drifted"
        return "new" if self.new else "same"

    def to_json(self) -> str:
        return json.dumps(
            {
                **vars(self),
                "changes": [{name: getattr(change, name) for name in _FIELDS} for change in self.changes],
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Result":
        result = cls(**json.loads(text))
        result.changes = [Change(**change) for change in result.changes]  # type: ignore[arg-type]
        return result


@dataclass
class Cause:
    """One edit, wherever it shows."""

    identity: object
    change: Change  # its first sighting
    results: dict[str, Result] = field(default_factory=dict)  # by task
    nodes: Counter[str] = field(default_factory=Counter)
    effects: list[tuple[Result, Change]] = field(default_factory=list)  # what follows from it


def causes(results: Iterable[Result]) -> list[Cause]:
    """The most widespread first."""
    found: dict[object, Cause] = {}
    for result in results:
        owners: list[Cause] = []
        for change in result.changes:
            if change.follows is None:
                identity = _identity(change)
                cause = found.get(identity) or found.setdefault(identity, Cause(identity, change))
                cause.results[result.task] = result
                cause.nodes[change.node] += 1
            else:
                cause = owners[change.follows]
                cause.effects.append((result, change))
            owners.append(cause)
    return sorted(found.values(), key=lambda cause: -len(cause.results))


def _identity(change: Change) -> object:
    # The same words may change in two parameters by chance, but in two prompts it is the same edit.
    field = change.field if change.kind in (kinds.PARAMETER, kinds.MODEL) else ""
    return change.kind, field, tuple(map(tuple, change.edits)) or change.note
