"""What is done to one tile at each stage of a run. Tasks share nothing but the store, so they can run anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Array, Ints
from toposhape.models.base import Program
from toposhape.tiles.halo import Cover, cover_of, extent_of, meeting
from toposhape.tiles.loads import Layout, Rows, rows_of_tile
from toposhape.tiles.store import Bundle, Store, joined

_COLLECT, _START = -2, -1  # the stages before round 0
_SPENT = {_COLLECT: ["load"], _START: ["load", "rows", "cover"]}  # after a round, it is the state that the round read


@dataclass(frozen=True)
class Stages:
    """A program laid out over tiles. A stage may begin once the one before has finished on every tile."""

    program: Program
    store: Store
    layout: Layout

    @property
    def order(self) -> range:
        """The stages: collect each tile's rows, start the program, and then one for each round."""
        return range(_COLLECT if self.program.rounds else _START, self.program.rounds)

    def unfinished(self, stage: int) -> list[int]:
        """The tiles on which a stage has still to run."""
        if self.store.has("closed", stage):
            return []
        return [tile for tile in range(self.layout.tiles) if not self.store.has(self._product(stage), tile)]

    def run(self, stage: int, tile: int) -> None:
        """Do a stage on one tile. Doing it twice does no harm."""
        if not self.program.rounds:  # no halo to wait for
            rows = rows_of_tile(self.store, self.layout, tile)
            product = self._finish(_identity(rows), *self.program.start(rows.rings, rows.codes, rows.rings.rows))
        elif stage == _COLLECT:
            product = self._collect(tile)
        elif stage == _START:
            product = self._start(tile)
        else:
            product = self._step(stage, tile)
        self.store.put(self._product(stage), tile, product)

    def close(self, stage: int) -> None:
        """Record that a stage has finished on every tile, and free what no later stage needs."""
        if stage == _COLLECT and not self.store.has("closed", stage):
            extents = [extent_of(self._cover(tile).groups) for tile in range(self.layout.tiles)]
            self.store.put("extents", 0, {"boxes": np.array(extents)})
        self.store.put("closed", stage, {})
        for kind in _SPENT.get(stage, [self._product(stage - 1)]):
            self.store.drop(kind)

    def results(self) -> Iterator[Bundle]:
        """The program's outputs, a load at a time, in the map's row order. Rows that were left out get NaN or 0."""
        like = {name: array[:0] for name, array in self.store.get("result", 0).items() if name != "numbers"}
        for first, last in zip(self.layout.load_starts[:-1], self.layout.load_starts[1:], strict=True):
            piece = {name: _blank(last - first, array) for name, array in like.items()}
            for tile in range(self.layout.tiles):
                result = self.store.get("result", tile)
                start, stop = np.searchsorted(result["numbers"], [first, last])
                for name, array in piece.items():
                    array[result["numbers"][start:stop] - first] = result[name][start:stop]
            yield piece

    def _product(self, stage: int) -> str:
        """The kind of bundle that a stage writes last."""
        if stage == _COLLECT:
            return "cover"
        return "result" if stage == self.program.rounds - 1 else f"state-{stage + 1}"

    def _collect(self, tile: int) -> Bundle:
        rows = rows_of_tile(self.store, self.layout, tile)
        self.store.put("rows", tile, rows.bundle())
        return cover_of(rows.rings)._asdict()

    def _cover(self, tile: int) -> Cover:
        return Cover(**self.store.get("cover", tile))

    def _start(self, tile: int) -> Bundle:
        own, halo = Rows.of(self.store.get("rows", tile)), self._halo(tile)
        rows = Rows.join([own, *(Rows.of(self.store.get("rows", other)).take(halo[other]) for other in halo)])
        fixed, state = self.program.start(rows.rings, rows.codes, own.rings.rows)
        self.store.put("fixed", tile, fixed)
        self.store.put("identity", tile, _identity(own))
        self.store.put("halo", tile, {str(other): halo[other] for other in halo})
        return {"state": state}

    def _halo(self, tile: int) -> dict[int, Ints]:
        """The halo, as rows of each tile that has some of it."""
        extents, own = self.store.get("extents", 0)["boxes"], self._cover(tile)
        others = [other for other in np.flatnonzero(meeting(extents, extents[tile])).tolist() if other != tile]
        halo = {other: self._cover(other).rows_touching(own) for other in others}
        return {other: rows for other, rows in halo.items() if len(rows)}

    def _step(self, stage: int, tile: int) -> Bundle:
        before, fixed = self._product(stage - 1), dict(self.store.get("fixed", tile))
        halo = self.store.get("halo", tile)
        pieces: list[Bundle] = [{"state": self.store.get(before, int(other))["state"][halo[other]]} for other in halo]
        state = self.program.step(stage, fixed, joined([self.store.get(before, tile), *pieces])["state"])
        if stage < self.program.rounds - 1:
            return {"state": state}
        return self._finish(self.store.get("identity", tile), fixed, state)

    def _finish(self, identity: Bundle, fixed: dict[str, Array], state: Array) -> Bundle:
        order = np.argsort(identity["numbers"])
        return {name: array[order] for name, array in {**self.program.finish(fixed, state), **identity}.items()}


def _identity(rows: Rows) -> Bundle:
    return {"numbers": rows.numbers, "note": rows.rings.note}


def _blank(rows: int, like: Array) -> Array:
    return np.full((rows, *like.shape[1:]), np.nan if like.dtype.kind == "f" else 0, like.dtype)
