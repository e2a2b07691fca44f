"""Why a golden that no collected test claims may still have an owner."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_llmtrace.plugin.ids import TaskIds
from pytest_llmtrace.settings import Settings
from pytest_llmtrace.traces.names import task_folder

Names = tuple[str, ...]

_NOT_THE_PROJECT = (".git", "node_modules", "__pycache__", "site-packages")
_TASK_ID = re.compile(r"""\btask_id\b(?:\s*=\s*(["'])([^"'\\\n]+)\1\s*[,)])?""")
_FIXTURE_NAME = re.compile(r"""\b(?:def[ \t]+|getfixturevalue\(\s*["']|name=["'])(\w+)""")
_TEST = re.compile(r"\b(?:def[ \t]+test|class[ \t]+Test)")
_FIXTURE = re.compile(r"(?:^|\.)fixture\.(\w+)")


class Doubts:
    """A folder's name starts with its file, classes and function, so each doubt is about such a start."""

    def __init__(self, settings: Settings, ids: TaskIds, fixtures: set[str]) -> None:
        self._settings, self._ids = settings, ids
        self._collected: dict[Path, set[Names]] = {}
        self._unseen: set[Path] = set()  # files with tests that were not collected
        self._starts: dict[str, str] = {}
        self._marked: dict[str, str] = {}
        self._any_id = ""  # a file that may give any id to a test that was not collected
        self._owners = {""}  # what a shared fixture can belong to
        self._fixtures = {name.casefold() for name in fixtures}

    def collected(self, path: Path, names: Names) -> None:
        self._collected.setdefault(path, set()).add(names)
        self._owners |= self._spellings(path, names)

    def unseen(self, path: Path, names: Names, why: str) -> None:
        self._unseen.add(path)
        self._doubt(path, names, why)

    def read_sources(self) -> None:
        computing = []
        for path in self._walk():
            shown = path.relative_to(self._settings.root).as_posix()
            if path not in self._collected:
                self._doubt(path, (), f"{shown} exists, but pytest does not collect it by default")
            if path.suffix == ".py" and self._read(path, shown):
                computing.append((path, shown))
        for path, shown in computing:
            if path in self._unseen or (self._unseen and path not in self._collected):
                self._any_id = f"{shown} computes a task_id, perhaps for a test that was not collected"

    def about(self, task: str) -> str:
        """The reason to keep the golden; none if its test is gone."""
        name = task.casefold()
        ends = [len(name), *reversed([found.start() for found in re.finditer(r"[.\[-]", name)])]
        if why := self._marked.get(name) or next(
            filter(None, (self._starts.get(name[:e]) for e in ends)), ""
        ):
            return why
        for found in _FIXTURE.finditer(name):  # `getfixturevalue` can ask for one that no test lists
            if name[: found.start()].rstrip("-") in self._owners and found[1] in self._fixtures:
                return f"a fixture named {found[1]} still exists"
        return self._any_id

    def _read(self, path: Path, shown: str) -> bool:
        """Returns whether the file has a marker whose task id is not a plain string."""
        try:
            source = path.read_bytes()
        except OSError:
            return False
        text = source.decode(errors="replace")
        self._fixtures.update(name.casefold() for name in _FIXTURE_NAME.findall(text))
        if path in self._collected:
            with suppress(SyntaxError):
                for names in set(_defined(ast.parse(source))) - self._collected[path]:
                    where = "::".join((shown, *names))
                    self._doubt(path, names, f"{where} is in the file, but was not collected")
        elif _TEST.search(text):
            self._unseen.add(path)
        ids = [found[2] for found in _TASK_ID.finditer(text)] if "mark.llmtrace" in text else []
        self._marked |= {task_folder(i).casefold(): f"a marker in {shown} names it" for i in ids if i}
        return None in ids

    def _doubt(self, path: Path, names: Names, why: str) -> None:
        for start in self._spellings(path, names):
            self._starts.setdefault(start, why)

    def _spellings(self, path: Path, names: Names) -> set[str]:
        """How a folder's name starts if the id is plain, and if it becomes a slug and a hash."""
        dotted = ".".join((self._ids.module(path), *names))
        return {dotted.casefold(), task_folder(f"{dotted} ").rpartition("-")[0].casefold()}

    def _walk(self) -> Iterator[Path]:
        ours = (self._settings.golden_dir, self._settings.trajectory_dir)
        for top, folders, files in os.walk(self._settings.root, followlinks=True):
            here = Path(top)
            self._owners |= self._spellings(here, ())
            folders[:] = [
                name
                for name in folders
                if name not in _NOT_THE_PROJECT
                and here / name not in ours
                and not os.path.exists(here / name / "pyvenv.cfg")
                and not Path(os.path.realpath(top)).is_relative_to(os.path.realpath(here / name))  # a loop
            ]
            yield from (here / name for name in files)


def _defined(node: ast.AST, outer: Names = ()) -> Iterator[Names]:
    """Classes and functions, also those under an `if` or a `try`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield (*outer, child.name)
            if isinstance(child, ast.ClassDef):
                yield from _defined(child, (*outer, child.name))
        elif not isinstance(child, ast.expr):
            yield from _defined(child, outer)
