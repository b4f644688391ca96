"""The plain facts of a map's geometry, in one streaming pass."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import kernel
from toposhape.files import Source
from toposhape.geometry import Rings, read_rings
from toposhape.geometry.integrals import centroid
from toposhape.jobs.inputs import frame_of, wkb_batches


class Survey(NamedTuple):
    """One entry for each row."""

    areas: Floats  # square metres; NaN where there is no polygon
    vertices: Ints
    notes: Ints


def survey(source: Source) -> Survey:
    frame = frame_of(source)
    pieces = (_survey_of(read_rings(wkb, frame)) for wkb in wkb_batches(source))
    return Survey(*map(np.concatenate, zip(*pieces, strict=True)))


def _survey_of(rings: Rings) -> Survey:
    return Survey(_areas(rings), np.diff(rings.ring_starts[rings.row_starts]), rings.note)


@kernel
def _areas(rings: Rings) -> Floats:
    areas = np.full(len(rings.note), np.nan)
    for row in range(len(areas)):
        if rings.row_starts[row] < rings.row_starts[row + 1]:
            areas[row] = centroid(rings, row)[0] * rings.scale[row] ** 2
    return areas
