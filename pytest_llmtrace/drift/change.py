"""One difference between a golden and a run."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

Segment = tuple[Literal["=", "-", "+"], str]
Row = tuple[int | None, list[Segment]]
"""A line to show: its number, if it has one, and its kept, removed and added pieces."""


@dataclass(slots=True)
class Change:
    field: str = ""  # "system_prompt", "params.temperature"
    line: int | None = None
    rows: list[Row] = dataclasses.field(default_factory=list)
    edits: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # (removed, added), no context
    note: str = ""  # a sentence, where rows do not say it all
    kind: str = ""  # "prompt drift", "call added"
    node: str = ""
    hint: str = ""  # the setting or command that deals with this change in particular
    follows: int | None = None  # index, among its task's changes, of the one that led to it
