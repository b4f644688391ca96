"""Line-work as nodes and the segments between them.

Topology is worked out in the drawing's own coordinates, so that its vertices come back bit for bit. Only distances are
taken in metres.
"""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Array, Ints
from toposhape.geometry import MetricFrame
from toposhape.linework.plane import ROUNDING, as_complex, as_xy, leaders


class Network(NamedTuple):
    """Straight segments. A node that no segment uses does no harm."""

    points: Array  # of each node
    ends: Ints  # (segments, 2) nodes

    @staticmethod
    def of(segments: Array) -> "Network":
        """From a pair of points for each segment. Neither their order nor their direction leaves any trace."""
        points, nodes = np.unique(segments, return_inverse=True)
        return Network(points, nodes.reshape(-1, 2)).distinct()

    def distinct(self) -> "Network":
        """With one copy of each segment, and none that ends where it starts."""
        low, high = np.minimum(*self.ends.T), np.maximum(*self.ends.T)
        keys = np.sort((low * len(self.points) + high)[low < high])
        return self._replace(ends=np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.points))))

    def in_metres(self, frame: MetricFrame) -> Array:
        """Each node on the metric plane."""
        return as_complex(frame.to_metres(as_xy(self.points)))

    def merged(self, first: Ints, second: Ints) -> "Network":
        """With each node of `first` made one with its partner in `second`."""
        return self._replace(ends=leaders(len(self.points), first, second)[self.ends]).distinct()

    def without_specks(self, frame: MetricFrame) -> "Network":
        """Collapse the segments of no real length, which arise where three lines cross at one point."""
        start, stop = self.in_metres(frame)[self.ends.T]
        return self.merged(*self.ends[abs(stop - start) < ROUNDING].T)

    def led_through(self, segment: Ints, node: Ints) -> "Network":
        """With each of these segments cut at the node beside it. One segment may be cut at several."""
        order = np.lexsort([abs(self.points[node] - self.points[self.ends[segment, 0]]), segment])
        ends = np.insert(self.ends.ravel(), np.repeat(2 * segment[order] + 1, 2), np.repeat(node[order], 2))
        return self._replace(ends=ends.reshape(-1, 2))


def segments_of(lines: Array) -> Array:
    """A pair of points for each segment of some line strings.

    >>> segments_of(np.array([shapely.LineString([(0, 0), (2, 0), (2, 1)])]))
    array([[0.+0.j, 2.+0.j],
           [2.+0.j, 2.+1.j]])
    """
    xy, line = shapely.get_coordinates(lines, return_index=True)
    points = as_complex(xy)
    return np.column_stack([points[:-1], points[1:]]).compress(line[:-1] == line[1:], axis=0)
