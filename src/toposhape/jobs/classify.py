"""Giving each polygon a class."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.feedback import notice
from toposhape.files import (
    MapLike,
    ReadKeywords,
    ReadOptions,
    Result,
    Source,
    read_labels,
    text_array,
    to_arrow,
)
from toposhape.files.class_map import class_names
from toposhape.jobs.polygonize import open_polygons
from toposhape.jobs.train import learn
from toposhape.models import Model
from toposhape.pipeline.inputs import LabelLike, area_mask, with_label_column
from toposhape.pipeline.running import (
    ModelLike,
    Outputs,
    announce_unknown_codes,
    announce_unlikeness,
    as_model,
    chosen_model,
    deliver,
    likeliest,
    note_column,
    run_on,
    widened,
)
from toposhape.pipeline.view import MapView
from toposhape.tiles import Tiling

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_ORIGINS = text_array(["predicted", "given"])


def classify(
    map: MapLike,
    model: ModelLike | None = None,
    *,
    label: LabelLike | None = None,
    probabilities: bool = False,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show: Callable[[MapView], object] | None = None,
    tile_size: int | None = None,
    work_dir: str | PathLike[str] | None = None,
    scheduler: Any = None,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame | int":
    """Add ``pred_class``, ``pred_conf`` and ``pred_note`` to a map, and ``p_<class>`` if `probabilities` is set.

    With `label`, the codes that are there are kept and are evidence for their neighbours; with no `model`, one is
    learnt from them. With neither, the bundled model is used. A drawing that is mostly lines is polygonized first.

    Returns a GeoDataFrame or, with `out`, streams the rows to that file and returns their number. `show` is called
    with what a page needs to draw the result.
    """
    tiling = Tiling(tile_size, work_dir, scheduler)
    chosen = chosen_model(model, out)
    map, label = with_label_column(map, label)
    source = open_polygons(map, ReadOptions(**options), label, out=out, overwrite=overwrite)
    keep = area_mask(source)
    chosen, classes, given = _model_and_codes(source, chosen, label, seed)

    program = chosen.program(use_codes=given is not None)
    with run_on(source, program, given, keep=keep, out=out, tiling=tiling) as outputs:
        announce_unlikeness(chosen, outputs, keep)
        coding = _Coding(outputs, classes, given, chosen.classes if probabilities else None)
        delivered = deliver(Result(source, coding.columns, keep), out, overwrite)
        if show is not None:
            chances, codes, _ = coding.of_rows(slice(None))
            show(MapView(source, classes, widened(chances, len(classes)), codes, keep=keep, title=source.name))
        return delivered


def _model_and_codes(
    source: Source, model: Model | None, label: str | None, seed: int
) -> tuple[Model, pa.Array, Ints | None]:
    """The model to apply, the classes that a row can get (the model's first), and the codes that are there already."""
    if label is None:
        if source.class_map:
            notice("The class map changes nothing without `label=`: it renames codes that are read, not predictions.")
        model = model or as_model("starter")
        return model, model.classes, None
    labels = read_labels([source], label)
    chosen = model or learn([source], labels.codes, labels.classes, "context", seed, {})
    labels = labels.against(chosen.classes)
    if model is not None:
        announce_unknown_codes(model, labels.classes, "are kept but never predicted")
    return chosen, labels.classes, labels.codes[0]


@dataclass(frozen=True)
class _Coding:
    """Turns a model's outputs, and any codes that were given, into the added columns."""

    outputs: Outputs
    classes: pa.Array
    given: Ints | None
    with_probabilities: pa.Array | None  # the classes that get a column each

    def of_rows(self, rows: slice) -> tuple[Floats, Ints, Floats]:
        """Probabilities, codes and confidences. A given code has no probabilities: the model may have learnt it."""
        chances = self.outputs["probabilities"][rows]
        if self.given is None:
            return chances, *likeliest(chances)
        given = self.given[rows]
        chances = np.where(given[:, None] >= 0, np.nan, chances)
        codes, confidence = likeliest(chances)
        return chances, np.maximum(given, codes), confidence

    def columns(self, first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        rows = slice(first, first + len(batch))
        chances, codes, confidence = self.of_rows(rows)
        unrated = np.isnan(confidence)
        columns = {
            "pred_class": self.classes.take(to_arrow(codes, null=codes < 0)),
            "pred_conf": to_arrow(confidence, null=unrated),
        }
        if self.given is not None:
            columns["pred_from"] = _ORIGINS.take(to_arrow(unrated.view(np.uint8), null=codes < 0))
        if self.with_probabilities is not None:
            for name, column in zip(class_names(self.with_probabilities), chances.T, strict=True):
                columns[f"p_{name}"] = to_arrow(column, null=unrated)
        return columns | {"pred_note": note_column(self.outputs["note"][rows])}
