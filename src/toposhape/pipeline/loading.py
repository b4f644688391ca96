"""From a map's WKB to the `Polygons` that tiles and training work on."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.columns import to_arrow
from toposhape.evidence import Evidence
from toposhape.geometry import MetricFrame, read_rings
from toposhape.geometry.fingerprints import shape_fingerprints
from toposhape.tiles import Bundle, Load, Polygons

# Small loads keep all threads busy. But every tile visits every load, so in a large map they grow.
LOAD_ROWS, _GROWTH = 65_536, 1 / 16
_LOAD_BYTES = 64 * 2**20


def read_polygons(
    wkb: pa.Array | pa.ChunkedArray,
    frame: MetricFrame,
    rows: Ints,
    columns: Bundle | None = None,
    evidence: Evidence | None = None,
) -> Polygons:
    """Some `rows`, from their WKB, with their fingerprints and their part of the whole map's columns and evidence."""
    rings = read_rings(wkb, frame)
    known = {name: column[rows] for name, column in (columns or {}).items()}
    return Polygons(rings, {"fingerprint": shape_fingerprints(rings), **known}, evidence and evidence.take(rows))


def cut_into_loads(
    geometry: Iterable[pa.Array], frame: MetricFrame, wanted: Bools | None, columns: Bundle, evidence: Evidence | None
) -> Iterator[Load]:
    """The map in pieces of bounded size. Rows that are not wanted have no geometry, which saves parsing it."""

    def load() -> Load:
        read = partial(read_polygons, pa.chunked_array(held), frame, np.arange(first, first + rows), columns, evidence)
        return Load(first, rows, read, size)

    first, rows, size = 0, 0, 0
    held: list[pa.Array] = []
    for wkb in geometry:
        if rows >= max(LOAD_ROWS, _GROWTH * first) or size >= _LOAD_BYTES:
            yield load()
            first, rows, size, held = first + rows, 0, 0, []
        if wanted is not None:
            wkb = wkb.take(to_arrow(np.arange(len(wkb)), null=~wanted[first + rows :][: len(wkb)]))
        held.append(wkb)
        rows, size = rows + len(wkb), size + wkb.nbytes
    yield load()
