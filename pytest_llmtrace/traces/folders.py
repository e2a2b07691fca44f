"""Read a task's folder, and replace it whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from pytest_llmtrace.traces.trace import CASSETTE, Damaged

RUN_FILE = "run.json"
JOURNAL = "journal.jsonl"  # stands for the cassette until a traced program's run has ended
LIVE = ".live-"  # a folder in which the processes of such a run meet
MAX_FILE_SIZE = 512 * 2**20
_OLD = ".old-"  # the former content, while a folder is replaced in two steps
_NEW = ".new-"

Files = dict[str, bytes]


def is_ours(name: str) -> bool:
    return name in (CASSETTE, RUN_FILE, JOURNAL) or (name.endswith(".yml") and not name.startswith("."))


def list_tasks(directory: Path) -> set[str]:
    try:
        with os.scandir(directory) as found:
            names = [entry.name.removeprefix(_OLD) for entry in found if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return set()
    return {name for name in names if not name.startswith(".")}


def read_folder(directory: Path, task: str) -> Files:
    """Our files in the folder; none if there is no folder."""
    for name in (task, _OLD + task, task):  # again, in case another process was replacing it just then
        folder = os.path.join(directory, name)
        try:
            inode = os.stat(folder).st_ino
            files = {file: _read(os.path.join(folder, file)) for file in os.listdir(folder) if is_ours(file)}
            if os.stat(folder).st_ino == inode:
                return files
        except FileNotFoundError:
            continue
        except OSError as error:
            raise Damaged(f"{error.filename} cannot be read: {error.strerror}") from None
    return {}


def replace_folder(directory: Path, task: str, files: Files, *, private: bool) -> None:
    """Files that we did not write stay. With no `files`, and none of those, the folder goes."""
    folder, old = directory / task, directory / (_OLD + task)
    if old.exists() and not folder.exists():
        old.rename(folder)
    new = directory / f"{_NEW}{os.urandom(6).hex()}"
    new.mkdir(0o700 if private else 0o777, parents=True)
    try:
        for path in folder.glob("*"):
            if not (is_ours(path.name) or path.name.startswith(LIVE)):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, new / path.name)
        for name, data in files.items():
            write_file(new / name, data, private=private)
        _swap(new, folder, old)
        if not files and not os.listdir(folder):
            folder.rmdir()
    finally:
        shutil.rmtree(new, ignore_errors=True)


def remove_leftovers(directory: Path) -> None:
    """Clear up after a process that was killed. No other may be writing to `directory`."""
    for path in directory.glob(".???-*/"):
        if path.name.startswith(_OLD) and not (folder := directory / path.name.removeprefix(_OLD)).exists():
            path.rename(folder)
        elif path.name.startswith((_OLD, _NEW)):
            shutil.rmtree(path)


def write_file(path: Path, data: bytes | Iterable[bytes], *, private: bool, mode: str = "wb") -> None:
    with open(
        path, mode, opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)
    ) as file:
        file.writelines([data] if isinstance(data, bytes) else data)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_SIZE:
            raise Damaged(f"{path} is larger than the limit of {MAX_FILE_SIZE >> 20} MB")
        return file.readall()


def _swap(new: Path, folder: Path, old: Path) -> None:
    try:
        new.rename(folder)
    except OSError:
        if not folder.exists():
            raise
        if _exchange(new, folder):
            return
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    if sys.platform == "win32":
        return False
    import ctypes

    libc, here, swap = ctypes.CDLL(None), -100, 2
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(here, bytes(first), here, bytes(second), swap)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(bytes(first), bytes(second), swap)
