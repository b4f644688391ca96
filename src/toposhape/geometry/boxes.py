"""Ordering and searching boxes, each given as (west, south, east, north)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.compiled import inlined, kernel, unsigned
from toposhape.geometry.rings import starts_of
from toposhape.threads import in_chunks

_CELL = 1 / 16  # metres
_LEVELS = 28  # so the curve fills a square 16,777 km wide; the plane wraps round beyond it, which costs only speed
_LEVELS_AT_ONCE = 4
_FANOUT = 8
SEARCH_STACK = 32 * _FANOUT  # deep enough for any tree that fits in memory


def hilbert_order(boxes: Floats) -> Ints:
    """An order along the Hilbert curve, which keeps near boxes together. NaN boxes come last."""
    return np.argsort(hilbert_keys(boxes))


def hilbert_keys(boxes: Floats) -> Ints:
    """Each centre's place on one curve over the whole plane, so that a map's extent need not be known first."""
    return _hilbert_keys(np.ascontiguousarray(boxes, np.float64), _hilbert_table())


@cache
def _hilbert_table() -> Ints:
    """The curve as a state machine: ``[orientation, bits of x, bits of y]`` gives bits of the key, and the next one."""
    orientation, x, y = np.indices((4, 1 << _LEVELS_AT_ONCE, 1 << _LEVELS_AT_ONCE))
    transposed, reflected, key = orientation & 1, orientation >> 1, 0 * x
    for level in reversed(range(_LEVELS_AT_ONCE)):
        right, upper = np.where(transposed, [y, x], [x, y]) >> level & 1 ^ reflected
        key = key << 2 | (3 * right) ^ upper
        # The lower quadrants hold the curve transposed, and the right one reflected too.
        transposed, reflected = transposed ^ 1 - upper, reflected ^ right & 1 - upper
    return np.asarray(key << 2 | reflected << 1 | transposed)


@kernel
def _hilbert_keys(boxes: Floats, table: Ints) -> Ints:
    keys, mask = np.full(len(boxes), 1 << 2 * _LEVELS, np.int64), (1 << _LEVELS_AT_ONCE) - 1
    for box in range(len(boxes)):
        if np.isnan(boxes[box, 0]):
            continue
        x = np.int64(np.floor((boxes[box, 0] + boxes[box, 2]) / (2 * _CELL)))
        y = np.int64(np.floor((boxes[box, 1] + boxes[box, 3]) / (2 * _CELL)))
        key = entry = 0
        for level in range(_LEVELS - _LEVELS_AT_ONCE, -1, -_LEVELS_AT_ONCE):
            entry = table[entry & 3, x >> level & mask, y >> level & mask]
            key = key << 2 * _LEVELS_AT_ONCE | entry >> 2
        keys[box] = key
    return keys


class BoxTree(NamedTuple):
    """A packed R-tree: the boxes in curve order, then a box round each few of those, and so on up to one."""

    boxes: Floats
    first_child: Ints  # for a box of the lowest level, its number in the order given
    child_count: Ints  # 0 at the lowest level


def box_tree(boxes: Floats) -> BoxTree:
    """Index the boxes, leaving out NaN ones."""
    order = hilbert_order(boxes)[: np.count_nonzero(~np.isnan(boxes[:, 0]))]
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


def overlapping_any(a_boxes: Floats, b_boxes: Floats) -> Bools:
    """Which boxes of the first lot meet any of the second. Unlike the pairs, that takes near-linear time in a crowd."""
    return _any_match(box_tree(b_boxes), np.ascontiguousarray(a_boxes, np.float64))


@kernel
def _any_match(tree: BoxTree, boxes: Floats) -> Bools:
    stack, matched = np.empty(SEARCH_STACK, np.int64), np.zeros(len(boxes), np.bool_)
    for box in range(len(boxes)):
        stack[0], depth = len(tree.boxes) - 1, min(len(tree.boxes), 1)
        while depth and not matched[box]:
            node, depth = stack[depth - 1], depth - 1
            if meets(tree.boxes, node, boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]):
                matched[box] = tree.child_count[node] == 0
                for child in range(tree.child_count[node]):
                    stack[depth], depth = tree.first_child[node] + child, depth + 1
    return matched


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
