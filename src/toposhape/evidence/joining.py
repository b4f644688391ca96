"""The spatial join of lines and points to a map's polygons, which are streamed past them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.evidence.boundaries import SLOTS, stretches_of
from toposhape.evidence.inside import points_inside
from toposhape.evidence.marks import LEFT, RIGHT, Marks, equal_parts
from toposhape.evidence.table import Column, Role, columns_by_type
from toposhape.geometry import Rings
from toposhape.geometry.sizes import areas_and_perimeters

REACH = 0.3  # metres within which a line runs along an outline

_SPACING = 3.0  # metres between the points that stand for a line inside a polygon
_SHORTEST_INSIDE = 0.2  # metres; anything less is a line that overshoots a corner


def spatial_join(
    marks: Marks, types: Sequence[tuple[str, str]], batches: Callable[[], Iterable[Rings]], reach: float = REACH
) -> list[Column]:
    """Measure each of `types`, a source and a type for each kind of mark, at every row that it touches."""
    sizes: list[Floats] = []

    def measured() -> Iterator[Rings]:
        for rings in batches():
            areas, perimeters = areas_and_perimeters(rings)
            sizes.append(np.array([areas, perimeters / rings.scale, rings.scale]))
            yield rings

    marks = marks.in_pieces()
    stretches = stretches_of(marks.ends, batches() if len(marks.ends) else (), reach)
    ends = _ends_of(stretches, marks.ends)
    lengths, kinds = np.abs(ends[:, 1] - ends[:, 0]), marks.line_kinds[stretches["segment"]]

    loose = np.flatnonzero((stretches["left"] < 0) & (stretches["right"] < 0) & (lengths > _SHORTEST_INSIDE))
    part_of, low, high = equal_parts(lengths[loose], _SPACING)
    stretch = loose[part_of]
    samples = ends[stretch, 0] + (ends[stretch, 1] - ends[stretch, 0]) * (low + high) / 2
    point, row = points_inside(np.append(samples, marks.points), measured())
    areas, perimeters, scales = np.hstack(sizes)

    sample, host = point[point < len(samples)], row[point < len(samples)]
    metres = lengths[stretch[sample]] * (high - low)[sample] * scales[host]
    columns = columns_by_type(types, Role.LINES_INSIDE, kinds[stretch[sample]], host, metres)

    point_kinds, host = marks.point_kinds[point[point >= len(samples)] - len(samples)], row[point >= len(samples)]
    counts = columns_by_type(types, Role.POINTS_INSIDE, point_kinds, host, np.ones(len(host)))
    columns += counts
    columns += [Column(c.measure._replace(role=Role.DENSITY), c.rows, c.values / areas[c.rows]) for c in counts]

    own, other = np.append(stretches["left"], stretches["right"]), np.append(stretches["right"], stretches["left"])
    inner_sides = marks.inner_sides[stretches["segment"]]
    is_enclosed = np.append(inner_sides & LEFT, inner_sides & RIGHT) > 0
    for role, chosen in ((Role.ALONG, own >= 0), (Role.ENCLOSED, (own >= 0) & is_enclosed)):
        stretch = np.flatnonzero(chosen) % max(len(stretches), 1)
        shares = lengths[stretch] / perimeters[own[chosen]]
        columns += columns_by_type(types, role, kinds[stretch], own[chosen], shares, other[chosen])
    return columns


def _ends_of(stretches: Array, segments: Array) -> Array:
    start, stop = segments[stretches["segment"]].T
    shares = np.column_stack([stretches["first"], stretches["stop"]]) / SLOTS
    return np.asarray(start[:, None] + (stop - start)[:, None] * shares)
