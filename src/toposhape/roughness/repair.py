"""Redrawing polygons as their verdicts say: cut, straighten, grow. A step that would ruin a polygon leaves it be."""

import numpy as np
import shapely

from toposhape.arrays import Array, Floats, Ints
from toposhape.geometry import Rings, made_valid, rings_of
from toposhape.geometry.sizes import areas_and_perimeters
from toposhape.roughness.straightening import straightened
from toposhape.threads import in_chunks

_SLIVER = 0.1  # metres: half the width of the strips that are left where a wall just misses its plot's edge
_MOST_SHRINKAGE = 0.5
_ROWS_AT_ONCE = 512


def repair(rings: Rings, verdicts: Array, uppers: Rings, lowers: Ints) -> Rings:
    """The rings redrawn, with each of `uppers` cut out of the row that `lowers`, which is sorted, gives for it."""

    def repair_chunk(start: int, stop: int) -> Rings:
        chunk, noise, gaps = (
            rings.between(start, stop),
            verdicts["noise"][start:stop],
            verdicts["gap"][start:stop],
        )
        cuts = np.arange(*np.searchsorted(lowers, [start, stop]))
        chunk = _cut(chunk, uppers.take(cuts), lowers[cuts] - start, noise, gaps)
        return _grown(_straight(chunk, noise), gaps)

    return Rings.join(in_chunks(repair_chunk, rings.rows, _ROWS_AT_ONCE))


def _cut(rings: Rings, uppers: Rings, lowers: Ints, noise: Floats, gaps: Floats) -> Rings:
    if not len(lowers):
        return rings
    rows, owners = np.unique(lowers, return_inverse=True)
    holes = shapely.union_all(shapely.geometrycollections(uppers.to_shapely(), indices=owners)[:, None], axis=1)
    parted = gaps[rows] > 0  # both sides of the cut will grow
    holes[parted] = _offset(holes[parted], gaps[rows][parted])
    left, sliver = shapely.difference(rings.take(rows).to_shapely(), holes), _SLIVER + noise[rows]
    return _redrawn(rings, rows, rings_of(_offset(_offset(left, -sliver), sliver)), 0)


def _straight(rings: Rings, noise: Floats) -> Rings:
    if not len(rows := np.flatnonzero(noise > 0)):
        return rings
    return _redrawn(rings, rows, made_valid(straightened(rings.take(rows), noise[rows])), _MOST_SHRINKAGE)


def _grown(rings: Rings, gaps: Floats) -> Rings:
    if not len(rows := np.flatnonzero(gaps > 0)):
        return rings
    return _redrawn(rings, rows, rings_of(_offset(rings.take(rows).to_shapely(), gaps[rows] / 2)), 0)


def _offset(polygons: Array, distances: Floats) -> Array:
    moved: Array = shapely.buffer(polygons, distances, join_style="mitre")
    invalid = ~shapely.is_valid(moved)  # mitres can cross, and overlays then fail
    moved[invalid] = shapely.make_valid(moved[invalid], method="structure", keep_collapsed=False)
    return moved


def _redrawn(rings: Rings, rows: Ints, new: Rings, least_share: float) -> Rings:
    """The rings with some rows replaced, save those that would keep no more than that share of their area."""
    new = new._replace(scale=rings.scale[rows], note=rings.note[rows])
    sound = np.flatnonzero(areas_and_perimeters(new)[0] > least_share * areas_and_perimeters(rings)[0][rows])
    return rings.replaced(rows[sound], new.take(sound))
