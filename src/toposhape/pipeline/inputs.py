"""From an open map to what the jobs work on: its metric frame, its rings, and the rows of the chosen area."""

from collections.abc import Iterator, Sequence, Sized
from os import PathLike
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.errors import InputError
from toposhape.files import MapLike, Source, to_arrow, unused_name
from toposhape.files.wkb import LINES, POINTS, type_codes
from toposhape.geometry import MetricFrame, Rings, metric_frame, read_boxes, read_rings
from toposhape.geometry.metric import telling_rows
from toposhape.tiles.halo import meeting

LabelLike: TypeAlias = str | Sequence[Any] | Array
"""A column's name or, for a map in memory, a label for each row."""

# Remembered, so that a map's notices about its coordinates are given once.
_frames: WeakKeyDictionary[Source, MetricFrame] = WeakKeyDictionary()


def with_label_column(map: MapLike, label: LabelLike | None) -> tuple[MapLike, str | None]:
    """The map and the name of its column of labels, which is added if the labels were given as values."""
    if label is None or isinstance(label, str):
        return map, label
    if not isinstance(label, Sized):
        return map, str(label)  # a frame's column may be named by a number
    if isinstance(map, str | PathLike | Source):
        raise InputError("For a map in a file, `label` must be the name of a column.")
    from toposhape.files.frames import as_frame, in_order_of

    frame = as_frame(map)
    if len(label) != len(frame):
        raise InputError(f"There are {len(label):,} labels for {len(frame):,} rows. Give one for each, or None.")
    name = unused_name("label", [str(column) for column in frame.columns])
    return frame.assign(**{name: in_order_of(map, label)}), name


def wkb_batches(source: Source) -> Iterator[pa.Array]:
    """The map's geometry, a batch of rows at a time."""
    return (source.wkb(batch) for batch in source.batches([source.geometry_column]))


def frame_of(source: Source, *, needs_polygons: bool = True) -> MetricFrame:
    """The plane in metres on which the whole map is measured."""
    if source not in _frames:
        _frames[source] = metric_frame(source.crs, source.metres_per_unit, _sample_of(source, needs_polygons))
    return _frames[source]


def _sample_of(source: Source, needs_polygons: bool) -> pa.Array:
    """The first batch that can say where the map is. A map with nothing to work on is refused."""
    sample, any_geometry = None, False
    for wkb in wkb_batches(source):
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
    return sample


def rings_in(source: Source) -> Rings:
    """Every row of the map, in memory."""
    frame = frame_of(source)
    return Rings.join([read_rings(wkb, frame) for wkb in wkb_batches(source)])


def rings_at(source: Source, rows: Ints) -> Rings:
    """The rows with these numbers, which must rise."""
    pieces, first, frame = [], 0, frame_of(source)
    for wkb in wkb_batches(source):
        start, stop = np.searchsorted(rows, [first, first + len(wkb)])
        pieces.append(read_rings(wkb.take(to_arrow(rows[start:stop] - first)), frame))
        first += len(wkb)
    return Rings.join(pieces)


def boxes_in(source: Source) -> Iterator[Floats]:
    """Each row's box on the metric plane, a batch at a time."""
    frame = frame_of(source)
    return (frame.boxes(read_boxes(wkb)) for wkb in wkb_batches(source))


def area_mask(source: Source) -> Bools | None:
    """Which rows have a polygon that meets the ``bbox`` option, or None without that option."""
    (mask,) = area_masks([source])
    return mask


def area_masks(sources: Sequence[Source]) -> list[Bools | None]:
    """`area_mask` for each of several maps, of which only one need meet the area."""
    bbox = sources[0].options.bbox
    if bbox is None:
        return [None] * len(sources)
    masks = [
        np.concatenate([np.zeros(0, bool), *(_meets(wkb, bbox) for wkb in wkb_batches(source))]) for source in sources
    ]
    if not any(mask.any() for mask in masks):
        raise nothing_in_area(*sources)
    return [*masks]


def nothing_in_area(*sources: Source) -> InputError:
    """The error for a ``bbox`` that misses every map."""
    subject = f"{sources[0].name} has" if len(sources) == 1 else f"The {len(sources):,} maps have"
    return InputError(
        f"{subject} no polygon that meets the `bbox=`. Give XMIN,YMIN,XMAX,YMAX in the map's own coordinates."
    )


def _meets(wkb: pa.Array, bbox: Sequence[float]) -> Bools:
    boxes = read_boxes(wkb)
    meets = meeting(boxes, np.array(bbox))
    # A box that crosses the edge may belong to a polygon that bends round the area.
    crossing = np.flatnonzero(meets & ((boxes[:, :2] < bbox[:2]) | (boxes[:, 2:] > bbox[2:])).any(axis=1))
    polygons = shapely.from_wkb([wkb[int(row)].as_py() for row in crossing], on_invalid="fix")
    meets[crossing] = shapely.intersects(shapely.box(*bbox), polygons)
    return meets
