"""What is done to one tile at each stage of a run. Tasks share nothing but the store, so they can run anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from toposhape.arrays import Array, Ints
from toposhape.roughness import may_be_rough
from toposhape.tiles.conditioning import Conditioning
from toposhape.tiles.halo import Cover, box_cover, cover_of, extent_of, grown, meeting
from toposhape.tiles.loads import Layout, polygons_of_tile
from toposhape.tiles.polygons import Bundle, Polygons, joined
from toposhape.tiles.program import Program
from toposhape.tiles.store import Store

_COLLECT, _PROBE, _REDRAW, _HALO, _START = range(-5, 0)  # the stages before round 0
_PRODUCTS = {_COLLECT: "cover", _PROBE: "signs", _REDRAW: "redrawn-cover", _HALO: "halo"}
_SPENT = {  # and after a round, the state that it read
    _COLLECT: ["load"],
    _PROBE: [],
    _REDRAW: ["signs"],
    _HALO: ["cover", "redrawn-cover"],
    _START: ["load", "polygons", "redrawn-polygons", "halo-polygons"],
}
_TITLES = {_PROBE: "Judging roughness", _REDRAW: "Redrawing"}
_PASSED_ON = ("row", "fingerprint", "roughness")  # columns that go from a tile straight into its results


@dataclass(frozen=True)
class Stages:
    """A program laid out over tiles. A stage may begin once the one before has finished on every tile."""

    program: Program
    store: Store
    layout: Layout
    tolerance: float | None = 0.0

    @property
    def order(self) -> list[int]:
        """The stages: collect each tile's rows, probe and redraw a rough map, copy halos, start, and each round."""
        stages = range(_COLLECT if is_spatial(self.program, self.tolerance) else _START, self.program.rounds)
        return [stage for stage in stages if stage != _HALO or self.program.rounds]

    def title(self, stage: int) -> str:
        """What a progress bar calls a stage."""
        usual = [each for each in self.order if each not in _TITLES]
        return _TITLES.get(stage) or f"Tiles, stage {usual.index(stage) + 1} of {len(usual)}"

    def unfinished(self, stage: int) -> list[int]:
        """The tiles on which a stage has still to run."""
        if self.store.has("closed", stage) or (stage in _TITLES and not self.store.has("rough", 0)):
            return []
        return [tile for tile in range(self.layout.tiles) if not self.store.has(self._product(stage), tile)]

    def run(self, stage: int, tile: int) -> None:
        """Do a stage on one tile. Doing it twice does no harm."""
        if stage == _COLLECT:
            product = self._collect(tile)
        elif stage == _PROBE:
            product = {"signs": Conditioning(self.store, self.tolerance).signs(tile)}
        elif stage == _REDRAW:
            product = self._redraw(tile)
        elif not self.program.rounds:  # no halo to wait for
            own = self._polygons(tile) if _COLLECT in self.order else polygons_of_tile(self.store, self.layout, tile)
            product = self._finish(_identity(own), *self.program.start(_to_measure(own), own.rows))
        elif stage == _HALO:
            product = self._copy_halo(tile)
        elif stage == _START:
            product = self._start(tile)
        else:
            product = self._step(stage, tile)
        self.store.put(self._product(stage), tile, product)

    def close(self, stage: int) -> None:
        """Record that a stage has finished on every tile, and free what no later stage needs."""
        if stage in (_COLLECT, _REDRAW) and not self.store.has("closed", stage):
            extents = [extent_of(self._cover(tile).groups) for tile in range(self.layout.tiles)]
            self.store.put("extents" if stage == _COLLECT else "redrawn-extents", 0, {"boxes": np.array(extents)})
        self.store.put("closed", stage, {})
        for kind in _SPENT.get(stage, [self._product(stage - 1)]):
            self.store.drop(kind)

    def results(self) -> Iterator[Bundle]:
        """The program's outputs, a load at a time, in the map's row order. Rows that were left out get NaN or 0."""
        for first, last in pairwise(self.layout.load_starts):
            piece: dict[str, Array] = {}
            for tile in range(self.layout.tiles):
                result = dict(self.store.get("result", tile))
                rows = result.pop("row")
                start, stop = np.searchsorted(rows, [first, last])
                if stop - start == last - first:  # one tile has the whole load
                    piece = {name: array[start:stop] for name, array in result.items()}
                    break
                piece = piece or {name: _blank(last - first, array) for name, array in result.items()}
                for name, array in result.items():
                    piece[name][rows[start:stop] - first] = array[start:stop]
            yield piece

    def listings(self) -> Bundle:
        """The program's listings, from every tile, in memory."""
        if not self.store.has("listings", 0):
            return {}
        pieces = [self.store.get("listings", tile) for tile in range(self.layout.tiles)]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def _product(self, stage: int) -> str:
        """The kind of bundle that a stage writes last."""
        if stage in _PRODUCTS:
            return _PRODUCTS[stage]
        return "result" if stage == self.program.rounds - 1 else f"state-{stage + 1}"

    def _collect(self, tile: int) -> Bundle:
        own = polygons_of_tile(self.store, self.layout, tile)
        self.store.put("polygons", tile, own.to_bundle())
        if self.tolerance or (self.tolerance is None and may_be_rough(own.rings)):
            self.store.put("rough", 0, {})  # so every tile is judged, since this one's roughness may reach into others
        return cover_of(own.rings)._asdict()

    def _redraw(self, tile: int) -> Bundle:
        own = Conditioning(self.store, self.tolerance).redrawn(tile)
        self.store.put("redrawn-polygons", tile, own.to_bundle())
        return cover_of(own.rings, own.slack.max(initial=0))._asdict()

    def _latest(self, kind: str, number: int) -> Bundle:
        """As redrawn, if it has been."""
        return self.store.get(f"redrawn-{kind}" if self.store.has(f"redrawn-{kind}", number) else kind, number)

    def _polygons(self, tile: int) -> Polygons:
        return Polygons.from_bundle(self._latest("polygons", tile))

    def _cover(self, tile: int) -> Cover:
        return Cover(**self._latest("cover", tile))

    def _copy_halo(self, tile: int) -> Bundle:
        """After this a tile needs no polygon of another, so each can let go of its own as soon as it has started."""
        halo = self._halo(tile)
        pieces = [self._polygons(tile).between(0, 0), *(self._polygons(other).take(halo[other]) for other in halo)]
        self.store.put("halo-polygons", tile, Polygons.join(pieces).to_bundle())
        return {str(other): halo[other] for other in halo}

    def _start(self, tile: int) -> Bundle:
        own, halo = self._polygons(tile), Polygons.from_bundle(self.store.get("halo-polygons", tile))
        fixed, state = self.program.start(_to_measure(Polygons.join([own, halo])), own.rows)
        self.store.put("fixed", tile, fixed)
        self.store.put("identity", tile, _identity(own))
        for kind in ("polygons", "redrawn-polygons"):
            self.store.release(kind, tile)
        return {"state": state}

    def _halo(self, tile: int) -> dict[int, Ints]:
        """The halo, as rows of each tile that has some of it."""
        extents, own = self._latest("extents", 0)["boxes"], self._cover(tile)
        reach = self.program.box_reach
        near = meeting(extents, grown(extents[tile], reach or 0))
        covers = {
            other: self._cover(other) if reach is None else box_cover(self._polygons(other).rings, reach)
            for other in np.flatnonzero(near).tolist()
            if other != tile
        }
        halo = {other: cover.rows_touching(own) for other, cover in covers.items()}
        return {other: rows for other, rows in halo.items() if len(rows)}

    def _step(self, stage: int, tile: int) -> Bundle:
        before, fixed = self._product(stage - 1), self.store.get("fixed", tile)
        halo = self.store.get("halo", tile)
        pieces: list[Bundle] = [{"state": self.store.get(before, int(other))["state"][halo[other]]} for other in halo]
        state = self.program.step(stage, fixed, joined([self.store.get(before, tile), *pieces])["state"])
        if stage < self.program.rounds - 1:
            return {"state": state}
        if listings := self.program.listings(fixed, state):
            self.store.put("listings", tile, listings)
        return self._finish(self.store.get("identity", tile), fixed, state)

    def _finish(self, identity: Bundle, fixed: Bundle, state: Array) -> Bundle:
        order = np.argsort(identity["row"]) if _COLLECT in self.order else slice(None)
        return {name: array[order] for name, array in {**self.program.finish(fixed, state), **identity}.items()}


def is_spatial(program: Program, tolerance: float | None) -> bool:
    """Whether a tile needs to see the polygons round its own."""
    return program.rounds > 0 or tolerance != 0


def _to_measure(polygons: Polygons) -> Polygons:
    """Rows marked "roughness_only" are there just to help judge roughness, so the program is spared them."""
    if "roughness_only" not in polygons.columns:
        return polygons
    return polygons._replace(rings=polygons.rings.without(polygons.columns["roughness_only"]))


def _identity(own: Polygons) -> Bundle:
    return {"note": own.rings.note} | {name: own.columns[name] for name in _PASSED_ON if name in own.columns}


def _blank(rows: int, like: Array) -> Array:
    return np.full((rows, *like.shape[1:]), np.nan if like.dtype.kind == "f" else 0, like.dtype)
