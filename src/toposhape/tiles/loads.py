"""Sorting a map into tiles in one pass, whatever its row order: an external sort along the Hilbert curve."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Bools, Ints
from toposhape.feedback import progress
from toposhape.geometry.boxes import hilbert_keys
from toposhape.threads import thread_count, thread_pool
from toposhape.tiles.polygons import Polygons
from toposhape.tiles.store import Store

_LOADS_AT_ONCE = 4  # at most, to bound memory on a machine with many cores
_VERTICES_PER_POLYGON = 100  # a larger polygon counts as several, so that tiles of detailed maps are no heavier
_MARKS_PER_TILE = 256


class Load(NamedTuple):
    """Consecutive rows of the map, which a worker thread will read."""

    first: int
    rows: int
    read: Callable[[], Polygons]
    nbytes: int = 0  # of their geometry


class Layout(NamedTuple):
    """How the map was cut up."""

    load_starts: Ints  # (loads + 1), row numbers
    tile_starts: Ints  # (tiles + 1), keys

    @property
    def tiles(self) -> int:
        return len(self.tile_starts) - 1


class Sorter(NamedTuple):
    """Puts sorted loads in the store, and chooses where each tile starts.

    Each polygon gains two columns: its "row" in the map, and the "key" that it is sorted by.
    """

    tile_size: int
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
                load_starts.append(load.first + load.rows)
            marks += [future.result() for future in running]
        return Layout(np.array(load_starts), self._tile_starts(np.sort(np.concatenate(marks))))

    @property
    def _mark_spacing(self) -> int:
        return max(1, self.tile_size // _MARKS_PER_TILE)

    def _sort_load(self, load: Load, number: int, store: Store) -> Ints:
        """Store one load in order, and return the keys of evenly spaced rows of it."""
        polygons, rows = load.read(), load.first + np.arange(load.rows)
        keys = hilbert_keys(polygons.rings.boxes()) if self.spatial else rows
        polygons = polygons.assign(row=rows, key=keys)
        if self.spatial or self.wanted is not None:
            order = np.argsort(keys)
            polygons = polygons.take(order if self.wanted is None else order[self.wanted[rows[order]]])
        store.put("load", number, polygons.to_bundle())
        vertices = np.diff(polygons.rings.ring_starts[polygons.rings.row_starts])
        return np.repeat(polygons.columns["key"], 1 + vertices // _VERTICES_PER_POLYGON)[:: self._mark_spacing].copy()

    def _tile_starts(self, marks: Ints) -> Ints:
        tiles = -(-len(marks) // (self.tile_size // self._mark_spacing))
        starts = np.unique(marks[np.arange(tiles) * len(marks) // tiles])
        return np.append(starts, np.iinfo(np.int64).max)


def polygons_of_tile(store: Store, layout: Layout, tile: int) -> Polygons:
    """Collect a tile's range of keys from every load."""
    pieces = []
    for number in range(len(layout.load_starts) - 1):
        load = Polygons.from_bundle(store.get("load", number))
        start, stop = np.searchsorted(load.columns["key"], layout.tile_starts[tile : tile + 2])
        if start < stop:
            pieces.append(load.between(start, stop))
    polygons = Polygons.join(pieces)
    return polygons.take(np.argsort(polygons.columns["key"], kind="stable")) if len(pieces) > 1 else polygons
