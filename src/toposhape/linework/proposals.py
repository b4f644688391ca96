"""Short links that might close a gap: from each loose end or corner to the lines near it."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry.boxes import overlapping
from toposhape.linework.plane import ROUNDING, boxes_round

# Real faces have narrow necks, so a corner is taken to touch a line only when it misses by a drafting slip.
CORNER_REACH = 0.01  # metres
_LEAST_CORNER = np.radians(20)  # gentler bends are left alone, or a curve would be tied to its tangent
_AHEAD = np.radians(70)


class Proposals(NamedTuple):
    """Each link runs from a node to a point some way along a segment. The likeliest come first."""

    node: Ints
    segment: Ints
    along: Floats  # from 0 to 1
    is_ahead: Bools  # whether the link carries a loose end onward, and does not turn aside
    loose_ends: Ints  # every node at which a line stops, with a link to try or not


def propose(metres: Array, ends: Ints, gap: float) -> Proposals:
    """Every link of at most `gap` metres from a loose end, and of at most `CORNER_REACH` from a corner."""
    first, second = ends.T
    start, stop = metres[first], metres[second]
    degree, heading = _headings(len(metres), first, second, (stop - start) / abs(stop - start))
    # Two tracings of one line may stop at the same node, which is then a loose end for all that.
    is_loose = (degree > 0) & (abs(heading) > degree * (1 - 1e-9))
    is_corner = (degree > 2) | (abs(heading) > 2 * np.sin(_LEAST_CORNER / 2))
    reach = np.where(is_loose, gap, min(gap, CORNER_REACH)) + ROUNDING

    nodes = np.flatnonzero(is_corner)
    margin = reach[nodes] * (1 + 1j)
    i, near = overlapping(boxes_round(metres[nodes] - margin, metres[nodes] + margin), boxes_round(start, stop))
    is_other = (first[near] != nodes[i]) & (second[near] != nodes[i])
    node, near = nodes[i[is_other]], near[is_other]

    here, span = metres[node], stop[near] - start[near]
    onward = np.where(is_loose[node], heading[node] / degree[node], 0)
    along, is_extension = _aim(start[near] - here, span, onward, reach[node])
    link = start[near] + along * span - here
    # A line that stops short was meant to go straight on, so an extension beats any link but a far shorter one.
    order = np.argsort(abs(link) * np.where(is_extension, 0.25, 1), kind="stable")
    order = order[(abs(link) <= reach[node])[order]]
    is_ahead = (link * onward.conj()).real > np.cos(_AHEAD) * abs(link)
    return Proposals(node[order], near[order], along[order], is_ahead[order], np.flatnonzero(is_loose))


def _headings(count: int, first: Ints, second: Ints, direction: Array) -> tuple[Ints, Array]:
    """How many segments meet at each node, and the sum of the directions in which they arrive."""
    heading = np.zeros(count, complex)
    np.add.at(heading, second, direction)
    np.subtract.at(heading, first, direction)
    return np.bincount(first, minlength=count) + np.bincount(second, minlength=count), heading


def _aim(start: Array, span: Array, onward: Array, reach: Floats) -> tuple[Floats, Bools]:
    """How far along each segment to aim from the origin: straight on if that hits it within reach, else its nearest."""
    slack = ROUNDING / abs(span)
    with np.errstate(divide="ignore", invalid="ignore"):  # a parallel segment is never hit
        hit = -(start * onward.conj()).imag / (span * onward.conj()).imag
        distance = ((start + hit * span) * onward.conj()).real
    is_extension = (hit >= -slack) & (hit <= 1 + slack) & (distance >= 0) & (distance <= reach)
    along = np.where(is_extension, hit, -(start / span).real)
    return np.select([along < slack, along > 1 - slack], [0, 1], along), is_extension
