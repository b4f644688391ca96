"""The two stages in which tiles redraw a rough map. Each gives a polygon just what the whole map in memory would."""

from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.geometry import Rings
from toposhape.roughness import VOTING_RADIUS, condition, reach_for, signs_of, stacks_of
from toposhape.tiles.halo import Cover, box_cover, extent_of, grown, meeting
from toposhape.tiles.polygons import Polygons
from toposhape.tiles.store import Store


@dataclass(frozen=True)
class Conditioning:
    """Works from a store that has every tile's "polygons" and "cover" as drawn, and their "extents"."""

    store: Store
    tolerance: float | None

    def signs(self, tile: int) -> Array:
        """The signs of a tile's polygons. These are probed against whole boxes, since a plot encloses its house."""
        own, cover, reach = self._polygons(tile), Cover(**self.store.get("cover", tile)), reach_for(self.tolerance)
        pieces = [own]
        for other in self._tiles_meeting(grown(extent_of(cover.groups), reach)):
            if other != tile:
                polygons = self._polygons(other)
                pieces.append(polygons.take(box_cover(polygons.rings, reach).rows_touching(cover)))
        with_halo = Polygons.join(pieces)
        return signs_of(with_halo.rings, with_halo.columns["row"], np.arange(own.rows), reach)

    def redrawn(self, tile: int) -> Polygons:
        """A tile's polygons as they are to be measured, with their verdicts as the column "roughness"."""
        own, signs = self._polygons(tile), self._signs(tile)
        rings, found = [own.rings.take(np.zeros(0, int))], [signs[:0]]
        for other in self._tiles_meeting(self.store.get("extents", 0)["boxes"][tile]):
            rows = np.flatnonzero(np.isin(self._signs(other)["under"], signs["number"]).any(axis=1))
            rings.append(self._polygons(other).rings.take(rows))
            found.append(self._signs(other)[rows])
        upper_signs = np.concatenate(found)
        uppers, lowers = stacks_of(upper_signs, signs)
        voters = self._voters(np.concatenate([signs[signs["area"] > 0], upper_signs[uppers]]))
        redrawn, verdicts = condition(
            own.rings, signs, Rings.join(rings).take(uppers), upper_signs[uppers], lowers, voters, self.tolerance
        )
        return own._replace(rings=redrawn).assign(roughness=verdicts)

    def _voters(self, judged: Array) -> Array:
        around, voters = grown(extent_of(_points(judged)), VOTING_RADIUS), [judged[:0]]
        for signs in map(self._signs, self._tiles_meeting(around)):
            voters.append(signs[meeting(_points(signs), around)])
        return np.concatenate(voters)

    def _tiles_meeting(self, box: Floats) -> list[int]:
        tiles: list[int] = np.flatnonzero(meeting(self.store.get("extents", 0)["boxes"], box)).tolist()
        return tiles

    def _polygons(self, tile: int) -> Polygons:
        return Polygons.from_bundle(self.store.get("polygons", tile))

    def _signs(self, tile: int) -> Array:
        return self.store.get("signs", tile)["signs"]


def _points(signs: Array) -> Floats:
    """Each centre, as a box."""
    return np.column_stack([signs["centre"].real, signs["centre"].imag] * 2)
