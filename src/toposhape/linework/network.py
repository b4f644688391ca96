"""Lines cut wherever they meet, as arrays of nodes.

Topology is worked out in the drawing's own coordinates, so that its vertices come back bit for bit. Only distances are
taken in metres.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from toposhape.arrays import Array, Floats, Ints
from toposhape.geometry import MetricFrame

ROUNDING = 1e-6  # metres; points nearer than this differ only by arithmetic


class Network(NamedTuple):
    """Lines that meet only at nodes. A point of the plane is written as a complex number."""

    points: Array  # of each node, in the drawing's own coordinates
    metres: Array  # the same on the metric plane
    node: Ints  # of each vertex, line after line
    line: Ints  # of each vertex

    def segments(self) -> Ints:
        """The vertices at which a segment starts. It ends at the next."""
        return np.flatnonzero(self.line[:-1] == self.line[1:])

    def to_lines(self) -> Array:
        has_length = np.bincount(self.line)[self.line] > 1
        line = np.unique(self.line[has_length], return_inverse=True)[1]
        return np.asarray(shapely.linestrings(as_xy(self.points[self.node[has_length]]), indices=line))


def as_complex(xy: Floats) -> Array:
    return np.ascontiguousarray(xy, np.float64).view(np.complex128).ravel()


def as_xy(points: Array) -> Floats:
    return np.column_stack([points.real, points.imag])


def groups_of(count: int, first: Ints, second: Ints) -> Ints:
    """A group number for each of `count` items, when each of `first` belongs with its partner in `second`."""
    joins = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(joins, directed=False)[1])


def noded(lines: Array) -> Array:
    """The lines cut at every crossing, with one copy of whatever was drawn twice."""
    return np.asarray(shapely.get_parts(shapely.union_all(lines)))


def network_of(lines: Array, frame: MetricFrame) -> Network:
    """Node the lines."""
    xy, line = shapely.get_coordinates(noded(lines), return_index=True)
    points, node = np.unique(as_complex(xy), return_inverse=True)
    network = Network(points, as_complex(frame.to_metres(as_xy(points))), node, line)
    return _without_specks(network, drawn=as_complex(shapely.get_coordinates(lines)))


def _without_specks(network: Network, drawn: Array) -> Network:
    """Collapse the segments of no real length that arise where a line passes through another's vertex."""
    starts = network.segments()
    first, second = network.node[starts], network.node[starts + 1]
    is_speck = abs(network.metres[first] - network.metres[second]) < ROUNDING
    if not is_speck.any():
        return network
    group = groups_of(len(network.points), first[is_speck], second[is_speck])
    leader = np.empty(group.max() + 1, np.int64)
    leader[group] = np.arange(len(group))
    members = np.union1d(first[is_speck], second[is_speck])
    surveyed = members[np.isin(network.points[members], drawn)]
    leader[group[surveyed]] = surveyed
    keep = np.ones(len(network.node), bool)
    keep[starts[is_speck] + 1] = False
    return network._replace(node=leader[group[network.node[keep]]], line=network.line[keep])
