"""Flattening overlapping shapes into a planar partition, as paint covers paint."""

from collections.abc import Sequence

import numpy as np
import shapely

from toposhape.arrays import Array, Ints

GRID = 0.001  # metres; rounding to a grid makes neighbours share their vertices exactly
SCRAP_WIDTH = 0.2  # metres of area per metre of outline, doubled: the width of a long strip


def flatten(shapes: Sequence[shapely.Geometry] | Array) -> tuple[Array, Ints]:
    """The visible polygons when each shape covers those before it, and the shape that each comes from.

    Scraps too thin to survey join the neighbour with which they share most boundary.

    >>> polygons, origin = flatten([shapely.box(0, 0, 9, 3), shapely.box(3, 0, 5, 3)])
    >>> sorted(zip(origin.tolist(), shapely.area(polygons).tolist()))
    [(0, 9.0), (0, 12.0), (1, 6.0)]
    """
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    outlines = shapely.union_all(shapely.multilinestrings(shapely.get_rings(parts)), grid_size=GRID)
    faces = shapely.set_precision(shapely.get_parts(shapely.polygonize([outlines])), 0)
    part, face = shapely.STRtree(shapely.point_on_surface(faces)).query(parts, predicate="contains")
    origin = np.full(len(faces), -1)
    np.maximum.at(origin, face, shape_of_part[part])

    polygons, origin = _dissolve(faces, origin)
    polygons, origin = _dissolve(polygons, _adopt_scraps(polygons, origin))
    return polygons[origin >= 0], origin[origin >= 0]


def _dissolve(faces: Array, origin: Ints) -> tuple[Array, Ints]:
    """Join touching faces of the same origin."""
    order = np.argsort(origin, kind="stable")
    origins, starts = np.unique(origin[order], return_index=True)
    groups = np.split(faces[order], starts[1:])
    joined = [group[0] if len(group) == 1 else shapely.union_all(group) for group in groups]
    polygons, index = shapely.get_parts(joined, return_index=True)
    return polygons, origins[index]


def _adopt_scraps(polygons: Array, origin: Ints) -> Ints:
    """The origins, with each scrap's replaced by that of its main neighbour."""
    is_scrap = 2 * shapely.area(polygons) < SCRAP_WIDTH * shapely.length(polygons)
    scraps, sound = np.flatnonzero(is_scrap), np.flatnonzero(~is_scrap)
    i, j = shapely.STRtree(polygons[sound]).query(polygons[scraps], predicate="intersects")
    shared = shapely.length(shapely.intersection(polygons[scraps[i]], polygons[sound[j]]))
    longest_last = np.argsort(shared, kind="stable")
    adopted = origin.copy()
    adopted[scraps[i[longest_last]]] = origin[sound[j[longest_last]]]
    return adopted
