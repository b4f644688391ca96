"""Small helpers for groups, and for points of the plane, which this package writes as complex numbers."""

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.geometry.boxes import hilbert_keys
from toposhape.threads import in_chunks

ROUNDING = 1e-6  # metres; points nearer than this differ only by arithmetic


def as_complex(xy: Floats) -> Array:
    return np.ascontiguousarray(xy, np.float64).view(np.complex128).ravel()


def as_xy(points: Array) -> Floats:
    return np.ascontiguousarray(points).view(np.float64).reshape(-1, 2)


def curve_keys(points: Array) -> Ints:
    """Each point's place along a Hilbert curve, whatever the unit."""
    extent = max(np.ptp(points.real), np.ptp(points.imag)) if len(points) else 0
    xy = as_xy(points * (2**22 / (extent or 1)))
    return np.concatenate(in_chunks(lambda start, stop: hilbert_keys(np.tile(xy[start:stop], 2)), len(xy), 65_536))


@inlined
def cross(a: complex, b: complex) -> float:
    """Positive if `b` points to the left of `a`."""
    return a.real * b.imag - a.imag * b.real


@inlined
def norm(a: complex) -> float:
    """The square of a vector's length."""
    return a.real * a.real + a.imag * a.imag


def leaders(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` items the lowest in its group, when each of `first` belongs with its partner in `second`.

    >>> leaders(4, np.array([3, 2]), np.array([2, 0]))
    array([0, 1, 0, 0])
    """
    return _union_find(np.arange(count), np.array(first, np.int64), np.array(second, np.int64))


@kernel
def _union_find(parent: Ints, first: Ints, second: Ints) -> Ints:
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        while parent[a] != a or parent[b] != b:
            parent[a], parent[b] = parent[parent[a]], parent[parent[b]]
            a, b = parent[a], parent[b]
        parent[max(a, b)] = min(a, b)
    for item in range(len(parent)):
        parent[item] = parent[parent[item]]
    return parent


def least_of_each(group: Ints, value: Array) -> Ints:
    """The item of least value in each group that has any.

    >>> least_of_each(np.array([5, 2, 5]), np.array([1.0, 3.0, 0.0]))
    array([1, 2])
    """
    order = np.lexsort([value, group])
    return order[np.diff(group[order], prepend=-1) > 0]
