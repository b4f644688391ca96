"""Small helpers for groups, and for points of the plane, which this package writes as complex numbers."""

import numpy as np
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


def least_of_each(group: Ints, value: Array) -> Ints:
    """The item of least value in each group that has any.

    >>> least_of_each(np.array([5, 2, 5]), np.array([1.0, 3.0, 0.0]))
    array([1, 2])
    """
    order = np.lexsort([value, group])
    return order[np.diff(group[order], prepend=-1) > 0]
