"""Cutting lines wherever they meet.

GEOS's floating-point noding can miss a crossing between lines that overlap on a slant, where rounding leaves them not
quite collinear. So each line is first led through every vertex that all but lies on it, which makes overlaps exact.
"""

import numpy as np
import shapely

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry.boxes import SEARCH_STACK, BoxTree, box_tree, search
from toposhape.linework.plane import as_complex, boxes_round, leaders, lines_through, segment_starts
from toposhape.threads import in_chunks

_PRECISION = 1e-13  # as a share of the coordinates' size: some hundreds of times their last digit


def noded(lines: Array) -> Array:
    """The lines cut at every crossing, with one copy of whatever was drawn twice."""
    return np.asarray(shapely.get_parts(shapely.union_all(_snapped(lines))))


def _snapped(lines: Array) -> Array:
    xy, line = shapely.get_coordinates(lines, return_index=True)
    points, starts = as_complex(xy), segment_starts(line)
    slack = _PRECISION * np.maximum(abs(points), np.median(abs(points)))
    tree = box_tree(boxes_round(points[starts], points[starts + 1]))
    pairs = in_chunks(lambda first, stop: _on_segments(points, slack, starts, tree, first, stop), len(points), 65_536)
    vertex, start = np.concatenate(pairs).T
    if not len(vertex):
        return lines

    at_start, at_stop = (abs(points[vertex] - points[end]) <= slack[vertex] for end in (start, start + 1))
    at_end = at_start | at_stop
    points = points[leaders(len(points), vertex[at_end], (start + at_stop)[at_end])]
    vertex, start = vertex[~at_end], start[~at_end]
    order = np.lexsort([abs(points[vertex] - points[start]), start])
    vertex, start = vertex[order], start[order]
    return lines_through(np.insert(points, start + 1, points[vertex]), np.insert(line, start, line[start]))


@kernel
def _on_segments(points: Array, slack: Floats, starts: Ints, tree: BoxTree, first: int, stop: int) -> Ints:
    """Pairs of a vertex and the start of a segment within its slack, unless it is exactly an end of that segment."""
    stack, found = np.empty(SEARCH_STACK, np.int64), np.empty(len(starts), np.int64)
    pairs = []
    for vertex in range(first, stop):
        here, reach = points[vertex], slack[vertex]
        count = search(tree, here.real - reach, here.imag - reach, here.real + reach, here.imag + reach, stack, found)
        for match in range(count):
            start = starts[found[match]]
            offset, span = here - points[start], points[start + 1] - points[start]
            if span != 0 and offset != 0 and offset != span:
                along = min(max((offset / span).real, 0), 1)
                if abs(offset - along * span) <= reach:
                    pairs.append(vertex)
                    pairs.append(start)
    return np.array(pairs, np.int64).reshape(-1, 2)
