"""Getting rid of faces too thin to be real, such as those between two tracings of one line.

Erasing lines moves no vertex and needs no overlay, which faces a billionth of a metre wide would defeat.
"""

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry import MetricFrame
from toposhape.geometry.boxes import overlapping
from toposhape.linework.plane import ROUNDING, as_complex, leaders, segment_starts


def mean_width(polygons: Array) -> Floats:
    """The width of the long strip that has each polygon's area and perimeter."""
    return np.asarray(2 * shapely.area(polygons) / shapely.length(polygons))


def are_slivers(faces: Array, frame: MetricFrame, width: float) -> Bools:
    """Which faces are nowhere `width` metres wide."""
    width = max(width, ROUNDING)
    in_metres = shapely.transform(faces, frame.to_metres)
    is_thin = mean_width(in_metres) < width  # a quick test that every thin face passes
    # A little under half, so that rounding does not cost a wall that is drawn exactly `width` thick.
    is_thin[is_thin] = shapely.is_empty(shapely.buffer(in_metres[is_thin], -0.49 * width))
    return is_thin


def lines_to_erase(lines: Array, faces: Array, is_sliver: Bools, frame: MetricFrame) -> Ints:
    """The lines that part each sliver from its main neighbour, which may be the outside."""
    slivers = shapely.bounds(faces[is_sliver])
    near_lines, near_faces = (np.unique(overlapping(shapely.bounds(each), slivers)[0]) for each in (lines, faces))
    sides = np.append(near_faces, len(faces))[_sides(lines[near_lines], faces[near_faces])]
    lengths = shapely.length(shapely.transform(lines[near_lines], frame.to_metres))
    group = _merged(np.append(is_sliver, False), sides, lengths)
    return np.asarray(near_lines[(sides[0] != sides[1]) & (group[sides[0]] == group[sides[1]])])


def _sides(lines: Array, faces: Array) -> Ints:
    """The face to the left of each line and the face to its right, or ``len(faces)`` where there is none."""
    rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    openings = shapely.get_coordinates(shapely.get_point(lines[:, None], [0, 1]))
    points, node = np.unique(as_complex(np.concatenate([openings, xy])), return_inverse=True)
    (first, second), node = node[: len(openings)].reshape(-1, 2).T, node[len(openings) :]

    # Each ring has its face on the left, and a noded line has the same two faces all along.
    starts = segment_starts(ring)
    steps = node[starts] * len(points) + node[starts + 1]
    order = np.argsort(steps)
    wanted = np.array([first * len(points) + second, second * len(points) + first])
    found = order[np.searchsorted(steps, wanted, sorter=order) % len(steps)]
    return np.where(steps[found] == wanted, face_of_ring[ring[starts[found]]], len(faces))


def _merged(is_sliver: Bools, sides: Ints, lengths: Floats) -> Ints:
    """A group for each face, such that every group has exactly one face that is no sliver (Boruvka's algorithm)."""
    group: Ints = np.arange(len(is_sliver))
    sides, lengths = np.hstack([sides, sides[::-1]]), np.tile(lengths, 2)
    while True:
        is_adrift = np.bincount(group, ~is_sliver) == 0
        own, other = group[sides]
        counts = is_adrift[own] & (own != other)
        if not counts.any():
            return group
        pairs, pair = np.unique(own[counts] * len(is_adrift) + other[counts], return_inverse=True)
        own, other = np.divmod(pairs[np.argsort(-np.bincount(pair, lengths[counts]), kind="stable")], len(is_adrift))
        own, longest = np.unique(own, return_index=True)
        group = leaders(len(is_adrift), own, other[longest])[group]
