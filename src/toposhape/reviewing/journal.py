"""A person's decisions on disk: one line of JSON each, only ever appended."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

from toposhape.errors import InputError, OutputError
from toposhape.feedback import notice

Event: TypeAlias = dict[str, Any]

_FORMAT = "toposhape review journal"
_VERSION = 1


class Journal:
    """An open journal. `events` are those that it held when it was opened."""

    def __init__(self, path: Path, file: FileIO, events: list[Event]) -> None:
        self.path, self.events, self._file = path, events, file

    def append(self, event: Event) -> None:
        """Return only once the event would survive a power cut. On failure the journal is left as it was."""
        line, end = json.dumps(event).encode() + b"\n", self._file.seek(0, os.SEEK_END)
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(end)
            raise OutputError(f"Not recorded in {self.path}: {error.strerror}. Free some disk space.") from error


def journal_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.review")


def has_events(path: Path) -> bool:
    """Whether a review has been begun here, so that a file at its OUT is no reason to refuse it."""
    return path.is_file() and path.read_bytes().count(b"\n") > 1


@contextmanager
def open_journal(path: Path, map_digest: str, *, overwrite: bool = False) -> Iterator[Journal]:
    """Resume or start the journal of the map with this digest, and keep any other review out of it meanwhile.

    With `overwrite`, the journal of another map is set aside. No decision is ever deleted.
    """
    header = {"format": _FORMAT, "version": _VERSION, "map": map_digest}
    with FileIO(path, "a+") as file:
        try:
            _lock(file)
        except (BlockingIOError, PermissionError):
            raise OutputError(f"Another review is using {path}. Finish that one, or choose another OUT.") from None
        file.seek(0)
        *lines, _torn = file.readall().split(b"\n")  # a last line with no end was never acknowledged
        if lines and _parse(path, lines, 0) != header:
            _make_way(path, lines, overwrite)
            lines = []
        journal = Journal(path, file, [_parse(path, lines, number) for number in range(1, len(lines))])
        file.truncate(sum(map(len, lines)) + len(lines))
        if not lines:
            journal.append(header)
            _sync_folder(path.parent)
        yield journal


def damaged(path: Path, line_number: int) -> InputError:
    return InputError(f"Line {line_number} of {path} is damaged. Mend or remove that line, or choose another OUT.")


def _make_way(path: Path, lines: list[bytes], overwrite: bool) -> None:
    """Refuse a journal that is not this map's, unless it is empty or may be copied aside."""
    header = _parse(path, lines, 0)
    if header.get("format") != _FORMAT:
        raise damaged(path, 1)
    if header.get("version") != _VERSION:
        raise InputError(f"{path} was written by a newer toposhape. Upgrade, or choose another OUT.")
    if len(lines) == 1:
        return
    if not overwrite:
        raise InputError(
            f"{path} holds decisions about another map: its polygons, their order or their codes differ. Give the "
            "same input and options as before, choose another OUT, or start afresh with `overwrite=True`."
        )
    aside = next(name for number in count(1) if not (name := path.with_name(f"{path.name}.{number}")).exists())
    with aside.open("xb") as copy:
        copy.writelines(line + b"\n" for line in lines)
        copy.flush()
        os.fsync(copy.fileno())
    notice(f"The decisions about the earlier map are now in {aside}.")


def _parse(path: Path, lines: list[bytes], number: int) -> Event:
    try:
        event = json.loads(lines[number])
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise damaged(path, number + 1)
    return event


# The system drops a lock when its process dies, so a killed review never blocks the next.
if sys.platform == "win32":
    import msvcrt

    def _lock(file: FileIO) -> None:
        file.seek(2**30)  # a locked byte cannot be read by others, so it is one far past the end
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

    def _sync_folder(folder: Path) -> None:
        """Windows records a new file's name along with the file."""

else:
    import fcntl

    def _lock(file: FileIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _sync_folder(folder: Path) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
