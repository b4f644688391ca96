"""Choosing a map's metric frame from as little of its geometry as will do."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from toposhape.errors import InputError
from toposhape.files import Source
from toposhape.files.wkb import LINES, POINTS, type_codes
from toposhape.geometry import MetricFrame, metric_frame
from toposhape.geometry.metric import telling_rows


def frame_for(source: Source, geometry: Iterable[pa.Array], *, needs_polygons: bool) -> MetricFrame:
    """The frame of the first batch that can say where the map is. A map with nothing to work on is refused."""
    sample, any_geometry = None, False
    for wkb in geometry:
        if wkb.null_count == len(wkb):
            continue
        any_geometry = True
        if not needs_polygons or not np.isin(type_codes(wkb) % 1000, (0, *POINTS, *LINES)).all():
            sample = wkb
            if len(telling_rows(wkb)):
                break
    if not any_geometry:
        raise InputError(f"{source.name} has no geometry to work on. Check the file, `layer=` and `where=`.")
    if sample is None:
        raise InputError(
            f"{source.name} has no polygons. Check `layer=` and `where=` or, for line-work, run `toposhape.polygonize`."
        )
    return metric_frame(source.crs, source.metres_per_unit, sample)
