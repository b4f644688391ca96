"""Dividing open country into parcels."""

from collections.abc import Iterator

import numpy as np
import shapely

from training.canvas import cut, line_across, long_axis, turned


def parcels(area: shapely.Polygon, size: float, rng: np.random.Generator) -> Iterator[shapely.Polygon]:
    """Parcels of roughly `size` square metres: compact fields, and bundles of parallel strips."""
    if area.area < size * rng.lognormal(0.4, 0.6):
        yield area
        return
    axis, length, width = long_axis(area)
    normal = turned(axis, rng.normal(0, 0.12))
    if area.area < 12 * size and rng.random() < 0.4:
        gaps = rng.lognormal(0, 0.5, int(np.clip(area.area / size * 1.5, 2, max(length / 6, 2))))
        normal = turned(normal, np.pi / 2 * (width > 8 * len(gaps) and rng.random() < 0.3))
        yield from cut(area, [line_across(area, normal, share) for share in np.cumsum(gaps)[:-1] / gaps.sum()])
        return
    line = line_across(area, normal, rng.uniform(0.3, 0.7))
    bends = shapely.get_coordinates(line.segmentize(rng.uniform(20, 120)))
    bends[1:-1] += normal * rng.normal(0, rng.uniform(0, 3), (len(bends) - 2, 1))
    halves = cut(area, [shapely.LineString(bends)])
    for half in halves:
        yield from parcels(half, size, rng) if len(halves) > 1 else [half]
