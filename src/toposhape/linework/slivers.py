"""Getting rid of faces too thin to be real, such as those between two tracings of one line.

Erasing lines moves no vertex and needs no overlay, which faces a billionth of a metre wide would defeat.
"""

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry import MetricFrame
from toposhape.linework.network import Network
from toposhape.linework.plane import ROUNDING, leaders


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


def without_slivers(network: Network, sides: Ints, is_sliver: Bools, frame: MetricFrame) -> Network:
    """Erase the segments that part each sliver from its main neighbour, which may be the outside."""
    is_sliver = np.append(is_sliver, False)
    start, stop = network.in_metres(frame)[network.ends.T]
    beside = is_sliver[sides].any(axis=0)
    left, right = _merged(is_sliver, sides[:, beside], abs(stop - start)[beside])[sides]
    return network._replace(ends=network.ends[left != right])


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
