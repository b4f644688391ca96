"""Finding the polygons of a coded map whose codes are wrong."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Unpack, overload

import numpy as np
import pyarrow as pa

from toposhape.files import MapLike, to_arrow
from toposhape.keywords import checks_keywords
from toposhape.models import ModelLike, chosen_model
from toposhape.models.audit.judging import ErrorEstimate, judge
from toposhape.pipeline import JobKeywords, LabelLike, Predictions, deliver, open_input
from toposhape.pipeline.view import MapView
from toposhape.threads import in_chunks

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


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
    **options: Unpack[JobKeywords],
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
    **options: Unpack[JobKeywords],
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
    **options: Unpack[JobKeywords],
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
        How to read the map, run its tiles and write it: see `ReadKeywords`, `RunKeywords` and `WriteKeywords`.

    Returns
    -------
    GeoDataFrame or int
        The map with the added columns or, with `out`, the number of rows written.
    """
    chosen = chosen_model(model, out)
    opened = open_input(map, label, out=out, overwrite=overwrite, **options)
    with judge(opened, chosen, seed, out) as judgement:
        outputs, classes, suspicion = judgement.outputs, judgement.classes, judgement.suspicion

        def columns(rows: slice) -> dict[str, pa.Array]:
            return Predictions.of(classes, outputs["probabilities"][rows]).columns(
                outputs["note"][rows],
                suspicion=to_arrow(suspicion[rows], null=np.isnan(suspicion[rows])),
                reason=judgement.reasons(rows),
            )

        delivered = deliver(opened, columns)
        if estimate is not None:
            estimate(judgement.estimate())
        if show is not None:
            reasons = in_chunks(lambda *rows: judgement.reasons(slice(*rows)), opened.rows)
            view = MapView.of(opened, Predictions.of(classes, np.array(outputs["probabilities"])))
            show(replace(view, given=judgement.codes, suspicion=suspicion, reasons=pa.chunked_array(reasons)))
        return delivered
