"""Finding the polygons of a coded map whose codes are wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.files import (
    MapLike,
    ReadKeywords,
    ReadOptions,
    Result,
    Source,
    check_output,
    open_map,
    read_labels,
    to_arrow,
)
from toposhape.files.class_map import class_names, label_text
from toposhape.files.columns import listed
from toposhape.models import Model
from toposhape.models.audit import Inspection, Mistakes, cross_fitted, reasons_for
from toposhape.pipeline.inputs import LabelLike, area_mask, with_label_column
from toposhape.pipeline.running import (
    MATCH_CODES,
    ModelLike,
    announce_unknown_codes,
    announce_unlikeness,
    chosen_model,
    deliver,
    likeliest,
    note_column,
    run_on,
    widened,
)
from toposhape.pipeline.sampling import training_sample
from toposhape.pipeline.view import MapView
from toposhape.text import percent, table
from toposhape.threads import in_chunks
from toposhape.tiles import Tiling

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class ErrorEstimate:
    """For each given class: the codes judged, how many are expected to be wrong, and how many are probably so."""

    classes: list[Any]
    coded: list[int]
    expected_wrong: list[float]  # the sum of the suspicions
    probably_wrong: list[int]  # suspicion above a half

    def __str__(self) -> str:
        rows = [*zip(self.classes, self.coded, self.expected_wrong, self.probably_wrong, strict=True)]
        rows.append(("all", sum(self.coded), sum(self.expected_wrong), sum(self.probably_wrong)))
        lines = [
            [label_text(label), f"{coded:,}", f"{expected:,.0f}", percent(expected / coded), f"{probable:,}"]
            for label, coded, expected, probable in rows
            if coded
        ]
        return table([["Coded as", "Polygons", "Estimated wrong", "Share", "Suspicion over 0.5"], *lines])


def audit(
    map: MapLike,
    label: LabelLike | None = None,
    *,
    model: ModelLike | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show: Callable[[MapView], object] | None = None,
    estimate: Callable[[ErrorEstimate], object] | None = None,
    tile_size: int | None = None,
    work_dir: str | PathLike[str] | None = None,
    scheduler: Any = None,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame | int":
    """Add ``suspicion``, the probability that each code is wrong, with ``pred_class``, ``pred_conf`` and ``reason``.

    With no `model`, the map's own codes are learnt from. A polygon's own code has no say in its ``pred_class``.

    Returns a GeoDataFrame or, with `out`, streams the rows to that file and returns their number. `estimate` is called
    with the number of wrong codes by class, and `show` with what a page needs to draw the result.
    """
    tiling = Tiling(tile_size, work_dir, scheduler)
    chosen = chosen_model(model, out)
    map, label = with_label_column(map, label)
    source = open_map(map, ReadOptions(**options))
    if out is not None:
        check_output(out, [source], overwrite=overwrite)
    keep = area_mask(source)
    inspection, classes, codes = _prepare(source, label, chosen, seed)
    with run_on(source, inspection, inspection.marked(codes), keep=keep, out=out, tiling=tiling) as outputs:
        if chosen is not None:
            announce_unlikeness(chosen, outputs, keep)
        judged = codes if keep is None else np.where(keep, codes, -1)
        mistakes = Mistakes.fit(outputs, judged, self_taught=inspection.self_taught)
        suspicion = np.concatenate(
            in_chunks(lambda start, stop: mistakes.suspicion(outputs, judged, slice(start, stop)), len(codes))
        )

        def columns(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
            rows = slice(first, first + len(batch))
            suggested, confidence = likeliest(outputs["probabilities"][rows])
            return {
                "pred_class": classes.take(to_arrow(suggested, null=suggested < 0)),
                "pred_conf": to_arrow(confidence, null=suggested < 0),
                "suspicion": to_arrow(suspicion[rows], null=np.isnan(suspicion[rows])),
                "reason": reasons_for(outputs, codes, classes, rows),
                "pred_note": note_column(outputs["note"][rows]),
            }

        delivered = deliver(Result(source, columns, keep), out, overwrite)
        if estimate is not None:
            estimate(_estimate(classes, codes, suspicion))
        if show is not None:
            reasons = pa.chunked_array(
                in_chunks(lambda start, stop: reasons_for(outputs, codes, classes, slice(start, stop)), len(codes))
            )
            chances = widened(outputs["probabilities"], len(classes))
            show(MapView(source, classes, chances, likeliest(chances)[0], codes, suspicion, reasons, keep, source.name))
        return delivered


def _prepare(source: Source, label: str | None, model: Model | None, seed: int) -> tuple[Inspection, pa.Array, Ints]:
    """What to run, the classes (any model's first), and each row's code."""
    labels = read_labels([source], label)
    if model is None:
        (sample,) = training_sample([source], labels.codes, seed=seed)
        inspection = cross_fitted(sample.rings, sample.codes, labels.classes, seed=seed, rows=sample.rows)
        return inspection, labels.classes, labels.codes[0]
    labels, known = labels.against(model.classes), len(model.classes)
    if not np.any((labels.codes[0] >= 0) & (labels.codes[0] < known)):
        names = class_names(labels.classes)
        raise InputError(
            f"The model knows {listed(names[:known])}, and none of this map's codes ({listed(names[known:])}). "
            f"{MATCH_CODES}"
        )
    announce_unknown_codes(model, labels.classes, "get no suspicion")
    return Inspection.of(model), labels.classes, labels.codes[0]


def _estimate(classes: pa.Array, codes: Ints, suspicion: Floats) -> ErrorEstimate:
    judged = ~np.isnan(suspicion)
    codes, suspicion = codes[judged], suspicion[judged]
    tallies = [(codes, None), (codes, suspicion), (codes[suspicion > 0.5], None)]
    return ErrorEstimate(
        classes.to_pylist(), *(np.bincount(*tally, minlength=len(classes)).tolist() for tally in tallies)
    )
