"""What each end of each contact looks like.

A link is one end of one contact, seen from the polygon that owns it. It is measured in a frame of its own: x runs along
the contact and out through that end, and y points into the polygon. A rotation or a mirror therefore changes nothing.
"""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import bare_kernel, inlined
from toposhape.geometry.integrals import squared
from toposhape.neighbours.outlines import Outlines, point_at, walk

_CLEARANCE = 0.19  # metres either side of a junction in which a turn may be only survey noise
_NEAR, _FAR = 0.83, 4.1  # metres along a ring at which its course is sampled
_SOUNDING_AT = 0.29  # of a contact's length; off-centre, so that it seldom falls on a corner
_SLACK = 1e-6  # metres; so that a sounding through a vertex hits, whichever way the rounding falls
_MOST_TO_SOUND = 256  # chains; a larger polygon's mean width stands in, which keeps the work near-linear
_WIDEST_JUNCTION = 0.53  # metres between two contacts that still meet


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, "f4") for name in names])


# Lengths, areas and counts are named by what is done to them: `log_` and `soft_` (asinh) columns are squashed later.
_SIDE_FIELDS = ("turn_x", "turn_y", "course_x", "course_y", "facing", "axis", "grid", "in_hole")
SIDE = _record(*_SIDE_FIELDS, "soft_centre_x", "soft_centre_y", "log_depth", "log_run_on", "log_share")
CONTACT_SHAPE = _record(
    *("far_x", "far_y", "closed", "open_end", "grid_match", "soft_square_out", "soft_square_in"),
    *("soft_bend_out", "soft_bend_in", "log_length", "log_beside", "log_area_gap", "log_perimeter_gap"),
)
MEASURES = (*CONTACT_SHAPE.names, *(f"{name}_{side}" for side in ("own", "other") for name in SIDE.names))


class Links(NamedTuple):
    """Two links for each contact, grouped by owner. Rows are -1 where there is none."""

    row: Ints
    other: Ints
    beside: Ints  # the third polygon at the junction
    share: Floats  # of the owner's perimeter
    measures: Floats  # a column for each of MEASURES


def measure_links(outlines: Outlines, contacts: np.ndarray) -> Links:
    count = 2 * len(contacts)
    shapes, sides, beside = np.empty(count, CONTACT_SHAPE), np.empty((count, 2), SIDE), np.empty(count, np.int32)
    _measure(outlines, contacts, shapes, sides, beside)
    measures = np.hstack(
        [shapes.view("f4").reshape(count, len(CONTACT_SHAPE)), sides.view("f4").reshape(count, 2 * len(SIDE))]
    )
    share = np.minimum(sides["log_share"][:, 0], 1) / 2
    for column, name in enumerate(MEASURES):
        if name.startswith("log_"):
            measures[:, column] = np.log(measures[:, column] + np.float32(0.004))
        elif name.startswith("soft_"):
            measures[:, column] = np.arcsinh(measures[:, column])
    return Links(np.repeat(contacts["row"], 2), np.repeat(contacts["other"], 2), beside, share, measures)


@inlined
def _unit(z: complex) -> complex:
    return z * (1 / np.sqrt(squared(z) + 1e-12))


@inlined
def _sound(outlines: Outlines, index: int, offset: float) -> tuple[float, float]:
    """The distance across a polygon, square to a point of its ring, and how squarely the far side faces it."""
    segments, boxes, row = outlines.segments, outlines.chain_boxes, outlines.segments[index].row
    polygon, along = outlines.polygons[row], segments[index].heading
    if outlines.row_chains[row + 1] - outlines.row_chains[row] > _MOST_TO_SOUND:
        return 2 * polygon.area / polygon.perimeter, 1.0
    origin, depth, facing = segments[index].start + along * offset, 2 * polygon.perimeter, 0.0
    for chain in range(outlines.row_chains[row], outlines.row_chains[row + 1]):
        width, height = boxes[chain, 2] - boxes[chain, 0], boxes[chain, 3] - boxes[chain, 1]
        centre = (complex(boxes[chain, 0] + width / 2, boxes[chain, 1] + height / 2) - origin) * along.conjugate()
        if 2 * abs(centre.real) > width * abs(along.real) + height * abs(along.imag) + 2 * _SLACK:
            continue
        for far in range(outlines.chain_starts[chain], outlines.chain_starts[chain + 1]):
            start, heading = (
                (segments[far].start - origin) * along.conjugate(),
                segments[far].heading * along.conjugate(),
            )
            distance = start.imag - heading.imag * start.real / heading.real
            crosses = (start.real > -_SLACK) & (start.real + heading.real * segments[far].length < _SLACK)
            nearer = crosses & (heading.real < -1e-3) & (distance > 0) & (distance < depth)
            depth, facing = (distance, -heading.real) if nearer else (depth, facing)
    return depth, facing


@inlined
def _measure_side(
    outlines: Outlines, side: np.void, index: int, offset: float, outward: int, length: float, ahead: complex, flip: int
) -> None:
    """One polygon's part in a junction. `outward` is 1 if its ring leaves the contact there, and -1 if it joins it."""
    segments = outlines.segments
    polygon, ring = outlines.polygons[segments[index].row], segments[index].ring
    scale, turn, half_ring = polygon.scale, ahead.conjugate(), outlines.ring_lengths[ring] / 2
    junction = segments[index].start + segments[index].heading * offset
    clear, clear_offset = walk(segments, index, offset + outward * min(_CLEARANCE / scale, half_ring / 4))
    past = segments[clear].start + segments[clear].heading * clear_offset
    near = _unit(point_at(segments, clear, clear_offset + outward * min(_NEAR / scale, half_ring / 2)) - past) * turn
    reach = min(_FAR / scale, half_ring)
    far = (point_at(segments, index, offset + outward * reach) - junction) * turn * (1 / reach)
    centre = (polygon.centre - junction) * turn * (scale / 2)
    side.turn_x, side.turn_y = near.real, flip * near.imag
    side.course_x, side.course_y = far.real, flip * far.imag
    side.soft_centre_x, side.soft_centre_y = centre.real, flip * centre.imag
    side.log_run_on = 0.3 + scale * (segments[clear].length - clear_offset if outward > 0 else clear_offset)
    sounded, sounded_offset = walk(segments, index, offset - outward * min(_SOUNDING_AT * length, half_ring))
    depth, side.facing = _sound(outlines, sounded, sounded_offset)
    side.log_depth = 0.1 + depth * scale
    side.axis, side.grid = (polygon.axis * turn * turn).real, (polygon.grid * (turn * turn) * (turn * turn)).real
    side.in_hole, side.log_share = outlines.is_hole[ring], length / polygon.perimeter


@inlined
def _turns_within(segments: np.ndarray, contact: np.void) -> tuple[float, float, float, float]:
    """Right angles and gentle bends along a contact, convex and concave, weighed as in the shape descriptors."""
    square_out = square_in = bend_out = bend_in = 0.0
    index = contact.segment
    travelled = segments[index].length - contact.offset
    while travelled < contact.length - _CLEARANCE:
        turn = segments[segments[index].next].heading * segments[index].heading.conjugate()
        if travelled > _CLEARANCE:
            square_out, square_in = square_out + max(turn.imag, 0.0) ** 4, square_in + min(turn.imag, 0.0) ** 4
            gentle = max(turn.real, 0.0) ** 4
            bend_out, bend_in = bend_out + max(turn.imag, 0.0) * gentle, bend_in - min(turn.imag, 0.0) * gentle
        index = segments[index].next
        travelled += segments[index].length
    return square_out, square_in, bend_out, bend_in


@inlined
def _gap(a: float, b: float) -> float:
    return abs(a - b) / (a + b)


@bare_kernel
def _measure(outlines: Outlines, contacts: np.ndarray, shapes: np.ndarray, sides: np.ndarray, beside: Ints) -> None:
    segments, ring_first, ring_stop = outlines.segments, 0, 0
    for number in range(len(contacts)):
        contact = contacts[number]
        if number == ring_stop:
            ring_first = number
            while ring_stop < len(contacts) and contacts[ring_stop].ring == contact.ring:
                ring_stop += 1
        own, other = outlines.polygons[contact.row], outlines.polygons[contact.other]
        ring_length, length = outlines.ring_lengths[contact.ring], contact.length
        square_out, square_in, bend_out, bend_in = _turns_within(segments, contact)
        for end in range(2):
            link, outward = 2 * number + end, 2 * end - 1
            shape = shapes[link]
            index, offset = walk(segments, contact.segment, contact.offset + end * length)
            junction = segments[index].start + segments[index].heading * offset
            ahead = _unit(junction - point_at(segments, index, offset - outward * min(_NEAR, length, ring_length / 4)))
            far = (
                point_at(segments, contact.segment, contact.offset + (1 - end) * length) - junction
            ) * ahead.conjugate()
            shape.far_x, shape.far_y, shape.log_length = (
                far.real / length,
                outward * far.imag / length,
                length * own.scale,
            )
            shape.soft_square_out, shape.soft_square_in = square_out, square_in
            shape.soft_bend_out, shape.soft_bend_in = 3 * bend_out, 3 * bend_in
            shape.grid_match = (own.grid * other.grid.conjugate()).real
            shape.log_area_gap, shape.log_perimeter_gap = (
                _gap(own.area, other.area),
                _gap(own.perimeter, other.perimeter),
            )

            following = contacts[ring_first + (number - ring_first + outward) % (ring_stop - ring_first)]
            first, second = (contact, following) if end else (following, contact)
            apart = (second.along - first.along - first.length + _WIDEST_JUNCTION) % ring_length
            meets = apart < 2 * _WIDEST_JUNCTION and following.other != contact.other
            beside[link] = following.other if meets else -1
            shape.open_end, shape.log_beside = not meets, following.length * own.scale if meets else 1.0
            shape.closed = length >= ring_length

            _measure_side(outlines, sides[link, 0], index, offset, outward, length, ahead, outward)
            index = contact.other_last if end else contact.other_first
            offset = contact.other_last_offset if end else contact.other_first_offset
            _measure_side(outlines, sides[link, 1], index, offset, -outward, length, ahead, -outward)
