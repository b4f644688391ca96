"""Clearing the polygons that are plainly valid, so that GEOS, which is far slower, need judge only the rest."""

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.geometry.integrals import area_and_length
from toposhape.geometry.rings import Rings, vertex_span
from toposhape.geometry.tidying import THINNEST

# The tests here are quadratic, so past these sizes GEOS is the quicker.
_MOST_VERTICES, _MOST_RINGS = 2048, 64
_BLOCK = 8  # edges that share a box


@inlined
def _side(xy: Floats, start: int, end: int, point: int) -> float:
    """Positive if the point is left of the edge."""
    across, up = xy[end, 0] - xy[start, 0], xy[end, 1] - xy[start, 1]
    return float(across * (xy[point, 1] - xy[start, 1]) - up * (xy[point, 0] - xy[start, 0]))


@inlined
def _overlap(boxes: Floats, a: int, b: int) -> bool:
    across = (boxes[0, a] <= boxes[2, b]) & (boxes[2, a] >= boxes[0, b])
    return bool(across & (boxes[1, a] <= boxes[3, b]) & (boxes[3, a] >= boxes[1, b]))


@inlined
def _fill_boxes(xy: Floats, following: Ints, edge_boxes: Floats, block_boxes: Floats) -> None:
    for edge in range(len(xy)):
        for axis in range(2):
            low, high = min(xy[edge, axis], xy[following[edge], axis]), max(xy[edge, axis], xy[following[edge], axis])
            edge_boxes[axis, edge], edge_boxes[axis + 2, edge] = low, high
            if edge % _BLOCK:
                low = min(low, block_boxes[axis, edge // _BLOCK])
                high = max(high, block_boxes[axis + 2, edge // _BLOCK])
            block_boxes[axis, edge // _BLOCK], block_boxes[axis + 2, edge // _BLOCK] = low, high


@inlined
def _edges_meet(xy: Floats, following: Ints, edge_boxes: Floats, block_boxes: Floats) -> bool:
    """Whether any two edges that do not follow one another touch or cross."""
    _fill_boxes(xy, following, edge_boxes, block_boxes)
    blocks = -(-len(xy) // _BLOCK)
    for first in range(blocks):
        for second in range(first, blocks):
            if not _overlap(block_boxes, first, second):
                continue
            for a in range(first * _BLOCK, min((first + 1) * _BLOCK, len(xy))):
                for b in range(max(second * _BLOCK, a + 1), min((second + 1) * _BLOCK, len(xy))):
                    after_a, after_b = following[a], following[b]
                    if _overlap(edge_boxes, a, b) & (after_a != b) & (after_b != a):
                        b_straddles = _side(xy, a, after_a, b) * _side(xy, a, after_a, after_b) <= 0
                        if b_straddles and _side(xy, b, after_b, a) * _side(xy, b, after_b, after_a) <= 0:
                            return True
    return False


@inlined
def _winding(xy: Floats, following: Ints, start: int, stop: int, point: int) -> int:
    """How many times the rings from `start` to `stop` wind round a vertex that is on none of them."""
    winding = 0
    for edge in range(start, stop):
        rises = int(xy[following[edge], 1] > xy[point, 1]) - int(xy[edge, 1] > xy[point, 1])
        if rises and rises * _side(xy, edge, following[edge], point) > 0:
            winding += rises
    return winding


@inlined
def _is_misplaced(rings: Rings, row: int, xy: Floats, following: Ints) -> bool:
    """Whether, of rings that do not touch, a part is inside another or a hole is not inside its own part."""
    first, part, stop_ring = vertex_span(rings, row)[0], rings.row_starts[row], rings.row_starts[row + 1]
    while part < stop_ring:
        next_part = part + 1
        while next_part < stop_ring and rings.is_hole[next_part]:
            next_part += 1
        low, high = rings.ring_starts[part] - first, rings.ring_starts[next_part] - first
        for ring in range(part, next_part):
            start, stop = rings.ring_starts[ring] - first, rings.ring_starts[ring + 1] - first
            in_own_part = _winding(xy, following, low, start, start) + _winding(xy, following, stop, high, start)
            in_others = _winding(xy, following, 0, low, start) + _winding(xy, following, high, len(xy), start)
            if in_own_part != rings.is_hole[ring] or in_others:
                return True
        part = next_part
    return False


@kernel
def screen(rings: Rings) -> tuple[Bools, Bools]:
    """The rows that are not plainly valid, and those with a ring of no area."""
    doubtful, flat = np.zeros(len(rings.note), np.bool_), np.zeros(len(rings.note), np.bool_)
    following = np.empty(_MOST_VERTICES, np.uint32)
    edge_boxes, block_boxes = np.empty((4, _MOST_VERTICES + 1)), np.empty((4, _MOST_VERTICES // _BLOCK + 1))
    for row in range(len(doubtful)):
        first_ring, stop_ring = rings.row_starts[row], rings.row_starts[row + 1]
        first, last = vertex_span(rings, row)
        xy = rings.xy[first:last]
        doubtful[row] = last - first > _MOST_VERTICES or stop_ring - first_ring > _MOST_RINGS
        for ring in range(first_ring, stop_ring):
            start, stop = rings.ring_starts[ring] - first, rings.ring_starts[ring + 1] - first
            area, length = area_and_length(xy, start, stop)
            flat[row] |= abs(area) <= THINNEST * length**2
            for vertex in range(start, start if doubtful[row] else stop):
                following[vertex] = vertex + 1 if vertex + 1 < stop else start
        doubtful[row] = doubtful[row] or _edges_meet(xy, following, edge_boxes, block_boxes)
        if stop_ring - first_ring > 1:
            doubtful[row] = doubtful[row] or _is_misplaced(rings, row, xy, following)
    return doubtful, flat
