"""Flattening overlapping shapes into a planar partition, as paint covers paint."""

from collections.abc import Sequence

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Ints
from toposhape.linework.slivers import mean_width


def flatten(shapes: Sequence[shapely.Geometry] | Array, grid: float = 0.001) -> tuple[Array, Ints]:
    """The visible polygons when each shape covers those before it, and the shape that each comes from.

    Coordinates are rounded to the grid, so that neighbours share their vertices exactly. Scraps too thin to survey
    join a neighbour.

    >>> polygons, origin = flatten([shapely.box(0, 0, 9, 3), shapely.box(3, 0, 5, 3)])
    >>> sorted(zip(origin.tolist(), shapely.area(polygons).tolist()))
    [(0, 9.0), (0, 12.0), (1, 6.0)]
    """
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    outlines = shapely.union_all(shapely.multilinestrings(shapely.get_rings(parts)), grid_size=grid)
    faces = shapely.set_precision(shapely.get_parts(shapely.polygonize([outlines])), 0)
    part, face = shapely.STRtree(shapely.point_on_surface(faces)).query(parts, predicate="contains")
    origin = np.full(len(faces), -1)
    np.maximum.at(origin, face, shape_of_part[part])

    polygons, origin = dissolve(faces, origin)
    polygons, origin = absorb(polygons, origin, mean_width(polygons) < 0.2)
    return polygons[origin >= 0], origin[origin >= 0]


def dissolve(polygons: Array, origin: Ints) -> tuple[Array, Ints]:
    """Join touching polygons of the same origin."""
    order = np.argsort(origin, kind="stable")
    origins, starts = np.unique(origin[order], return_index=True)
    groups = np.split(polygons[order], starts[1:])
    joined = [group[0] if len(group) == 1 else shapely.union_all(group) for group in groups]
    parts, index = shapely.get_parts(joined, return_index=True)
    return parts, origins[index]


def absorb(polygons: Array, origin: Ints, is_scrap: Bools, may_grow: Bools | bool = True) -> tuple[Array, Ints]:
    """Join each scrap to the neighbour with which it shares most boundary, among those that may grow."""
    scraps, hosts = np.flatnonzero(is_scrap), np.flatnonzero(~is_scrap & may_grow)
    i, j = shapely.STRtree(polygons[hosts]).query(polygons[scraps], predicate="intersects")
    shared = shapely.length(shapely.intersection(polygons[scraps[i]], polygons[hosts[j]]))
    longest_last = np.argsort(shared, kind="stable")
    adopted = origin.copy()
    adopted[scraps[i[longest_last]]] = origin[hosts[j[longest_last]]]
    return dissolve(polygons, adopted)
