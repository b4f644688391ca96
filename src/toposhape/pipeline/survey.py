"""The plain facts of a map's geometry, in one streaming pass."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.geometry import Rings, read_rings
from toposhape.geometry.sizes import areas_and_perimeters
from toposhape.pipeline.map import Map


class Survey(NamedTuple):
    """One entry for each row."""

    areas: Floats  # square metres; NaN where there is no polygon
    vertices: Ints
    notes: Ints


def survey(map: Map) -> Survey:
    pieces = (_survey_of(read_rings(wkb, map.frame)) for wkb in map.geometry())
    return Survey(*(np.concatenate(column) for column in zip(*pieces, strict=True)))


def _survey_of(rings: Rings) -> Survey:
    areas = np.where(rings.present, areas_and_perimeters(rings)[0], np.nan)
    return Survey(areas, np.diff(rings.ring_starts[rings.row_starts]), rings.note)
