"""Ways to redraw a polygon without changing its shape."""

import numpy as np
import shapely
from shapely import affinity

L = shapely.Polygon([(0, 0), (10, 0), (10, 4), (4, 4), (4, 7), (0, 7)])
NATIONAL_GRID = (491160, 5551830)


def with_rings(polygon, change):
    """The polygon with `change` applied to the open coordinates of each ring."""
    parts = []
    for part in shapely.get_parts(polygon):
        shell, *holes = (change(shapely.get_coordinates(ring)[:-1]) for ring in shapely.get_rings(part))
        parts.append(shapely.Polygon(shell, holes))
    return shapely.MultiPolygon(parts)


def regular(sides, radius=10.0):
    points = radius * np.exp(2j * np.pi * np.arange(sides) / sides)
    return shapely.Polygon(np.column_stack([points.real, points.imag]))


def star(seed, vertices=12):
    """A valid polygon with no symmetry."""
    random = np.random.default_rng(seed)
    turns = (np.arange(vertices) + random.uniform(0, 0.8, vertices)) / vertices
    points = random.uniform(3, 12, vertices) * np.exp(2j * np.pi * turns)
    return shapely.Polygon(np.column_stack([points.real, points.imag]))


def _rotated(polygon, degrees):
    return affinity.rotate(polygon, degrees, origin=(0, 0))


MOVES = {
    "rotated": lambda polygon: _rotated(polygon, 37),
    "quarter turn": lambda polygon: _rotated(polygon, 90),
    "shifted": lambda polygon: affinity.translate(polygon, *NATIONAL_GRID),
    "rotated and shifted": lambda polygon: affinity.translate(_rotated(polygon, 211.3), *NATIONAL_GRID),
    "mirrored": lambda polygon: _rotated(affinity.scale(polygon, -1, 1, origin=(0, 0)), 13),
    "next start": lambda polygon: with_rings(polygon, lambda xy: np.roll(xy, 1, axis=0)),
    "far start": lambda polygon: with_rings(polygon, lambda xy: np.roll(xy, len(xy) // 2, axis=0)),
    "reversed": lambda polygon: with_rings(polygon, lambda xy: xy[::-1]),
    "doubled vertices": lambda polygon: with_rings(polygon, lambda xy: np.repeat(xy, 2, axis=0)),
    "parts swapped": lambda polygon: shapely.MultiPolygon(list(shapely.get_parts(polygon)[::-1])),
    "added vertices": lambda polygon: with_rings(
        shapely.segmentize(_rotated(polygon, 71), 0.31), lambda xy: np.roll(xy, 2, axis=0)
    ),
}
