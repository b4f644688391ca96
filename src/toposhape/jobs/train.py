"""Learning from coded maps."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypedDict, Unpack, cast

import pyarrow as pa
import shapely

from toposhape.arrays import Ints
from toposhape.choices import check_choice
from toposhape.feedback import notice
from toposhape.files import MapLike, ReadKeywords, ReadOptions, Source, check_path, open_map, read_labels
from toposhape.files.columns import listed
from toposhape.models import METHODS, Model, fit
from toposhape.pipeline.inputs import LabelLike, area_masks, with_label_column
from toposhape.pipeline.sampling import only_within, training_sample, with_taught_classes


class MethodKeywords(TypedDict, total=False):
    """The settings of the methods "bayes" and "nearest-mean"."""

    rule: str | None
    group: str | None
    moments: str | None
    values: str | None
    points: int | None


class TrainKeywords(ReadKeywords, MethodKeywords, total=False):
    pass


def train(
    maps: "MapLike | Sequence[MapLike]",
    label: LabelLike | None = None,
    *,
    method: str = "context",
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[TrainKeywords],
) -> Model:
    """Learn the classes in a column from one map or a list of maps, and save the model to `out` if that is given.

    Polygons with no label still serve as their neighbours' context. Of a large map, whole blocks are sampled.
    """
    check_choice("method", method, METHODS)
    reading, settings = split_options(options)
    labelled = [with_label_column(map, label) for map in _separate(maps, reading)]
    sources = [open_map(map, reading) for map, _ in labelled]
    if out is not None:
        check_path(out, sources, overwrite=overwrite)
    areas = dict(zip(sources, area_masks(sources), strict=True))
    met = [source for source in sources if (area := areas[source]) is None or area.any()]
    if missed := [source.name for source in sources if source not in met]:
        notice(f"Left out, since no polygon meets the `bbox=`: {listed(missed, 10)}.")
    labels = read_labels(met, labelled[0][1])
    codes = [only_within(areas[source], own) for source, own in zip(met, labels.codes, strict=True)]
    model = learn(met, codes, labels.classes, method, seed, settings)
    if out is not None:
        model.save(out, overwrite=overwrite)
    return model


def learn(
    sources: Sequence[Source],
    codes: Sequence[Ints],
    classes: pa.Array,
    method: str,
    seed: int,
    settings: MethodKeywords,
) -> Model:
    """Train on maps that are open, or on a sample of them."""
    samples, taught = with_taught_classes(training_sample(sources, codes, seed=seed), classes)
    return fit(method, [(sample.rings, sample.codes) for sample in samples], taught, seed=seed, **settings)


def split_options(options: TrainKeywords) -> tuple[ReadOptions, MethodKeywords]:
    """Part the keywords that say how to read a map from those that set up a method."""
    reading: dict[str, Any] = dict(options)
    settings = {name: reading.pop(name) for name in MethodKeywords.__annotations__ if name in reading}
    return ReadOptions(**reading), cast(MethodKeywords, settings)


def _separate(maps: "MapLike | Sequence[MapLike]", options: ReadOptions) -> "Sequence[MapLike]":
    """Each item of a list is a map of its own, unless the items are polygons, or layers or chunks of one map."""
    if not isinstance(maps, list | tuple) or not maps or options.label_from_layer or options.profile:
        return [maps]
    return [maps] if maps[0] is None or isinstance(maps[0], shapely.Geometry) else maps
