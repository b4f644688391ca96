"""Finding the segments near a point or a segment.

The index is a packed R-tree over segments that are already in the order of a Hilbert curve. Boxes alone cannot tell
long parallel diagonals apart, so each node is also bounded by a strip along its longest segment, as in a strip tree.
"""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.linework.plane import cross, norm

_BITS = 3
_FANOUT = 1 << _BITS
STACK = 32 * _FANOUT  # deep enough for any tree that fits in memory


class SegmentIndex(NamedTuple):
    points: Array
    ends: Ints
    boxes: Floats  # for each node, from the lowest level up: west, south, east, north
    strips: Array  # for each node: a unit direction, then the least and greatest `cross` with it, as one number
    level_starts: Ints


@kernel
def index_of(points: Array, ends: Ints) -> SegmentIndex:
    """Index the segments of a network."""
    room = len(ends) // (_FANOUT - 1) + 32
    boxes, strips, longest = np.empty((room, 4)), np.zeros((room, 2), np.complex128), np.zeros(room, np.complex128)
    level_starts, level, children, node = np.zeros(32, np.int64), 0, len(ends), 0
    while children > 1 or level == 0 < children:
        for first in range(0, children, _FANOUT):
            west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
            for child in range(first, min(first + _FANOUT, children)):
                if level:
                    below = level_starts[level - 1] + child
                    a, b = complex(boxes[below, 0], boxes[below, 1]), complex(boxes[below, 2], boxes[below, 3])
                    span = longest[below]
                else:
                    a, b = points[ends[child, 0]], points[ends[child, 1]]
                    span = b - a
                west, east = min(west, a.real, b.real), max(east, a.real, b.real)
                south, north = min(south, a.imag, b.imag), max(north, a.imag, b.imag)
                if norm(span) > norm(longest[node]):
                    longest[node] = span
            boxes[node, 0], boxes[node, 1], boxes[node, 2], boxes[node, 3] = west, south, east, north
            # A strip is worth its cost only round many segments, of which one is about as long as the box.
            if level and 16 * norm(longest[node]) > norm(complex(east - west, north - south)):
                direction, low, high = longest[node] * norm(longest[node]) ** -0.5, np.inf, -np.inf
                for segment in range(first << _BITS * level, min(first + _FANOUT << _BITS * level, len(ends))):
                    for end in range(2):
                        aside = cross(direction, points[ends[segment, end]])
                        low, high = min(low, aside), max(high, aside)
                strips[node, 0], strips[node, 1] = direction, complex(low, high)
            node += 1
        children, level = node - level_starts[level], level + 1
        level_starts[level] = node
    return SegmentIndex(points, ends, boxes, strips, level_starts[: level + 1])


@inlined
def search(index: SegmentIndex, a: complex, b: complex, reach: float, stack: Ints, found: Ints) -> tuple[int, int]:
    """Put the segments that may be within `reach` of the one from `a` to `b` into `found`.

    Returns how many there are, and how many nodes were visited. `stack` needs STACK places, and `found` one more
    than there are segments.
    """
    points, ends, boxes, strips, starts = index
    west, east = min(a.real, b.real) - reach, max(a.real, b.real) + reach
    south, north = min(a.imag, b.imag) - reach, max(a.imag, b.imag) + reach
    span, count, visits, depth = b - a, 0, 0, min(len(ends), 1)
    stack[0] = len(starts) - 2  # an entry is 32 times a node's place in its level, plus that level
    while depth:
        depth, visits = depth - 1, visits + 1
        place, level = stack[depth] >> 5, stack[depth] & 31
        node, first = starts[level] + place, place * _FANOUT
        left, right = cross(strips[node, 0], a), cross(strips[node, 0], b)
        if max(left, right) + reach < strips[node, 1].real or min(left, right) - reach > strips[node, 1].imag:
            continue
        half = complex(boxes[node, 2] - boxes[node, 0], boxes[node, 3] - boxes[node, 1]) * 0.5
        aside = cross(span, complex(boxes[node, 0], boxes[node, 1]) - a + half)
        if abs(aside) > abs(span.real) * (half.imag + reach) + abs(span.imag) * (half.real + reach):
            continue
        # Writing first and counting after avoids a branch that the processor could not predict.
        if level:
            for child in range(first, min(first + _FANOUT, starts[level] - starts[level - 1])):
                box, stack[depth] = starts[level - 1] + child, child << 5 | level - 1
                across = (boxes[box, 0] <= east) & (boxes[box, 2] >= west)
                depth += across & (boxes[box, 1] <= north) & (boxes[box, 3] >= south)
        else:
            for segment in range(first, min(first + _FANOUT, len(ends))):
                c, d, found[count] = points[ends[segment, 0]], points[ends[segment, 1]], segment
                across = (min(c.real, d.real) <= east) & (max(c.real, d.real) >= west)
                count += across & (min(c.imag, d.imag) <= north) & (max(c.imag, d.imag) >= south)
    return count, visits
