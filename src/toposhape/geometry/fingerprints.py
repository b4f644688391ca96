"""Hashes by which a model recognises the polygons that it learnt from, without holding their geometry."""

import numpy as np

from toposhape.arrays import Ints
from toposhape.compiled import kernel
from toposhape.geometry.integrals import centroid, edge_directions, squared
from toposhape.geometry.rings import Rings, vertex_span

# Ratios survive reprojection to about a millionth, whereas a national grid may change sizes by a thousandth.
_RATIO_STEP, _LOG_SIZE_STEP = 1e-5, 0.03
_MULTIPLIER = 1_000_003


@kernel
def shape_fingerprints(rings: Rings) -> Ints:
    """A 32-bit hash of each polygon's rounded size and three ratios, or 0 where there is no polygon.

    It is the same wherever the polygon lies, however it is turned or digitised, and nearly always in another CRS.
    """
    fingerprints = np.zeros(len(rings.note), np.uint32)
    for row in range(len(fingerprints)):
        if rings.row_starts[row] == rings.row_starts[row + 1]:
            continue
        area, centre = centroid(rings, row)
        perimeter, axis, _, _ = edge_directions(rings, row)
        (start, stop), reach = vertex_span(rings, row), 0.0
        for vertex in range(start, stop):
            reach = max(reach, squared(complex(rings.xy[vertex, 0], rings.xy[vertex, 1]) - centre))
        digest = round(np.log(perimeter * rings.scale[row]) / _LOG_SIZE_STEP)
        for ratio in (4 * np.pi * area / perimeter**2, 2 * np.sqrt(reach) / perimeter, np.sqrt(squared(axis))):
            digest = (digest * _MULTIPLIER + round(ratio / _RATIO_STEP)) % (2**32 - 5)
        fingerprints[row] = digest
    return fingerprints
