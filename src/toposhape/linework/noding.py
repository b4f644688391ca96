"""Cutting segments wherever they meet.

A crossing is rounded, which bends both segments a little, so the pieces are checked in turn until none meets another.
A segment is led through any node that all but lies on it, which makes overlaps exact.
"""

import numpy as np

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.linework.meetings import crossing_points, meetings
from toposhape.linework.network import Network, distinct_points

_PRECISION = 1e-13  # as a share of the coordinates' size: some hundreds of times their last digit
_MOST_ROUNDS = 100  # a map takes two or three


def noded(network: Network, changed: Bools | None = None) -> Network:
    """The network with segments that meet only at their ends. If it was so before, name the nodes that `changed`."""
    if not len(network.ends) or (changed is not None and not changed.any()):
        return network
    usual_size = np.median(abs(network.points[:: 1 + len(network.points) // 1000]))
    for _ in range(_MOST_ROUNDS):
        points, ends = network
        reach = _PRECISION * np.maximum(abs(points), usual_size)
        crossings, touches = meetings(network, reach, changed)
        if not len(crossings) + len(touches):
            return network
        new_points, crossing_node = distinct_points(crossing_points(network, crossings))
        node, segment = touches.T
        # Twice the reach, or two close nodes could each lie on the other's segment, and be swapped for ever.
        is_at_end = abs(points[ends[segment]] - points[node, None]) <= 2 * reach[node, None]
        twins = node[is_at_end.nonzero()[0]], ends[segment][is_at_end]
        is_between = ~is_at_end.any(axis=1)
        cut = np.concatenate([segment[is_between], crossings.ravel()])
        cut_at = np.concatenate([node[is_between], np.repeat(len(points) + crossing_node, 2)])
        network = Network(np.concatenate([points, new_points]), ends).led_through(cut, cut_at).merged(*twins)
        changed = np.zeros(len(network.points), bool)
        changed[np.concatenate([cut_at, *twins])] = True
    raise InputError("Some lines lie too nearly on top of each other to be cut apart. Try a larger `gap=`.")
