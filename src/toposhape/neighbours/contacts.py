"""Stretches of boundary that two polygons share.

Two segments are in contact where they face each other within a polygon's reach. That needs no shared vertices, so
T-junctions and edges that were surveyed twice need no special care. Each polygon finds its contacts by itself.
"""

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import BATCH, inlined, kernel, lowest_bit, unsigned
from toposhape.errors import InputError
from toposhape.geometry.boxes import SEARCH_STACK, BoxTree, search
from toposhape.limits import MAX_CROWDING, MAX_FACING
from toposhape.neighbours.joining import join_pieces
from toposhape.neighbours.outlines import CHAIN_LENGTH, SLACK, Outlines, Record, segment_box

_FACING = -0.75  # the cosine between headings below which two segments run against each other
_FREE_PIECES, _FREE_NEAR = 500_000, 100_000_000  # work that is quick enough, however crowded the polygons

# A contact runs along the polygon's own ring from (segment, offset) for `length`, starting `along` that ring.
# The other polygon's ring runs the opposite way, and the `other_*` fields place the same two points on it.
CONTACT = np.dtype(
    [
        *[(name, "i4") for name in ("row", "other", "segment", "other_first", "other_last", "ring")],
        *[(name, "f8") for name in ("offset", "other_first_offset", "other_last_offset", "along", "length", "place")],
    ],
    align=True,
)


def find_contacts(outlines: Outlines, tree: BoxTree, start: int, stop: int) -> Array:
    """The contacts of a run of rows, in order round each ring, save those that go right round it."""
    first_chain, stop_chain = outlines.row_chains[start], outlines.row_chains[stop]
    edges = int(outlines.chain_starts[stop_chain] - outlines.chain_starts[first_chain])
    room = 2 * CHAIN_LENGTH * int(stop_chain - first_chain) + 64
    most_pieces, most_near = _FREE_PIECES + MAX_FACING * edges, _FREE_NEAR + MAX_CROWDING * edges
    while True:
        pieces, near = _find_pieces(outlines, tree, start, stop, room, most_near)
        if near > most_near or len(pieces) > most_pieces:
            raise InputError(
                f"The polygons are too crowded to find their neighbours: on average an edge lies alongside more than "
                f"{MAX_FACING} others, or its box meets more than {MAX_CROWDING:,}. Check that this is a map, in the "
                'right `units=`, or use a model trained with `method="shape"`.'
            )
        if len(pieces) < room:
            return join_pieces(outlines, pieces, np.argsort(pieces["place"], kind="stable"))
        room = min(4 * room, most_pieces + 1)


@inlined
def _facing_part(segments: Array, own: int, other: int, reach: float) -> tuple[float, float]:
    """The offsets on one segment between which another, running against it, is within reach; reversed if none is."""
    a, b = segments[own], segments[other]
    heading = b.heading * a.heading.conjugate()
    start = (b.start - a.start) * a.heading.conjugate()
    low, high = max(0.0, start.real + heading.real * b.length), min(a.length, start.real)
    slope = heading.imag / heading.real
    gap_at_zero = start.imag - slope * start.real
    if max(abs(gap_at_zero + slope * low), abs(gap_at_zero + slope * high)) <= reach:
        return low, high
    if abs(slope) < 1e-9:
        return 1.0, 0.0
    enters, leaves = (-reach - gap_at_zero) / slope, (reach - gap_at_zero) / slope
    return max(low, min(enters, leaves)), min(high, max(enters, leaves))


@inlined
def _offset_of(segments: Array, index: int, point: complex) -> float:
    return float(((point - segments[index].start) * segments[index].heading.conjugate()).real)


@inlined
def _segments_near(
    outlines: Outlines, tree: BoxTree, chain: int, reach: float, stack: Ints, found: Ints, near: Ints
) -> int:
    """List the other polygons' segments whose boxes come within reach of a chain's, and return how many there are."""
    segments, starts, boxes = outlines.segments, outlines.chain_starts, outlines.chain_boxes
    west, south = boxes[chain, 0] - reach, boxes[chain, 1] - reach
    east, north = boxes[chain, 2] + reach, boxes[chain, 3] + reach
    own, count = outlines.polygons[segments[starts[chain]].row].original, 0
    for match in range(search(tree, west, south, east, north, stack, found)):
        if segments[starts[found[match]]].row != own:
            for other in range(unsigned(starts[found[match]]), unsigned(starts[found[match] + 1])):
                left, bottom, right, top = segment_box(segments, other)
                near[unsigned(count)] = other
                count += (left <= east) & (right >= west) & (bottom <= north) & (top >= south)
    return count


@inlined
def _gather(segments: Array, others: Ints, first: int, count: int, batch: Floats) -> None:
    """Copy the starts, headings and lengths of some segments into rows, which vector instructions can read."""
    for place in range(count):
        b = segments[others[unsigned(first + place)]]
        batch[0, place], batch[1, place], batch[4, place] = b.start.real, b.start.imag, b.length
        batch[2, place], batch[3, place] = b.heading.real, b.heading.imag


@inlined
def _may_face(a: Record, reach: float, batch: Floats) -> int:
    """A bit for each segment of a batch that may face `a`. With no branch, it is far quicker than the exact test."""
    origin, turn, length, bits = a.start, a.heading.conjugate(), a.length, 0
    for place in range(BATCH):
        start = (complex(batch[0, place], batch[1, place]) - origin) * turn
        heading = complex(batch[2, place], batch[3, place]) * turn
        end_x, end_y = start.real + heading.real * batch[4, place], start.imag + heading.imag * batch[4, place]
        alongside = (heading.real <= _FACING) & (start.real > 0) & (end_x < length)
        within_reach = ((start.imag <= reach) | (end_y <= reach)) & ((start.imag >= -reach) | (end_y >= -reach))
        bits |= int(alongside & within_reach) << place
    return bits


@inlined
def _record_piece(segments: Array, own: int, other: int, low: float, high: float, piece: Record) -> None:
    a = segments[own]
    piece.row, piece.other, piece.ring = a.row, segments[other].row, a.ring
    piece.segment, piece.offset, piece.along, piece.length = own, low, a.along + low, high - low
    piece.other_first, piece.other_first_offset = other, _offset_of(segments, other, a.start + a.heading * low)
    piece.other_last, piece.other_last_offset = other, _offset_of(segments, other, a.start + a.heading * high)
    piece.place = own + low / a.length


@kernel
def _find_pieces(
    outlines: Outlines, tree: BoxTree, first_row: int, stop_row: int, room: int, most_near: int
) -> tuple[Array, int]:
    """A piece of contact for each pair of facing segments, and how many pairs were near enough to be tested.

    It stops early if the pieces fill their `room`, or the pairs pass `most_near`.
    """
    segments, pieces, count, all_near = outlines.segments, np.empty(room, CONTACT), 0, 0
    # These are sized for the worst case, which is cheap: only the pages that are written to take any memory.
    stack, found = np.empty(SEARCH_STACK, np.int64), np.empty(len(tree.boxes), np.int32)
    near, batch = np.empty(len(segments) + 1, np.uint32), np.zeros((5, BATCH))
    for chain in range(outlines.row_chains[first_row], outlines.row_chains[stop_row]):
        reach = outlines.polygons[segments[outlines.chain_starts[chain]].row].reach
        near_count = _segments_near(outlines, tree, chain, reach, stack, found, near)
        all_near += near_count * (outlines.chain_starts[chain + 1] - outlines.chain_starts[chain])
        if count == room or all_near > most_near:
            break
        for first in range(0, near_count, BATCH):
            size = min(BATCH, near_count - first)
            _gather(segments, near, first, size, batch)
            for own in range(outlines.chain_starts[chain], outlines.chain_starts[chain + 1]):
                bits = _may_face(segments[own], reach, batch) & ((1 << size) - 1)
                while bits:
                    other, bits = near[first + lowest_bit(bits)], bits & (bits - 1)
                    low, high = _facing_part(segments, own, other, reach)
                    if high - low > SLACK and count < room:
                        _record_piece(segments, own, other, low, high, pieces[count])
                        count += 1
    return pieces[:count], all_near
