"""Finding the polygons of other tiles that may be neighbours of a tile's own.

A polygon's box will not do for this: that of a long road, or of a field round a town, takes in half the map. So
outlines are covered by small boxes, and the halo stays as thin as the tile's true edge.
"""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry import Rings
from toposhape.geometry.boxes import overlapping
from toposhape.neighbours import REACH

# Half of this on each of two boxes would do. The rest allows for outlines that are simplified before they are compared.
MARGIN = REACH * np.array([-1, -1, 1, 1])

_SPAN = 40.0  # metres; most polygons fit in one box of this size
_MOST_BOXES_PER_EDGE = 256  # in case of a stray vertex on the other side of the world


class Cover(NamedTuple):
    """Boxes over every outline of some rows, grown so that those of two neighbours always meet."""

    boxes: Floats
    owners: Ints

    def extent(self) -> Floats:
        """The box round all the boxes. It meets nothing if there are none."""
        low, high = self.boxes[:, :2].min(axis=0, initial=np.inf), self.boxes[:, 2:].max(axis=0, initial=-np.inf)
        return np.concatenate([low, high])

    def within(self, box: Floats) -> "Cover":
        """The boxes that meet the given one."""
        chosen = np.flatnonzero(meeting(self.boxes, box))
        return Cover(self.boxes[chosen], self.owners[chosen])

    def rows_touching(self, other: "Cover") -> Ints:
        """Which of these rows come near the other's, in rising order."""
        near = self.within(other.extent())
        boxes, _ = overlapping(near.boxes, other.within(near.extent()).boxes)
        return np.unique(near.owners[boxes])


def meeting(boxes: Floats, box: Floats) -> Bools:
    """Which of the boxes meet the given one."""
    west, south, east, north = boxes.T
    met: Bools = (west <= box[2]) & (east >= box[0]) & (south <= box[3]) & (north >= box[1])
    return met


def cover_of(rings: Rings) -> Cover:
    count = _cover(rings, np.empty((0, 4)), np.empty(0, np.int64))
    cover = Cover(np.empty((count, 4)), np.empty(count, np.int64))
    _cover(rings, *cover)
    return cover._replace(boxes=cover.boxes + MARGIN)


@kernel
def _cover(rings: Rings, boxes: Floats, owners: Ints) -> int:
    """Walk round each ring, starting a new box whenever the last grows past _SPAN. With no room, only count them."""
    count = 0
    for row in range(len(rings.note)):
        for ring in range(rings.row_starts[row], rings.row_starts[row + 1]):
            start, stop = rings.ring_starts[ring], rings.ring_starts[ring + 1]
            x, y = rings.xy[stop - 1, 0], rings.xy[stop - 1, 1]
            west, south, east, north = x, y, x, y
            for vertex in range(start, stop):
                dx, dy = rings.xy[vertex, 0] - x, rings.xy[vertex, 1] - y
                steps = 1 + int(min(max(abs(dx), abs(dy)) / _SPAN, _MOST_BOXES_PER_EDGE))
                for still_to_go in range(steps - 1, -1, -1):
                    behind = still_to_go / steps
                    x, y = rings.xy[vertex, 0] - dx * behind, rings.xy[vertex, 1] - dy * behind
                    west, south, east, north = min(west, x), min(south, y), max(east, x), max(north, y)
                    if max(east - west, north - south) > _SPAN or (vertex == stop - 1 and still_to_go == 0):
                        if len(boxes):
                            boxes[count, 0], boxes[count, 1] = west, south
                            boxes[count, 2], boxes[count, 3] = east, north
                            owners[count] = row
                        count += 1
                        west, south, east, north = x, y, x, y
    return count
