"""Rows of houses, with their gardens and sheds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely import affinity

Feature = tuple[str, shapely.Geometry]

_FAR = 60.0  # metres; past the edge of any block


class Style(NamedTuple):
    """A kind of house. Lengths are in metres."""

    homes: int  # under one roof
    width: float
    depth: float
    side_gap: float
    setback: float


TERRACE = Style(homes=6, width=5.2, depth=8.0, side_gap=1.2, setback=3.0)
SEMI_DETACHED = Style(homes=2, width=6.2, depth=8.5, side_gap=2.8, setback=6.0)
DETACHED = Style(homes=1, width=10.0, depth=9.0, side_gap=3.2, setback=7.5)


def row_of_houses(frontage: shapely.LineString, land: shapely.Polygon, rng: np.random.Generator) -> list[Feature]:
    """Features that cover `land`, bottom first, with houses that face the frontage from its left."""
    style = (TERRACE, SEMI_DETACHED, DETACHED)[rng.integers(3)]
    count = max(1, int(frontage.length / (style.homes * style.width + 2 * style.side_gap)))
    span = frontage.length / count
    features: list[Feature] = [("garden", land)]
    for group in range(count):
        ends = shapely.line_interpolate_point(frontage, [group * span, (group + 1) * span])
        start, end = shapely.get_coordinates(ends)
        cos, sin = (end - start) / np.linalg.norm(end - start)
        for kind, shape in _plots(style, span, rng, is_first=group == 0):
            placed = affinity.affine_transform(shape, [cos, -sin, sin, cos, *start])
            if kind == "garden":
                features.append((kind, placed & land))
            elif land.contains(placed):
                features.append((kind, placed))
    return sorted(features, key=lambda feature: feature[0] == "building")


def _plots(style: Style, span: float, rng: np.random.Generator, *, is_first: bool) -> Iterator[Feature]:
    """The homes under one roof, with the street along the x axis from 0 to `span`."""
    width = style.width * rng.uniform(0.92, 1.05)
    walls = (span - style.homes * width) / 2 + width * np.arange(style.homes + 1)
    fences = [0.0, *walls[1:-1], span]
    front = style.setback + rng.uniform(0, 1.2)
    back = front + style.depth * rng.uniform(0.9, 1.1)
    for home in range(style.homes):
        # Each garden runs on under the next, so that a bend in the street opens no gap between them.
        left = -_FAR if is_first and home == 0 else fences[home]
        yield "garden", shapely.box(left, -_FAR, span + _FAR, front + 2)
        yield "garden", shapely.box(left, front + 2, span + _FAR, _FAR)

        house = shapely.box(walls[home], front, walls[home + 1], back)
        if rng.random() < 0.5:
            wing = walls[home] + home % 2 * width / 2
            house |= shapely.box(wing, front, wing + width / 2, back + rng.uniform(2, 4))
        yield "building", house
        if rng.random() < 0.4:
            x, y = fences[home] + 0.8, back + rng.uniform(6, 10)
            yield "building", shapely.box(x, y, x + rng.uniform(2, 3), y + rng.uniform(2.5, 4.5))
