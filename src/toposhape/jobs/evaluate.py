"""Scoring a model, a method or a column of predictions against a map's labels."""

from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.choices import check_choice
from toposhape.errors import InputError
from toposhape.feedback import notice, progress
from toposhape.files import Labels, MapLike, Source, open_map, read_labels, to_numpy
from toposhape.files.added import companion
from toposhape.geometry.boxes import curve_order
from toposhape.jobs.train import MethodKeywords, TrainKeywords, split_options
from toposhape.metrics.evaluation import Evaluation, score
from toposhape.models import METHODS, Model, fit
from toposhape.pipeline.inputs import LabelLike, area_mask, with_label_column
from toposhape.pipeline.running import ModelLike, announce_unlikeness, chosen_model, likeliest, run_on, widened
from toposhape.pipeline.sampling import only_within, training_sample
from toposhape.pipeline.survey import survey
from toposhape.pipeline.view import MapView
from toposhape.tiles import Tiling

FOLDS = 3
_BLOCKS_PER_FOLD = 4


class _Predictions(NamedTuple):
    labels: Labels  # numbered to cover the predicted classes too
    codes: Ints
    confidence: Floats
    probabilities: Floats | None = None
    covered: Bools | None = None  # the rows that predictions were made for, if not all
    unseen: Ints = np.zeros(0, np.int64)  # the classes that could not have been predicted


def evaluate(
    map: MapLike,
    label: LabelLike | None = None,
    *,
    model: ModelLike | None = None,
    method: str | None = None,
    predicted: str | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    show: Callable[[MapView], object] | None = None,
    tile_size: int | None = None,
    work_dir: str | PathLike[str] | None = None,
    scheduler: Any = None,
    **options: Unpack[TrainKeywords],
) -> Evaluation:
    """Score a `model`, which never sees the labels, or the column `predicted`. With neither, cross-validate a `method`.

    Cross-validation holds out whole spatial blocks, since neighbours are too alike to test one another.
    `show` is called with what a page needs to draw the errors.
    """
    reading, settings = split_options(options)
    tiling = Tiling(tile_size, work_dir, scheduler)
    sets_method = any(value is not None for value in [method, *settings.values()])
    if sets_method + (model is not None) + (predicted is not None) > 1:
        raise InputError("Give only one of `model=`, `predicted=`, and `method=` with its settings.")
    chosen = chosen_model(model)
    map, label = with_label_column(map, label)
    source = open_map(map, reading)
    labels, area, areas = read_labels([source], label), area_mask(source), survey(source).areas
    scored = _rows_to_score(source, only_within(area, labels.codes[0]), areas)

    if chosen is not None:
        predictions = _by_model(source, labels, chosen, area, tiling)
    elif predicted is not None:
        predictions = _from_column(source, labels, predicted, scored)
    else:
        predictions = _cross_validated(source, labels, scored, method or "context", settings, folds, seed)

    classes, (given,) = predictions.labels.classes, predictions.labels.codes
    if predictions.covered is not None:
        scored, area = scored & predictions.covered, predictions.covered & (True if area is None else area)
    if show is not None:
        chances = _probabilities_to_show(predictions)
        show(MapView(source, classes, chances, predictions.codes, given, keep=area, title=source.name))
    names = classes.to_pylist()
    unseen = [names[code] for code in np.intersect1d(predictions.unseen, given[scored])]
    return score(names, given[scored], predictions.codes[scored], predictions.confidence[scored], areas[scored], unseen)


def _rows_to_score(source: Source, codes: Ints, areas: Floats) -> Bools:
    scored: Bools = (codes >= 0) & ~np.isnan(areas)
    if not scored.any():
        raise InputError(f"{source.name} has no polygon with a label to score against. Check `label=` and `bbox=`.")
    if left_out := np.count_nonzero(codes >= 0) - np.count_nonzero(scored):
        notice(f"Labelled rows with no usable polygon, left out of the score: {left_out:,}.")
    return scored


def _by_model(source: Source, labels: Labels, model: Model, area: Bools | None, tiling: Tiling) -> _Predictions:
    labels, known = labels.against(model.classes), len(model.classes)
    if not np.isin(labels.codes[0], range(known)).any():
        notice("None of the labels is a class of the model. Use `class_map=` to make them meet.")
    with run_on(source, model.program(), keep=area, tiling=tiling) as outputs:
        announce_unlikeness(model, outputs, area)
        chances = np.array(outputs["probabilities"])
    return _Predictions(labels, *likeliest(chances), chances, unseen=np.arange(known, len(labels.classes)))


def _from_column(source: Source, labels: Labels, column: str, scored: Bools) -> _Predictions:
    guesses = read_labels([source], source.checked(column)).against(labels.classes)
    codes, confidence = guesses.codes[0], np.full(source.row_count, np.nan)
    if not np.isin(codes, range(len(labels.classes))).any():
        notice(f"No value of {column!r} is one of the labels. Use `class_map=` to make them meet.")
    if partner := _confidence_column(source, column):
        confidence = to_numpy(source.column(partner), null=np.nan)
        confidence = np.where((confidence >= 0) & (confidence <= 1), confidence, np.nan)
        if unrated := np.count_nonzero(np.isnan(confidence) & scored & (codes >= 0)):
            notice(f"Scored rows with no {partner}, such as codes that were given and not predicted: {unrated:,}.")
    return _Predictions(Labels(guesses.classes, labels.codes), codes, confidence)


def _confidence_column(source: Source, predicted: str) -> str | None:
    name = companion(source, predicted, "pred_conf")
    return name if name and pa.types.is_floating(source.schema.field(name).type) else None


def _cross_validated(
    source: Source, labels: Labels, scored: Bools, method: str, settings: MethodKeywords, folds: int, seed: int
) -> _Predictions:
    check_choice("method", method, METHODS)
    if not 2 <= folds <= np.count_nonzero(scored):
        raise InputError(f"The number of folds must be from 2 to the number of labels, not {folds}.")
    (sample,) = training_sample([source], [only_within(scored, labels.codes[0])], seed=seed)
    fold_of = spatial_folds(sample.rings.boxes(), sample.codes >= 0, folds, seed)
    chances = np.full((source.row_count, len(labels.classes)), np.nan, np.float32)
    unseen = []
    for fold in progress(range(folds), "Cross-validating"):
        held_out = fold_of == fold
        taught = np.where(held_out, -1, sample.codes)
        model = fit(method, [(sample.rings, taught)], labels.classes, seed=seed, **settings)
        chances[sample.rows[held_out]] = model.probabilities(sample.rings)[held_out]
        unseen.append(np.setdiff1d(sample.codes[held_out], taught))
    covered = np.zeros(source.row_count, bool)
    covered[sample.rows] = True
    return _Predictions(labels, *likeliest(chances), chances, covered, np.concatenate(unseen))


def spatial_folds(boxes: Floats, labelled: Bools, folds: int, seed: int) -> Ints:
    """Each row's fold. A fold is a few compact blocks, and every block has the same number of labels."""
    order, count = curve_order(boxes), int(labelled.sum())
    blocks = min(folds * _BLOCKS_PER_FOLD, count)
    block_of = np.maximum(np.cumsum(labelled[order]) - 1, 0) * blocks // count
    fold_of = np.empty(len(order), np.int64)
    fold_of[order] = (np.random.default_rng(seed).permutation(blocks) % folds)[block_of]
    return fold_of


def _probabilities_to_show(predictions: _Predictions) -> Floats:
    """A column of predictions has no probabilities, but may have that of the predicted class."""
    classes = len(predictions.labels.classes)
    if predictions.probabilities is not None:
        return widened(predictions.probabilities, classes)
    return np.where(predictions.codes[:, None] == np.arange(classes), predictions.confidence[:, None], np.nan)
