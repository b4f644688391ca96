"""What lies just outside a polygon and just under it, sampled at a few places round its outline.

Samples make the cost follow the number of polygons asked about, so that a few of them can vouch for a clean map.
"""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.geometry import Rings
from toposhape.geometry.boxes import BoxTree, box_tree, room_to_search, search
from toposhape.geometry.integrals import area_and_length, squared
from toposhape.geometry.simplify import outermost_vertex

PROBES = 8  # to a polygon
_MOST_LAYERS = 3  # under one probe; more are a heap of shapes, not a map
_DEPTH = 0.43  # metres inside an outline, past which an overlap is not a slip of the pen
_BASELINE = 0.61  # metres either side of a probe over which the outline's direction is taken
_MOST_BOXES = 256  # over each probe, on average; past this the time would be quadratic, so nothing is reported
_SAME = 1e-6


class Probed(NamedTuple):
    """A row for each polygon and a column for each probe."""

    points: Array  # complex
    gaps: Floats  # metres to the polygon that faces it: negative where they overlap a little, infinite if there is none
    under: Ints  # the row of another polygon that covers the same ground, or -1
    telling: Bools  # whether `under` means anything: the polygon is wide enough there, and not in a heap


def probe(rings: Rings, areas: Floats, boxes: Floats, rows: Ints, reach: float) -> Probed:
    """Probe some rows, which must have polygons, against every row that has a box, as far as `reach`."""
    points, normals = _place(rings, rows)
    ends = np.array([points - _DEPTH * normals, points + reach * normals])
    extents = np.column_stack([ends.real.min(0), ends.imag.min(0), ends.real.max(0), ends.imag.max(0)])
    found: tuple[Array, ...] = _sweep(
        rings, areas, boxes, box_tree(extents), ends[0], normals, np.repeat(rows, PROBES), reach
    )
    return Probed(*(values.reshape(-1, PROBES) for values in (points, *found)))


@inlined
def _point_along(xy: Floats, start: int, stop: int, vertex: int, distance: float) -> tuple[complex, int, float]:
    """The point so far round a ring from a vertex, the last vertex before it, and how far past that vertex it is."""
    while True:
        following = vertex + 1 if vertex + 1 < stop else start
        here = complex(xy[vertex, 0], xy[vertex, 1])
        edge = complex(xy[following, 0], xy[following, 1]) - here
        length = np.sqrt(squared(edge))
        if distance <= length:
            return here + edge * (distance / length), vertex, distance
        vertex, distance = following, distance - length


@kernel
def _place(rings: Rings, rows: Ints) -> tuple[Array, Array]:
    """Evenly spaced points of each row's outer ring, and the outward normal at each."""
    points, normals = np.empty(len(rows) * PROBES, np.complex128), np.empty(len(rows) * PROBES, np.complex128)
    for place, row in enumerate(rows):
        start, stop = rings.ring_starts[rings.row_starts[row]], rings.ring_starts[rings.row_starts[row] + 1]
        spacing = area_and_length(rings.xy, start, stop)[1] / PROBES
        half = min(_BASELINE, spacing / 3)
        vertex, distance = outermost_vertex(rings.xy, start, stop), 0.43 * spacing - half
        for number in range(place * PROBES, (place + 1) * PROBES):
            before, vertex, distance = _point_along(rings.xy, start, stop, vertex, distance)
            points[number], vertex, distance = _point_along(rings.xy, start, stop, vertex, distance + half)
            after, vertex, distance = _point_along(rings.xy, start, stop, vertex, distance + half)
            normals[number] = (before - after) * 1j * (1 / np.sqrt(squared(after - before) + 1e-30))
            distance += spacing - 2 * half
    return points, normals


@inlined
def _is_closer_fit(area: float, best: float, own: float) -> bool:
    """Of the polygons that cover a probe, the smallest that is larger than its own is taken to lie just under it."""
    return (own < area < best) or (best < own and best < area)


@inlined
def _is_copy(areas: Floats, boxes: Floats, row: int, other: int) -> bool:
    """Whether two rows are one polygon, or as near as size and place can tell."""
    apart = abs(boxes[row, 0] - boxes[other, 0]) + abs(boxes[row, 1] - boxes[other, 1])
    return bool(abs(areas[row] - areas[other]) <= _SAME * areas[row] and apart <= _SAME)


@kernel
def _sweep(
    rings: Rings,
    areas: Floats,
    boxes: Floats,
    tree: BoxTree,
    origins: Array,
    normals: Array,
    owners: Ints,
    reach: float,
) -> tuple[Floats, Ints, Bools]:
    """Take each polygon past the probes in its box, sorted by northing so that an edge meets only those level with it.

    Each probe is a ray that starts inside its own polygon. The crossing number says which polygons hold its origin.
    """
    xy, count, length = rings.xy, len(origins), _DEPTH + reach
    gaps, under, inside = np.full(count, np.inf), np.full(count, -1), np.zeros(count, np.bool_)
    found, odd, layers = room_to_search(tree), np.zeros(count, np.bool_), np.zeros(count, np.int64)
    work_left = _MOST_BOXES * count
    for row in range(len(boxes)):
        near = search(tree, boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3], found)
        if not near:
            continue
        if (work_left := work_left - near) < 0:
            gaps[:], inside[:] = np.inf, False
            break
        _sort_by_northing(found, near, origins)
        for ring in range(rings.row_starts[row], rings.row_starts[row + 1]):
            start, stop = rings.ring_starts[ring], rings.ring_starts[ring + 1]
            b, first = complex(xy[stop - 1, 0], xy[stop - 1, 1]), 0
            for vertex in range(start, stop):
                a, b = b, complex(xy[vertex, 0], xy[vertex, 1])
                south, north = min(a.imag, b.imag) - length, max(a.imag, b.imag) + length
                while first > 0 and origins[found[first - 1]].imag >= south:
                    first -= 1
                while first < near and origins[found[first]].imag < south:
                    first += 1
                for place in range(first, near):
                    number = found[place]
                    tail, head = a - origins[number], b - origins[number]
                    if origins[number].imag > north:
                        break
                    cross = (tail.conjugate() * head).imag
                    odd[number] ^= (tail.imag > 0) != (head.imag > 0) and (cross > 0) == (head.imag > 0)
                    left, right = (tail * normals[number].conjugate()).imag, (head * normals[number].conjugate()).imag
                    enters = left > 0 >= right
                    if enters and not _is_copy(areas, boxes, row, owners[number]):
                        gap = cross / (right - left) - _DEPTH
                        if -_DEPTH < gap < reach and abs(gap) < abs(gaps[number]):
                            gaps[number] = gap
        for number in found[:near]:
            own, best = areas[owners[number]], areas[under[number]] if under[number] >= 0 else 0.0
            if odd[number] and row == owners[number]:
                inside[number] = True
            elif odd[number] and not _is_copy(areas, boxes, row, owners[number]):
                layers[number] += 1
                under[number] = row if _is_closer_fit(areas[row], best, own) else under[number]
            odd[number] = False
    return gaps, under, inside & (layers <= _MOST_LAYERS)


@inlined
def _sort_by_northing(numbers: Ints, count: int, points: Array) -> None:
    """Shell sort, which needs no array of its own; most polygons have only a few probes to sort."""
    stride = count
    while stride > 1:
        stride = stride // 3 + 1 if stride > 2 else 1
        for place in range(stride, count):
            number, hole = numbers[place], place
            while hole >= stride and points[numbers[hole - stride]].imag > points[number].imag:
                numbers[hole], hole = numbers[hole - stride], hole - stride
            numbers[hole] = number
