"""Small helpers for points of the plane, which this package writes as complex numbers."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from toposhape.arrays import Array, Floats, Ints

ROUNDING = 1e-6  # metres; points nearer than this differ only by arithmetic


def as_complex(xy: Floats) -> Array:
    return np.ascontiguousarray(xy, np.float64).view(np.complex128).ravel()


def as_xy(points: Array) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def boxes_round(start: Array, stop: Array) -> Floats:
    """The (west, south, east, north) of each pair of points."""
    return np.hstack([np.minimum(as_xy(start), as_xy(stop)), np.maximum(as_xy(start), as_xy(stop))])


def segment_starts(line: Ints) -> Ints:
    """The vertices at which a segment starts, given each vertex's line. It ends at the next vertex.

    >>> segment_starts(np.array([0, 0, 0, 1, 1]))
    array([0, 1, 3])
    """
    return np.flatnonzero(line[:-1] == line[1:])


def lines_through(points: Array, line: Ints) -> Array:
    """Shapely lines from their vertices, leaving out any line of a single vertex."""
    has_length = np.bincount(line)[line] > 1
    numbers = np.cumsum(np.diff(line[has_length], prepend=-1) > 0) - 1
    return np.asarray(shapely.linestrings(as_xy(points[has_length]), indices=numbers))


def leaders(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` items the lowest in its group, when each of `first` belongs with its partner in `second`.

    >>> leaders(4, np.array([3, 2]), np.array([2, 0]))
    array([0, 1, 0, 0])
    """
    joins = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    groups, group = connected_components(joins, directed=False)
    lowest = np.full(groups, count)
    np.minimum.at(lowest, group, np.arange(count))
    return np.asarray(lowest[group])
