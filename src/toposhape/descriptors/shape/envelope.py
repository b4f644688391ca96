"""How a polygon fills its convex hull and its smallest enclosing rectangle."""

import numpy as np

from toposhape.arrays import Floats
from toposhape.compiled import kernel
from toposhape.descriptors.catalogue import Descriptor
from toposhape.geometry.hull import convex_hull, rectangle_round
from toposhape.geometry.integrals import area_and_length
from toposhape.geometry.rings import Rings, vertex_span

DESCRIPTORS = (
    Descriptor("length", "The longer side of the enclosing rectangle of least area", "m", scale_free=False),
    Descriptor("width", "Its shorter side", "m", scale_free=False),
    Descriptor("elongation", "length / width"),
    Descriptor("rect_fill", "A / (length · width): 1 for a rectangle"),
    Descriptor("solidity", "A over the area of the convex hull"),
    Descriptor("convexity", "The perimeter of the convex hull over P"),
    Descriptor("hull_round", "4π times the hull's area over its squared perimeter"),
)


@kernel
def measure(rings: Rings, out: Floats) -> None:
    order, hull = np.empty(2 * len(rings.xy), np.int64), np.empty((2 * len(rings.xy), 2))
    for row in range(len(out)):
        area = perimeter = 0.0
        for ring in range(rings.row_starts[row], rings.row_starts[row + 1]):
            ring_area, ring_length = area_and_length(rings.xy, rings.ring_starts[ring], rings.ring_starts[ring + 1])
            area, perimeter = area + ring_area, perimeter + ring_length
        start, stop = vertex_span(rings, row)
        size = convex_hull(rings.xy, start, stop, order, hull)
        hull_area, hull_perimeter = area_and_length(hull, 0, size)
        length, width, _, _ = rectangle_round(hull, size)
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = length, width, length / width, area / (length * width)
        out[row, 4], out[row, 5] = area / hull_area, hull_perimeter / perimeter
        out[row, 6] = 4 * np.pi * hull_area / hull_perimeter**2
