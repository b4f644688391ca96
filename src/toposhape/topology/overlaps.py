"""Polygons that cover the same ground."""

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Ints
from toposhape.geometry.boxes import overlapping
from toposhape.geometry.rings import Rings
from toposhape.topology.faults import Faults, Kind, Limits

_SAME_GROUND = 0.95  # of the larger polygon's area; sharing more makes two polygons duplicates
_STACKED = 0.5  # of the smaller polygon's area; sharing more means that one lies on the other
_HAIR = 2.0  # metres of outline


def overlaps(rings: Rings, own: int, may_overlap: Bools, limits: Limits) -> Faults:
    """The overlaps and near duplicates that involve one of the first `own` rows and one that may overlap."""
    suspects, boxes = np.flatnonzero(may_overlap), rings.boxes()
    suspect, other = overlapping(boxes[suspects], boxes)
    wanted = (suspects[suspect] != other) & (np.minimum(suspects[suspect], other) < own)
    suspect, other = suspect[wanted], other[wanted]
    polygons, used = np.full(rings.rows, None), np.union1d(suspects, other)
    polygons[used] = rings.take(used).to_shapely()

    # An overlap wider than the tolerance reaches the core of both polygons. That is far quicker to test than to build.
    cores = shapely.buffer(polygons[suspects], -limits.reach / 2, quad_segs=2)
    shapely.prepare(cores)
    reached = shapely.intersects(cores[suspect], polygons[other])
    first, second = np.unique(np.sort([suspects[suspect[reached]], other[reached]], axis=0), axis=1)

    shared = shapely.intersection(polygons[first], polygons[second])
    same = shapely.area(shared) > _SAME_GROUND * np.maximum(*shapely.area(polygons[np.stack([first, second])]))
    pairs, places = _faulty_parts(shared[~same], limits)
    return Faults.join(
        [
            Faults.of(Kind.DUPLICATE, first[same], second[same]),
            Faults.of(Kind.OVERLAP, first[~same][pairs], second[~same][pairs], places),
        ]
    )


def _faulty_parts(regions: Array, limits: Limits) -> tuple[Ints, Array]:
    """Which regions have parts that exceed the limits, and a MultiPolygon of those parts for each."""
    parts, region = shapely.get_parts(regions, return_index=True)
    faulty = limits.exceeded_by(parts)
    kept, owner = np.unique(region[faulty], return_inverse=True)
    return kept, shapely.multipolygons(parts[faulty], indices=owner, out=np.full(len(kept), None))


def uncovered(lower: Rings, upper: Rings, earlier: Array) -> tuple[Ints, Array]:
    """The rows of `lower` that `upper` overlaps, and what is left of each, or None. A hairline overlap is not cut.

    `earlier` has each upper row's old polygon, or None. A row that was stacked with that, as a building is on its plot,
    is meant to overlap it, and is not cut by it either.
    """
    limits, both = Limits(), Rings.join([upper, lower])
    found = overlaps(both, upper.rows, np.arange(both.rows) < upper.rows, limits)
    found = found.take(found.other >= upper.rows)
    pairs = earlier[found.row], both.take(found.other).to_shapely()
    found = found.take(~(shapely.area(shapely.intersection(*pairs)) > _STACKED * np.minimum(*shapely.area(pairs))))
    found = found.take(np.argsort(found.other))
    rows, firsts = np.unique(found.other, return_index=True)
    covers = np.fromiter(map(shapely.union_all, np.split(upper.to_shapely()[found.row], firsts)[1:]), object)
    left = shapely.difference(both.take(rows).to_shapely(), covers)

    # Where the two outlines nearly coincide, the cut leaves a hair, which would pass for a feature of the shape.
    opened = left
    for distance in (-limits.reach / 2, limits.reach / 2):
        opened = shapely.buffer(opened, distance, join_style="mitre")
    kept, parts = _faulty_parts(np.where(shapely.length(left) - shapely.length(opened) > _HAIR, opened, left), limits)
    remainders = np.full(len(rows), None)
    remainders[kept] = parts
    return rows - upper.rows, remainders
