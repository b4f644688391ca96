"""Sorting a map into tiles in one pass, whatever its row order: an external sort along the curve."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.feedback import progress
from toposhape.geometry import MetricFrame, Rings, read_rings
from toposhape.threads import thread_count, thread_pool
from toposhape.tiles.curve import places_of
from toposhape.tiles.store import Bundle, Store

LOAD_ROWS = 250_000
_LOAD_BYTES = 64 * 2**20
_LOADS_AT_ONCE = 4  # at most, to bound memory on a machine with many cores
_VERTICES_PER_POLYGON = 100  # a larger polygon counts as several, so that tiles of detailed maps are no heavier
_MARKS_PER_TILE = 256


class Load(NamedTuple):
    """Consecutive rows of the map."""

    first: int
    wkb: pa.ChunkedArray


class Rows(NamedTuple):
    """Some of the map's rows."""

    rings: Rings
    numbers: Ints  # in the map
    codes: Ints
    places: Ints  # on the curve

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.rings.take(rows), self.numbers[rows], self.codes[rows], self.places[rows])

    def bundle(self) -> Bundle:
        return self.rings._asdict() | {"numbers": self.numbers, "codes": self.codes, "places": self.places}

    @staticmethod
    def of(bundle: Bundle) -> "Rows":
        rings = Rings(*(bundle[name] for name in Rings._fields))
        return Rows(rings, bundle["numbers"], bundle["codes"], bundle["places"])

    @staticmethod
    def join(pieces: list["Rows"]) -> "Rows":
        rings, *columns = zip(*pieces, strict=True)
        return Rows(Rings.join(rings), *map(np.concatenate, columns))


class Layout(NamedTuple):
    """How the map was cut up."""

    load_starts: Ints  # (loads + 1), row numbers
    tile_starts: Ints  # (tiles + 1), places on the curve

    @property
    def tiles(self) -> int:
        return len(self.tile_starts) - 1


def loads_of(batches: Iterable[pa.Array]) -> Iterator[Load]:
    """Group batches of WKB into loads of bounded size."""
    first, rows, size = 0, 0, 0
    held: list[pa.Array] = []
    for batch in batches:
        if rows >= LOAD_ROWS or size >= _LOAD_BYTES:
            yield Load(first, pa.chunked_array(held))
            first, rows, size, held = first + rows, 0, 0, []
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
    yield Load(first, pa.chunked_array(held))


class Sorter(NamedTuple):
    """Puts sorted loads in the store, and chooses where along the curve each tile starts."""

    frame: MetricFrame
    tile_size: int
    codes: Ints | None
    wanted: Bools | None
    spatial: bool  # False where no neighbours are needed, and tiles can be runs of rows

    def sort(self, loads: Iterable[Load], store: Store) -> Layout:
        load_starts, marks = [0], []
        running: deque[Future[Ints]] = deque()
        with thread_pool() as pool:
            for number, load in enumerate(progress(loads, "Reading")):
                if len(running) >= min(thread_count(), _LOADS_AT_ONCE):
                    marks.append(running.popleft().result())
                running.append(pool.submit(self._sort_load, load, number, store))
                load_starts.append(load.first + len(load.wkb))
            marks += [future.result() for future in running]
        return Layout(np.array(load_starts), self._tile_starts(np.sort(np.concatenate(marks))))

    @property
    def _mark_spacing(self) -> int:
        return max(1, self.tile_size // _MARKS_PER_TILE)

    def _sort_load(self, load: Load, number: int, store: Store) -> Ints:
        """Store one load in curve order, and return the places of evenly spaced rows of it."""
        rings = read_rings(load.wkb, self.frame)
        numbers = load.first + np.arange(rings.rows)
        codes = np.full(rings.rows, -1, np.int32) if self.codes is None else self.codes[numbers]
        rows = Rows(rings, numbers, codes, places_of(rings.boxes()) if self.spatial else numbers)
        order = np.argsort(rows.places)
        rows = rows.take(order if self.wanted is None else order[self.wanted[numbers[order]]])
        store.put("load", number, rows.bundle())
        vertices = np.diff(rows.rings.ring_starts[rows.rings.row_starts])
        return np.repeat(rows.places, 1 + vertices // _VERTICES_PER_POLYGON)[:: self._mark_spacing].copy()

    def _tile_starts(self, marks: Ints) -> Ints:
        tiles = -(-len(marks) // (self.tile_size // self._mark_spacing))
        starts = np.unique(marks[np.arange(tiles) * len(marks) // tiles])
        return np.append(starts, np.iinfo(np.int64).max)


def rows_of_tile(store: Store, layout: Layout, tile: int) -> Rows:
    """Collect a tile's stretch of the curve from every load."""
    pieces = []
    for number in range(len(layout.load_starts) - 1):
        load = Rows.of(store.get("load", number))
        start, stop = np.searchsorted(load.places, layout.tile_starts[tile : tile + 2])
        if start < stop:
            pieces.append(load.take(np.arange(start, stop)))
    rows = Rows.join(pieces)
    return rows.take(np.argsort(rows.places, kind="stable")) if len(pieces) > 1 else rows
