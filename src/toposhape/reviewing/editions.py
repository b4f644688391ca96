"""Carrying decisions to a new edition of a map, where a polygon is known again by its id and its outline together."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import shapely

from toposhape.arrays import Bools, Ints
from toposhape.geometry import Rings
from toposhape.reviewing.journal import Entry, Journal, damaged

Identity: TypeAlias = tuple[str, str | None]  # the digest of an outline, and an id

_MILLIMETRES = 1_000


class Edition:
    """The outlines of the map under review, and its ids if a column of them was named.

    With `asked`, decisions about any other rows are passed over: they belong to another sample.
    """

    def __init__(self, rings: Rings, ids: Sequence[str | None] | None = None, asked: Bools | None = None) -> None:
        self._rings, self._ids, self._asked = rings, ids, asked

    def identities(self, rows: Ints) -> list[Identity]:
        outlines = zip(rows, self._outlines(rows), strict=True)
        return [(outline, None if self._ids is None else self._ids[row]) for row, outline in outlines]

    def entries(self, journal: Journal) -> Iterator[Entry]:
        """The journal's entries, with the rows of other editions exchanged for the same polygons' rows in this one."""
        known = {
            (entry.edition, row): identity
            for entry in journal.entries
            for row, identity in zip(entry.rows, entry.event.get("polygons", []), strict=False)
        }
        for entry in journal.entries:
            rows = entry.rows
            if entry.edition != journal.edition:
                identities = filter(None, (known.get((entry.edition, row)) for row in rows))
                rows = [row for identity in identities for row in self._find(*identity)]
            elif not all(0 <= row < self._rings.rows for row in rows):
                raise damaged(journal.path, entry.line_number)
            rows = [row for row in rows if self._asked is None or self._asked[row]]
            yield entry._replace(event={**entry.event, "rows": rows})
        # Format 1 knew only rows. While their map is at hand, note what they are, so that they too can be carried.
        own = {row for entry in journal.entries if entry.edition == journal.edition for row in entry.rows}
        if unknown := sorted(row for row in own if (journal.edition, row) not in known):
            journal.append({"event": "identify", "rows": unknown, "polygons": self.identities(np.array(unknown))})

    def _find(self, outline: str, id: str | None) -> list[int]:
        rows = self._rows_by_outline.get(outline, [])
        return rows if id is None or self._ids is None else [row for row in rows if self._ids[row] == id]

    @cached_property
    def _rows_by_outline(self) -> dict[str, list[int]]:
        rows, found = np.flatnonzero(self._rings.present), defaultdict(list)
        for row, outline in zip(rows.tolist(), self._outlines(rows), strict=True):
            found[outline].append(row)
        return found

    def _outlines(self, rows: Ints) -> list[str]:
        """Digests that no file format, start vertex or winding changes."""
        rings = self._rings.take(rows)
        rounded = rings._replace(xy=np.rint(rings.xy * _MILLIMETRES).astype(np.int64).astype(float))
        outlines = shapely.to_wkb(shapely.normalize(rounded.to_shapely()), byte_order=1)
        return [hashlib.sha256(wkb or b"").hexdigest()[:16] for wkb in outlines]
