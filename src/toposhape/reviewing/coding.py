"""The codes of a map as they stand: those that were given, under a person's decisions."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.errors import InputError
from toposhape.files import text_array
from toposhape.files.class_map import class_names
from toposhape.files.labels import spelling_key
from toposhape.limits import MAX_CLASSES
from toposhape.reviewing.journal import Event, Journal, damaged

ORIGINS = ("given", "reviewed", "predicted")
GIVEN, REVIEWED, PREDICTED = range(len(ORIGINS))


class _Before(NamedTuple):
    """What a decision replaced."""

    row: int
    code: int
    origin: int
    class_count: int


class Coding:
    """Each row's code (-1 for none) and its origin. A change reaches the journal before it takes effect."""

    def __init__(self, classes: pa.Array, given: Ints, journal: Journal, *, exact: bool = False) -> None:
        self.classes = classes
        self.codes = given.copy()
        self.origins = np.where(given >= 0, GIVEN, PREDICTED).astype(np.int8)
        self.saved: str | None = None  # the digest of an OUT that may be replaced
        self._history: list[_Before] = []
        self._journal, self._exact = journal, exact
        for line_number, event in enumerate(journal.events, start=2):
            self._replay(event, line_number)

    @property
    def last_row(self) -> int | None:
        """The row that `undo` would restore."""
        return self._history[-1].row if self._history else None

    def decide(self, row: int, name: str) -> None:
        """Give a row the class of this name, which is added if it is new."""
        classes, code = self._with_class(name)
        self._record({"event": "decide", "row": row, "class": class_names(classes)[code]})
        self._apply(row, classes, code)

    def undo(self) -> int:
        """Take back the last decision, with any class that it added, and return its row."""
        if not self._history:
            raise InputError("There is nothing to undo.")
        self._record({"event": "undo"})
        return self._revert()

    def note_saving(self) -> None:
        """Claim OUT, so that the review can resume over it even if no decision was made."""
        self._record({"event": "save"})

    def note_saved(self, digest: str) -> None:
        """Remember what was written. A kill just before this costs only a needless copy at the next save."""
        self._record({"event": "saved", "digest": digest})
        self.saved = digest

    def _record(self, event: Event) -> None:
        self._journal.append({**event, "time": datetime.now(UTC).isoformat(timespec="seconds")})

    def _replay(self, event: Event, line_number: int) -> None:
        match event:
            case {"event": "decide", "row": int(row), "class": str(name)} if 0 <= row < len(self.codes):
                self._apply(row, *self._with_class(name))
            case {"event": "undo"} if self._history:
                self._revert()
            case {"event": "save"}:
                pass
            case {"event": "saved", "digest": str(digest)}:
                self.saved = digest
            case _:
                raise damaged(self._journal.path, line_number)

    def _apply(self, row: int, classes: pa.Array, code: int) -> None:
        self._history.append(_Before(row, self.codes[row], self.origins[row], len(self.classes)))
        self.classes, self.codes[row], self.origins[row] = classes, code, REVIEWED

    def _revert(self) -> int:
        before = self._history.pop()
        self.classes = self.classes[: before.class_count]
        self.codes[before.row], self.origins[before.row] = before.code, before.origin
        return before.row

    def _with_class(self, name: str) -> tuple[pa.Array, int]:
        """The classes, extended if need be, and the name's code. Spellings meet as they do in a map's labels."""
        names = class_names(self.classes)
        if name in names:
            return self.classes, names.index(name)
        if not name.strip():
            raise InputError("A class needs a name.")
        name = name if self._exact else " ".join(name.split())
        try:
            added = text_array([name]).cast(self.classes.type)
        except (pa.ArrowException, UnicodeError):
            raise InputError(f"The map's codes are of type {self.classes.type}, so {name!r} cannot be one.") from None
        classes = pa.concat_arrays([self.classes, added])
        spellings = list(map(spelling_key(self._exact), class_names(classes)))
        if (code := spellings.index(spellings[-1])) < len(names):
            return self.classes, code
        if len(classes) > MAX_CLASSES:
            raise InputError(f"A map can have at most {MAX_CLASSES:,} classes. Choose one that exists.")
        return classes, code
