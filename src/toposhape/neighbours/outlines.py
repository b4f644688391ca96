"""A map's rings as straight segments that can be searched and walked along."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.geometry.boxes import BoxTree, box_tree
from toposhape.geometry.integrals import centroid, edge_directions, squared
from toposhape.geometry.rings import Rings
from toposhape.geometry.simplify import simplify
from toposhape.threads import in_chunks

_SMOOTHING = 0.02  # metres; drops vertices that were added along straight lines, and thins densely drawn arcs
CHAIN_LENGTH = 12

_SEGMENT = np.dtype(
    [
        ("start", "c16"),
        ("heading", "c16"),
        ("length", "f8"),
        ("along", "f8"),
        ("next", "i4"),
        ("previous", "i4"),
        ("ring", "i4"),
        ("row", "i4"),
    ],
    align=True,
)
_POLYGON = np.dtype(
    [
        ("centre", "c16"),
        ("axis", "c16"),
        ("grid", "c16"),
        ("area", "f8"),
        ("perimeter", "f8"),
        ("scale", "f8"),
        ("first", "i4"),
        ("stop", "i4"),
    ],
    align=True,
)


class Outlines(NamedTuple):
    """Points and directions are complex numbers, in units of the map's metric plane.

    A segment has a `start`, a unit `heading`, a `length`, and the distance `along` its ring at which it starts.
    A polygon has the segments from `first` to `stop`; its `axis` and `grid` are the mean of their headings squared
    and to the fourth power. A chain is a few segments in a row, and is what the search tree holds.
    """

    segments: np.ndarray
    polygons: np.ndarray
    ring_lengths: Floats
    is_hole: Bools
    chain_starts: Ints
    chain_boxes: Floats
    row_chains: Ints


def trace(rings: Rings) -> tuple[Outlines, BoxTree]:
    """The outlines of all rows, and a tree of their chains."""
    smooth = Rings.join(
        in_chunks(lambda start, stop: simplify(rings.take(np.arange(start, stop)), _SMOOTHING), rings.rows)
    )
    vertex_counts = np.diff(smooth.ring_starts[smooth.row_starts])
    row_chains = np.concatenate([[0], np.cumsum(-(-vertex_counts // CHAIN_LENGTH))])
    outlines = Outlines(
        np.empty(len(smooth.xy), _SEGMENT),
        np.zeros(rings.rows, _POLYGON),
        np.empty(len(smooth.is_hole)),
        smooth.is_hole,
        np.full(row_chains[-1] + 1, len(smooth.xy)),
        np.empty((row_chains[-1], 4)),
        row_chains,
    )
    in_chunks(lambda start, stop: _fill(smooth, start, stop, outlines), rings.rows)
    return outlines, box_tree(outlines.chain_boxes)


@kernel
def _fill(rings: Rings, first_row: int, stop_row: int, outlines: Outlines) -> None:
    xy, segments, boxes = rings.xy, outlines.segments, outlines.chain_boxes
    for row in range(first_row, stop_row):
        if rings.row_starts[row] == rings.row_starts[row + 1]:
            continue
        for ring in range(rings.row_starts[row], rings.row_starts[row + 1]):
            start, stop, along = rings.ring_starts[ring], rings.ring_starts[ring + 1], 0.0
            for vertex in range(start, stop):
                segment, following = segments[vertex], vertex + 1 if vertex + 1 < stop else start
                segment.start = complex(xy[vertex, 0], xy[vertex, 1])
                step = complex(xy[following, 0], xy[following, 1]) - segment.start
                segment.length = np.sqrt(squared(step))
                segment.heading, segment.along = step * (1 / segment.length), along
                segment.next, segment.previous = following, vertex - 1 if vertex > start else stop - 1
                segment.ring, segment.row = ring, row
                along += segment.length
            outlines.ring_lengths[ring] = along
        polygon = outlines.polygons[row]
        polygon.first, polygon.stop = rings.ring_starts[rings.row_starts[row]], stop
        polygon.area, polygon.centre = centroid(rings, row)
        polygon.perimeter, polygon.axis, polygon.grid, _ = edge_directions(rings, row)
        polygon.scale = rings.scale[row]
        for chain in range(outlines.row_chains[row], outlines.row_chains[row + 1]):
            first = polygon.first + (chain - outlines.row_chains[row]) * CHAIN_LENGTH
            west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
            for vertex in range(first, min(first + CHAIN_LENGTH, polygon.stop)):
                box = segment_box(segments, vertex, 0.0)
                west, south, east, north = min(west, box[0]), min(south, box[1]), max(east, box[2]), max(north, box[3])
            outlines.chain_starts[chain] = first
            boxes[chain, 0], boxes[chain, 1], boxes[chain, 2], boxes[chain, 3] = west, south, east, north


@inlined
def segment_box(segments: np.ndarray, index: int, margin: float) -> tuple[float, float, float, float]:
    a = segments[index].start
    b = a + segments[index].heading * segments[index].length
    west, east = min(a.real, b.real) - margin, max(a.real, b.real) + margin
    return west, min(a.imag, b.imag) - margin, east, max(a.imag, b.imag) + margin


@inlined
def walk(segments: np.ndarray, index: int, offset: float) -> tuple[int, float]:
    """The segment, and the offset on it, that lie `offset` along the ring from the start of a segment."""
    while offset < 0:
        index = segments[index].previous
        offset += segments[index].length
    while offset > segments[index].length:
        offset -= segments[index].length
        index = segments[index].next
    return index, offset


@inlined
def point_at(segments: np.ndarray, index: int, offset: float) -> complex:
    index, offset = walk(segments, index, offset)
    return complex(segments[index].start + segments[index].heading * offset)
