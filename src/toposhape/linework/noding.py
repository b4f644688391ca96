"""Cutting segments wherever they meet.

GEOS does the cutting, but is given only the segments that need it, in independent batches. Its floating-point noding
can miss a crossing between lines that overlap on a slant, where rounding leaves them not quite collinear. So each
segment is first led through every node that all but lies on it, which makes overlaps exact.
"""

import numpy as np
import shapely

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.geometry.boxes import SEARCH_STACK, BoxTree, box_tree, search
from toposhape.geometry.integrals import squared
from toposhape.linework.network import Network, segments_of
from toposhape.linework.plane import as_xy, boxes_round, leaders
from toposhape.threads import in_chunks, in_parallel

_PRECISION = 1e-13  # as a share of the coordinates' size: some hundreds of times their last digit
_BATCH = 2048  # segments
_CROSSING = -1


def noded(network: Network) -> Network:
    """The network with segments that meet only at their ends."""
    points, ends = network
    if not len(ends):
        return network
    slack = _PRECISION * np.maximum(abs(points), np.median(abs(points)))
    tree = box_tree(boxes_round(*points[ends.T]))
    found = in_chunks(lambda start, stop: _meetings(network, slack, tree, start, stop), len(ends), 65_536)
    segment, other, node = np.concatenate(found).T
    if not len(segment):
        return network

    tangle = leaders(len(ends), segment, other)
    is_tangled = np.bincount(tangle)[tangle] > 1
    snapped, origin = _snapped(network, slack, other[node != _CROSSING], node[node != _CROSSING])
    pieces = np.flatnonzero(is_tangled[origin])
    batches = _batches(pieces, tangle[origin[pieces]])
    cut = in_parallel(lambda batch: _cut_by_geos(points[snapped[batch]]), batches)
    return Network.of(np.concatenate([points[ends[~is_tangled]], *cut]))


def _snapped(network: Network, slack: Floats, segment: Ints, node: Ints) -> tuple[Ints, Ints]:
    """The ends of the pieces, once each segment is led through the node that is on it, and where each came from."""
    points, ends = network
    is_at_end = abs(points[ends[segment]] - points[node, None]) <= slack[node, None]
    leader = leaders(len(points), node[is_at_end.nonzero()[0]], ends[segment][is_at_end])
    segment, node = segment[~is_at_end.any(axis=1)], node[~is_at_end.any(axis=1)]
    origin = np.repeat(np.arange(len(ends)), 1 + np.bincount(segment, minlength=len(ends)))
    return leader[network.led_through(segment, node).ends], origin


def _batches(items: Ints, group: Ints) -> list[Ints]:
    """Batches of about `_BATCH` items, which keep each group whole."""
    order = np.argsort(group, kind="stable")
    return np.split(items[order], np.unique(np.searchsorted(group[order], group[order[::_BATCH]]))[1:])


def _cut_by_geos(segments: Array) -> Array:
    lines = shapely.linestrings(as_xy(segments[segments[:, 0] != segments[:, 1]]))
    return segments_of(shapely.get_parts(shapely.union_all(lines)))


@inlined
def _is_on(point: complex, start: complex, stop: complex, reach: float) -> bool:
    along = min(max(((point - start) * (stop - start).conjugate()).real / squared(stop - start), 0.0), 1.0)
    return squared(point - start - along * (stop - start)) <= reach**2


@inlined
def _straddles(a: complex, b: complex, start: complex, stop: complex) -> bool:
    """Whether two points are on opposite sides of a line."""
    turn = (stop - start).conjugate()
    return ((a - start) * turn).imag * ((b - start) * turn).imag < 0


@kernel
def _meetings(network: Network, slack: Floats, tree: BoxTree, first: int, stop: int) -> Ints:
    """A row for each meeting but those at a shared node: two segments, and the first's node that is on the other."""
    points, ends = network
    stack, found = np.empty(SEARCH_STACK, np.int64), np.empty(len(ends), np.int64)
    meetings = [0] * 0  # so that numba knows the type
    for segment in range(first, stop):
        a, b = points[ends[segment, 0]], points[ends[segment, 1]]
        reach = max(slack[ends[segment, 0]], slack[ends[segment, 1]])
        west, east = min(a.real, b.real) - reach, max(a.real, b.real) + reach
        south, north = min(a.imag, b.imag) - reach, max(a.imag, b.imag) + reach
        for match in range(search(tree, west, south, east, north, stack, found)):
            other, shares_node = found[match], False
            c, d = points[ends[other, 0]], points[ends[other, 1]]
            for end in range(2):
                node = ends[segment, end]
                if node == ends[other, 0] or node == ends[other, 1]:
                    shares_node = True
                elif _is_on(points[node], c, d, slack[node]):
                    meetings.extend([segment, other, node])
            if segment < other and not shares_node and _straddles(a, b, c, d) and _straddles(c, d, a, b):
                meetings.extend([segment, other, _CROSSING])
    return np.array(meetings, np.int64).reshape(-1, 3)
