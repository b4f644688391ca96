"""Areas and perimeters alone, for work that needs no other measure."""

import numpy as np

from toposhape.arrays import Floats
from toposhape.compiled import kernel
from toposhape.geometry.integrals import area_and_length
from toposhape.geometry.rings import Rings


@kernel
def areas_and_perimeters(rings: Rings) -> tuple[Floats, Floats]:
    """Of each row, in true metres; 0 where it has no polygon."""
    areas, perimeters = np.zeros(len(rings.note)), np.zeros(len(rings.note))
    for row in range(len(areas)):
        for ring in range(rings.row_starts[row], rings.row_starts[row + 1]):
            area, length = area_and_length(rings.xy, rings.ring_starts[ring], rings.ring_starts[ring + 1])
            areas[row] += area * rings.scale[row] ** 2
            perimeters[row] += length * rings.scale[row]
    return areas, perimeters
