"""From an open map to what the jobs work on: its metric frame, its rings, and the rows of the chosen area."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.files import Source
from toposhape.geometry import MetricFrame, Rings, metric_frame, read_boxes, read_rings

# Remembered, so that a map's notices about its coordinates are given once.
_frames: WeakKeyDictionary[Source, MetricFrame] = WeakKeyDictionary()


def wkb_batches(source: Source) -> Iterator[pa.Array]:
    """The map's geometry, a batch of rows at a time."""
    return (source.wkb(batch) for batch in source.batches([source.geometry_column]))


def frame_of(source: Source) -> MetricFrame:
    """The plane in metres on which the whole map is measured."""
    if source not in _frames:
        sample = next((wkb for wkb in wkb_batches(source) if wkb.null_count < len(wkb)), None)
        if sample is None:
            remedy = "Check --where." if source.options.where else "Check the file and --layer."
            raise InputError(f"{source.name} has no geometry to work on. {remedy}")
        _frames[source] = metric_frame(source.crs, source.metres_per_unit, sample)
    return _frames[source]


def rings_in(source: Source) -> Rings:
    """Every row of the map, in memory."""
    frame = frame_of(source)
    return Rings.join([read_rings(wkb, frame) for wkb in wkb_batches(source)])


def area_mask(source: Source) -> Bools | None:
    """Which rows have a polygon that meets the ``bbox`` option, or None without that option."""
    if source.options.bbox is None:
        return None
    mask = np.concatenate([np.zeros(0, bool), *(_meets(wkb, source.options.bbox) for wkb in wkb_batches(source))])
    if not mask.any():
        raise InputError(
            f"No polygon of {source.name} meets the --bbox. Give XMIN,YMIN,XMAX,YMAX in the map's own coordinates."
        )
    return mask


def _meets(wkb: pa.Array, bbox: tuple[float, float, float, float]) -> Bools:
    import shapely

    boxes = read_boxes(wkb)
    low, high = boxes[:, :2], boxes[:, 2:]
    meets: Bools = ((high >= bbox[:2]) & (low <= bbox[2:])).all(axis=1)
    # A box that crosses the edge may belong to a polygon that bends round the area.
    crossing = np.flatnonzero(meets & ((low < bbox[:2]) | (high > bbox[2:])).any(axis=1))
    polygons = shapely.from_wkb([wkb[int(row)].as_py() for row in crossing], on_invalid="fix")
    meets[crossing] = shapely.intersects(shapely.box(*bbox), polygons)
    return meets
