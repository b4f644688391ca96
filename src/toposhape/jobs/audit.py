"""Finding the polygons of a coded map whose codes are wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files import MapLike, to_arrow
from toposhape.files.class_map import class_names, label_text
from toposhape.files.columns import listed
from toposhape.keywords import checks_keywords
from toposhape.models import Model, ModelLike, chosen_model
from toposhape.models.audit import Inspection, NoiseModel, cross_fit, reasons_for
from toposhape.models.notices import MATCH_CODES, announce_drift, announce_unknown_codes
from toposhape.pipeline import LabelLike, Map, Predictions, RunKeywords, deliver, open_input
from toposhape.pipeline.sampling import training_sample
from toposhape.pipeline.view import MapView
from toposhape.text import percent, table
from toposhape.threads import in_chunks
from toposhape.tiles import Bundle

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


@overload
def audit(
    map: MapLike,
    label: LabelLike | None = ...,
    *,
    model: ModelLike | None = ...,
    seed: int = ...,
    out: None = ...,
    overwrite: bool = ...,
    show: Callable[[MapView], object] | None = ...,
    estimate: Callable[[ErrorEstimate], object] | None = ...,
    **options: Unpack[RunKeywords],
) -> "GeoDataFrame": ...
@overload
def audit(
    map: MapLike,
    label: LabelLike | None = ...,
    *,
    model: ModelLike | None = ...,
    seed: int = ...,
    out: str | PathLike[str],
    overwrite: bool = ...,
    show: Callable[[MapView], object] | None = ...,
    estimate: Callable[[ErrorEstimate], object] | None = ...,
    **options: Unpack[RunKeywords],
) -> int: ...
@checks_keywords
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
    **options: Unpack[RunKeywords],
) -> "GeoDataFrame | int":
    """Add ``suspicion``, the probability that each code is wrong, with ``pred_class``, ``pred_conf`` and ``reason``.

    A polygon's own code has no say in its ``pred_class``.

    Parameters
    ----------
    map : GeoDataFrame, path, list of paths, or geometries
        The polygons, with their neighbours.
    label : str or sequence
        The column of codes to check.
    model : Model or path, optional
        The model to judge by. By default the map's own codes are learnt, by cross-fitting.
    seed : int
        The seed of every random choice.
    out : path, optional
        Stream the rows to this file, whose extension chooses the format.
    overwrite : bool
        Replace an `out` that is there already.
    show : callable, optional
        Called with what a page needs to draw the result.
    estimate : callable, optional
        Called with the estimated number of wrong codes in each class, which prints as a table.
    **options
        How to read the map and run its tiles: see `ReadKeywords` and `RunKeywords`.

    Returns
    -------
    GeoDataFrame or int
        The map with the added columns or, with `out`, the number of rows written.
    """
    chosen = chosen_model(model, out)
    opened = open_input(map, label, out=out, overwrite=overwrite, **options)
    labels = opened.labels if chosen is None else opened.labels.against(chosen.classes)
    classes, codes = labels.classes, labels.codes[0]
    judged = opened.within_area(codes)
    if chosen is None:
        inspection, carried = _cross_fitted(opened, seed)
    else:
        _check_some_are_known(chosen, classes, judged)
        announce_unknown_codes(chosen.classes, classes, "get no suspicion")
        inspection, carried = Inspection.of(chosen), {}

    with opened.run(inspection, out=out, codes=codes, **carried) as outputs:
        judged = np.where(np.isnan(outputs["probabilities"][:, 0]), -1, judged)
        _check_some_are_known(chosen, classes, judged)
        if chosen is not None:
            announce_drift(chosen.warnings, outputs, opened.area)
            _announce_learnt(chosen, outputs, judged)
        noise = NoiseModel.fit(outputs, judged, cross_fitted=inspection.cross_fitted)
        suspicion = np.concatenate(in_chunks(lambda *rows: noise.suspicion(outputs, judged, slice(*rows)), len(codes)))

        def columns(rows: slice) -> dict[str, pa.Array]:
            return Predictions.of(classes, outputs["probabilities"][rows]).columns(
                outputs["note"][rows],
                suspicion=to_arrow(suspicion[rows], null=np.isnan(suspicion[rows])),
                reason=reasons_for(outputs, codes, classes, rows),
            )

        delivered = deliver(opened, columns, out, overwrite)
        if estimate is not None:
            estimate(_estimate(classes, codes, suspicion))
        if show is not None:
            reasons = in_chunks(lambda *rows: reasons_for(outputs, codes, classes, slice(*rows)), len(codes))
            view = MapView.of(opened, Predictions.of(classes, np.array(outputs["probabilities"])))
            show(replace(view, given=codes, suspicion=suspicion, reasons=pa.chunked_array(reasons)))
        return delivered


def _cross_fitted(map: Map, seed: int) -> tuple[Inspection, dict[str, Ints]]:
    """What to run, and each row's fold. No network has learnt a row outside the sample, so any may judge it."""
    (sample,) = training_sample([map], map.labels.codes, seed=seed)
    fold = np.zeros(map.rows, np.int16)
    inspection, fold[sample.columns["row"]] = cross_fit(sample, map.labels.classes, seed=seed)
    return inspection, {"fold": fold}


def _check_some_are_known(model: Model | None, classes: pa.Array, judged: Ints) -> None:
    found = np.flatnonzero(np.bincount(judged + 1)[1:])
    if not len(found):
        raise InputError("No polygon has a code to check. Check `label=`, `where=` and `bbox=`.")
    if model is not None and found[0] >= len(model.classes):
        names = class_names(classes)
        raise InputError(
            f"The model knows {listed(class_names(model.classes))}, and none of this map's codes "
            f"({listed(names[code] for code in found)}). {MATCH_CODES}"
        )


def _announce_learnt(model: Model, outputs: Bundle, judged: Ints) -> None:
    learnt = model.learnt_rows(outputs["fingerprint"])
    if learnt is not None and (count := np.count_nonzero(learnt & (judged >= 0))):
        notice(
            f"The model learnt the codes of {count:,} of these polygons, so its agreement with them is a training "
            "score, and it may have learnt their mistakes. Leave out `model=` to judge each code without sight of it."
        )


def _estimate(classes: pa.Array, codes: Ints, suspicion: Floats) -> ErrorEstimate:
    judged = ~np.isnan(suspicion)
    codes, suspicion = codes[judged], suspicion[judged]
    tallies = [(codes, None), (codes, suspicion), (codes[suspicion > 0.5], None)]
    return ErrorEstimate(
        classes.to_pylist(), *(np.bincount(*tally, minlength=len(classes)).tolist() for tally in tallies)
    )
