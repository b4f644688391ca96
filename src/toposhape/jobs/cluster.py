"""Grouping a map with no labels into families of shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.feedback import progress
from toposhape.files import MapLike, ReadKeywords, ReadOptions, Result, Source, check_output, open_map, to_arrow
from toposhape.geometry import read_rings
from toposhape.limits import MAX_CLASSES
from toposhape.models.clustering import CLEAR_SILHOUETTE, find_clusters, shape_features
from toposhape.pipeline.inputs import area_mask, frame_of, wkb_batches
from toposhape.pipeline.running import announce_notes, deliver, note_column

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Grouping:
    """A map's polygons in named groups."""

    source: Source
    names: list[str]
    numbers: Ints  # of each row's group, or -1
    features: Floats  # by which each row's shape is compared
    silhouette: float | None = None

    @property
    def remark(self) -> str:
        """How far the groups stand apart, in words."""
        if self.silhouette is None:
            return ""
        if self.silhouette >= CLEAR_SILHOUETTE:
            return f"The clusters are distinct (silhouette {self.silhouette:.2f})."
        return f"The clusters grade into one another (silhouette {self.silhouette:.2f}), with no sharp borders."


def cluster(
    map: MapLike,
    *,
    clusters: int | None = None,
    with_size: bool = False,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show: Callable[[Grouping], object] | None = None,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame | int":
    """Group polygons of like shape, and add each one's ``cluster``, numbered from 0 for the largest.

    The number of `clusters` is chosen unless it is given. Size counts only `with_size`. Returns the map with the
    new column or, with `out`, writes it and returns the number of rows. `show` is called with what was found.
    `toposhape.gallery` draws the clusters.

    >>> import shapely
    >>> shapes = [shapely.box(0, 0, 9, 9), shapely.box(0, 0, 80, 2), shapely.box(0, 0, 30, 32), None]
    >>> cluster(shapes, units="m")["cluster"].tolist()
    [0, 1, 0, <NA>]
    """
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= clusters <= MAX_CLASSES):
        raise InputError(f"The number of clusters must be a whole number from 1 to {MAX_CLASSES:,}, not {clusters!r}.")
    source = open_map(map, ReadOptions(**options))
    if out is not None:
        check_output(out, [source], overwrite=overwrite)
    keep = area_mask(source)
    features, notes = measure_shapes(source, with_size=with_size)
    announce_notes(notes, keep)
    members = np.isfinite(features[:, 0]) & (True if keep is None else keep)
    if not members.any():
        raise InputError(f"{source.name} has no polygons to cluster. Check `layer=` and `where=`.")
    found = find_clusters(features[members], clusters, seed=seed)
    numbers = np.full(len(features), -1, np.int32)
    numbers[members] = found.numbers

    def added(start: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        rows = slice(start, start + len(batch))
        return {"cluster": to_arrow(numbers[rows], null=numbers[rows] < 0), "pred_note": note_column(notes[rows])}

    delivered = deliver(Result(source, added, keep), out, overwrite)
    if show is not None:
        names = [f"Cluster {number}" for number in range(numbers.max() + 1)]
        show(Grouping(source, names, numbers, features, found.silhouette))
    return delivered


def measure_shapes(source: Source, *, with_size: bool = False) -> tuple[Floats, Ints]:
    """Each row's features and note. Only one batch of geometry is in memory at a time."""
    frame, features, notes = frame_of(source), [], []
    for wkb in progress(wkb_batches(source), "Measuring"):
        rings = read_rings(wkb, frame)
        features.append(shape_features(rings, with_size=with_size))
        notes.append(rings.note)
    return np.concatenate(features), np.concatenate(notes)
