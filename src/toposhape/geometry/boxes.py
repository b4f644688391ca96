"""Ordering and searching boxes, each given as (west, south, east, north)."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import inlined, kernel, unsigned
from toposhape.geometry.rings import starts_of
from toposhape.threads import in_chunks

_CURVE_BITS = 24
_FANOUT = 8
SEARCH_STACK = 32 * _FANOUT  # deep enough for any tree that fits in memory


def curve_order(boxes: Floats) -> Ints:
    """An order along a Hilbert curve, which keeps near boxes together. NaN boxes come last."""
    return np.argsort(curve_positions(np.ascontiguousarray(boxes, np.float64)))


@kernel
def curve_positions(boxes: Floats) -> Ints:
    """Where each box's centre lies along a Hilbert curve that fills the extent of them all."""
    west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
    for box in range(len(boxes)):
        if not np.isnan(boxes[box, 0]):
            west, south = min(west, boxes[box, 0]), min(south, boxes[box, 1])
            east, north = max(east, boxes[box, 2]), max(north, boxes[box, 3])
    last_cell = (1 << _CURVE_BITS) - 1
    cells_per_unit = last_cell / max(east - west, north - south, 1e-30)
    positions = np.full(len(boxes), 1 << 2 * _CURVE_BITS, np.int64)
    for box in range(len(boxes)):
        if np.isnan(boxes[box, 0]):
            continue
        x = int(((boxes[box, 0] + boxes[box, 2]) / 2 - west) * cells_per_unit)
        y = int(((boxes[box, 1] + boxes[box, 3]) / 2 - south) * cells_per_unit)
        position = 0
        for bit in range(_CURVE_BITS - 1, -1, -1):
            right, upper = x >> bit & 1, y >> bit & 1
            position = position << 2 | (3 * right) ^ upper
            # The lower quadrants hold the curve transposed, and the right one reflected too. Masks avoid branches.
            reflect = -(right & ~upper & 1)
            swap = (x ^ y) & (upper - 1)
            x, y = x ^ swap ^ reflect, y ^ swap ^ reflect
        positions[box] = position
    return positions


class BoxTree(NamedTuple):
    """A packed R-tree: the boxes in curve order, then a box round each few of those, and so on up to one."""

    boxes: Floats
    first_child: Ints  # for a box of the lowest level, its number in the order given
    child_count: Ints  # 0 at the lowest level


def box_tree(boxes: Floats) -> BoxTree:
    """Index the boxes, leaving out NaN ones."""
    order = curve_order(boxes)[: np.count_nonzero(~np.isnan(boxes[:, 0]))]
    return _pack(np.ascontiguousarray(boxes, np.float64), order)


@kernel
def _pack(leaves: Floats, order: Ints) -> BoxTree:
    room = len(order) + len(order) // (_FANOUT - 1) + 32
    boxes, first_child, child_count = np.empty((room, 4)), np.zeros(room, np.uint32), np.zeros(room, np.uint8)
    for place, leaf in enumerate(order):
        first_child[place] = leaf
        for side in range(4):
            boxes[place, side] = leaves[leaf, side]
    level_start, level_stop, count = 0, len(order), len(order)
    while level_stop - level_start > 1 or level_start == 0 < level_stop:
        for first in range(level_start, level_stop, _FANOUT):
            first_child[count], child_count[count] = first, min(_FANOUT, level_stop - first)
            for axis in range(2):
                low, high = np.inf, -np.inf
                for child in range(first, first + child_count[count]):
                    low, high = min(low, boxes[child, axis]), max(high, boxes[child, axis + 2])
                boxes[count, axis], boxes[count, axis + 2] = low, high
            count += 1
        level_start, level_stop = level_stop, count
    return BoxTree(boxes[:count], first_child[:count], child_count[:count])


@inlined
def meets(boxes: Floats, box: int, west: float, south: float, east: float, north: float) -> bool:
    """Whether one of the boxes touches or overlaps the given one."""
    across = (boxes[box, 0] <= east) & (boxes[box, 2] >= west)
    return across & (boxes[box, 1] <= north) & (boxes[box, 3] >= south)  # type: ignore[no-any-return]


@inlined
def search(tree: BoxTree, west: float, south: float, east: float, north: float, stack: Ints, found: Ints) -> int:
    """Put the numbers of the boxes that meet the given one into `found`, and return how many there are.

    `stack` needs SEARCH_STACK places, and `found` as many as the tree has boxes.
    """
    stack[0], depth, count = len(tree.boxes) - 1, min(len(tree.boxes), 1), 0
    while depth:
        depth -= 1
        node = unsigned(stack[unsigned(depth)])
        first, stop = unsigned(tree.first_child[node]), unsigned(tree.first_child[node] + tree.child_count[node])
        # Writing first and counting after avoids a branch that the processor could not predict.
        if tree.child_count[first]:
            for child in range(first, stop):
                stack[unsigned(depth)] = child
                depth += meets(tree.boxes, child, west, south, east, north)
        else:
            for child in range(first, stop):
                found[unsigned(count)] = tree.first_child[child]
                count += meets(tree.boxes, child, west, south, east, north)
    return count


def overlapping(a_boxes: Floats, b_boxes: Floats) -> tuple[Ints, Ints]:
    """Every (i, j) where box i of the first lot meets box j of the second, by rising i."""
    tree, a_boxes = box_tree(b_boxes), np.ascontiguousarray(a_boxes, np.float64)

    def pairs(start: int, stop: int) -> tuple[Ints, Ints]:
        boxes = a_boxes[start:stop]
        counts = _matches(tree, boxes, np.zeros(0, np.int64), np.zeros(0, np.int64))
        matches = np.empty(counts.sum(), np.int64)
        _matches(tree, boxes, starts_of(counts), matches)
        return np.repeat(np.arange(start, stop), counts), matches

    firsts, seconds = zip(*in_chunks(pairs, len(a_boxes), 65_536), strict=True)
    return np.concatenate(firsts), np.concatenate(seconds)


@kernel
def _matches(tree: BoxTree, boxes: Floats, starts: Ints, matches: Ints) -> Ints:
    """Count each box's matches or, given where each box's matches start, write them."""
    stack, found = np.empty(SEARCH_STACK, np.int64), np.empty(len(tree.boxes), np.int64)
    counts = np.zeros(len(boxes), np.int64)
    for box in range(len(boxes)):
        if len(starts) and starts[box] == starts[box + 1]:
            continue
        counts[box] = search(tree, boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3], stack, found)
        for match in range(counts[box] if len(starts) else 0):
            matches[starts[box] + match] = found[match]
    return counts
