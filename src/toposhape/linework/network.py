"""Noded lines as arrays of nodes.

Topology is worked out in the drawing's own coordinates, so that its vertices come back bit for bit. Only distances are
taken in metres.
"""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Array, Ints
from toposhape.geometry import MetricFrame
from toposhape.linework.noding import noded
from toposhape.linework.plane import ROUNDING, as_complex, as_xy, leaders, segment_starts


class Network(NamedTuple):
    """Lines that meet only at nodes."""

    points: Array  # of each node, in the drawing's own coordinates
    metres: Array  # the same on the metric plane
    node: Ints  # of each vertex, line after line
    line: Ints  # of each vertex


def network_of(lines: Array, frame: MetricFrame) -> Network:
    """Node the lines, and collapse the segments of no real length that arise where three cross at one point."""
    xy, line = shapely.get_coordinates(noded(lines), return_index=True)
    points, vertex_point = np.unique(as_complex(xy), return_inverse=True)
    metres = as_complex(frame.to_metres(as_xy(points)))

    starts = segment_starts(line)
    specks = starts[abs(metres[vertex_point[starts]] - metres[vertex_point[starts + 1]]) < ROUNDING]
    node = leaders(len(points), vertex_point[specks], vertex_point[specks + 1])[vertex_point]
    repeats = starts[node[starts] == node[starts + 1]]
    return Network(points, metres, np.delete(node, repeats), np.delete(line, repeats))
