"""Marking the predictions that a checked random sample shows to be fit for use."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.columns import to_arrow
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files import MapLike, WriteKeywords, read_labels
from toposhape.files.added import latest, latest_prediction, read_flags
from toposhape.geometry.boxes import hilbert_keys
from toposhape.keywords import checks_keywords
from toposhape.labels import class_names, label_text
from toposhape.metrics.acceptance import Candidates, check_accuracy
from toposhape.metrics.intervals import CONFIDENCE, interval
from toposhape.metrics.randomness import is_clumped, is_favoured, is_lopsided, is_skewed
from toposhape.pipeline import LabelLike, Map, deliver, open_input
from toposhape.pipeline.predictions import GIVEN, LEARNT, REVIEWED, read_confidence, read_origins
from toposhape.text import listed, percent, percent_range, table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class AcceptedClass(NamedTuple):
    """The accepted predictions of one class, and what the sample says of them."""

    name: Any
    accepted: int
    checked: int
    wrong: int


@dataclass(frozen=True)
class Guarantee:
    """What `toposhape.accept` decided. It prints as a summary.

    Attributes
    ----------
    accuracy : float
        The promise: with 95% confidence, at least this share of the accepted predictions is right.
    predictions, accepted : int
        How many predictions the map has, and how many have ``pred_ok``.
    checked, wrong : int
        The size of the sample, and how many of its predictions were wrong, accepted or not.
    unanswered : int
        Sampled polygons that got no code. The promise does not cover polygons like them.
    threshold : float or None
        The lowest ``pred_conf`` that was accepted.
    more_to_check : int or None
        If nothing was accepted, about how many more answers would support the promise. None if no number would.
    classes : list of AcceptedClass
        The part at or above the threshold, by predicted class.
    """

    accuracy: float
    predictions: int
    accepted: int
    checked: int
    wrong: int
    unanswered: int
    threshold: float | None
    more_to_check: int | None
    classes: list[AcceptedClass]

    @property
    def weak_classes(self) -> list[Any]:
        """The classes that fell short of the promise in the sample. The promise is for all classes together."""
        return [each.name for each in self.classes if each.checked - each.wrong < self.accuracy * each.checked]

    def to_dict(self) -> dict[str, Any]:
        """The same facts, fit for JSON."""
        classes = [
            each._asdict() | {"accuracy_interval": interval(each.checked - each.wrong, each.checked)}
            for each in self.classes
        ]
        return asdict(self) | {"confidence": CONFIDENCE, "classes": classes, "weak_classes": self.weak_classes}

    def __str__(self) -> str:
        promise = f"{self.accuracy * 100:g}%"
        found = f"The sample of {self.checked:,} found {self.wrong:,} wrong."
        if self.threshold is None:
            return f"Accepted nothing. {found} That cannot support a promise of {promise}. {self._next_step()}"
        rows = [["Predicted as", "Accepted", "Checked", "Wrong", "Right (95% interval)"]]
        for name, accepted, checked, wrong in self.classes:
            right = percent_range(interval(checked - wrong, checked))
            rows.append([label_text(name), f"{accepted:,}", f"{checked:,}", f"{wrong:,}", right])
        share = percent(self.accepted / self.predictions)
        lines = [
            f"Accepted {self.accepted:,} of {self.predictions:,} predictions ({share}), "
            f"from a confidence of {self.threshold:.4g}.",
            f"With {CONFIDENCE:.0%} confidence, at least {promise} of them are right.",
            f"\n{table(rows)}",
        ]
        if self.unanswered:
            lines.insert(2, f"That leaves out any like the {self.unanswered:,} sampled polygons that got no code.")
        if self.weak_classes:
            weak = listed(map(label_text, self.weak_classes))
            lines.append(f"\nWeak classes, which fell short of {promise} in the sample: {weak}.")
        return "\n".join(lines)

    def _next_step(self) -> str:
        if self.more_to_check is None:
            return (
                "A larger sample is not likely to either. Promise less, use a better model, or check the other "
                f"{self.predictions - self.checked:,} polygons."
            )
        return f"Check about {self.more_to_check:,} more, in a sample of {self.checked + self.more_to_check:,}."


@overload
def accept(
    map: MapLike,
    label: LabelLike | None = ...,
    *,
    accuracy: float,
    out: None = ...,
    overwrite: bool = ...,
    summary: Callable[[Guarantee], object] | None = ...,
    **options: Unpack[WriteKeywords],
) -> "GeoDataFrame": ...
@overload
def accept(
    map: MapLike,
    label: LabelLike | None = ...,
    *,
    accuracy: float,
    out: str | PathLike[str],
    overwrite: bool = ...,
    summary: Callable[[Guarantee], object] | None = ...,
    **options: Unpack[WriteKeywords],
) -> int: ...
@checks_keywords
def accept(
    map: MapLike,
    label: LabelLike | None = None,
    *,
    accuracy: float,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    summary: Callable[[Guarantee], object] | None = None,
    **options: Unpack[WriteKeywords],
) -> "GeoDataFrame | int":
    """Add ``pred_ok`` to a classified map: true for as many predictions as a checked sample shows to be good enough.

    With 95% confidence, at least the share `accuracy` of those is right. If the sample cannot support that, nothing is
    accepted. A prediction that the sample shows to be wrong never is.

    Parameters
    ----------
    map : GeoDataFrame, path or list of paths
        A map from `toposhape.classify`.
    label : str or sequence
        The column with a person's codes for a random sample, and null elsewhere. If the map has ``sampled``, only the
        codes of those rows count as the sample.
    accuracy : float
        The share of the accepted predictions that must be right, such as 0.98.
    out : path, optional
        Stream the rows to this file, whose extension chooses the format.
    overwrite : bool
        Replace an `out` that is there already.
    summary : callable, optional
        Called with the `Guarantee`, which says how much was accepted and which classes are weak.
    **options
        How to read and write the map: see `ReadKeywords` and `WriteKeywords`.

    Returns
    -------
    GeoDataFrame or int
        The map with the added column or, with `out`, the number of rows written.

    Raises
    ------
    InputError
        If the sample is plainly not random, or the model learnt from it.
    """
    check_accuracy(accuracy)
    opened = open_input(map, label, out=out, overwrite=overwrite, **options)
    classes, predicted, confidence, answers, sampled, unanswered = _read(opened)
    rated, wrong = ~np.isnan(confidence), (answers >= 0) & (answers != predicted)

    candidates, evidence = Candidates.of(confidence[rated]), (confidence[sampled], wrong[sampled], accuracy)
    threshold = candidates.threshold(*evidence)
    confident = confidence >= (np.inf if threshold is None else threshold)
    accepted = confident & ~wrong
    delivered = deliver(opened, lambda rows: {"pred_ok": to_arrow(accepted[rows])})

    tallies = [
        np.bincount(predicted[rows], minlength=len(classes)).tolist()
        for rows in (accepted, confident & sampled, confident & sampled & wrong)
    ]
    size_needed = candidates.size_needed(*evidence) if threshold is None else None
    guarantee = Guarantee(
        accuracy,
        predictions=int(rated.sum()),
        accepted=int(accepted.sum()),
        checked=int(sampled.sum()),
        wrong=int(wrong[sampled].sum()),
        unanswered=unanswered,
        threshold=threshold,
        more_to_check=size_needed and size_needed - int(sampled.sum()),
        classes=[AcceptedClass(*row) for row in zip(classes.to_pylist(), *tallies, strict=True) if any(row[1:])],
    )
    if summary is not None:
        summary(guarantee)
    elif threshold is None:
        notice(str(guarantee))
    return delivered


class _CheckedMap(NamedTuple):
    classes: pa.Array
    predicted: Ints
    confidence: Floats  # NaN where there is no prediction to accept
    answers: Ints
    sampled: Bools  # and answered, and predicted
    unanswered: int


def _read(map: Map) -> _CheckedMap:
    """The predictions and the sample, which is refused if it cannot speak for them."""
    column = latest_prediction(map.source)
    confidence = None if column is None else read_confidence(map.source, column)
    if column is None or confidence is None:
        raise InputError(f"{map.name} has no pred_class and pred_conf to accept. Run `toposhape.classify` first.")
    if map.label == column:
        raise InputError(f"`label=` must be the column of a person's codes, not the predictions in {column!r}.")
    predictions = read_labels([map.source], column)
    labels = map.labels.against(predictions.classes)
    predicted, answers = map.within_area(predictions.codes[0]), map.within_area(labels.codes[0])
    answered, unanswered = _answered(map, answers >= 0)
    sampled = answered & (predicted >= 0)

    origins = read_origins(map.source, column)
    seen = np.isnan(confidence) if origins is None else np.isin(origins, (GIVEN, REVIEWED, LEARNT))
    _refuse_if_seen(seen[predicted >= 0], sampled[predicted >= 0])
    confidence = np.where(predicted >= 0, confidence, np.nan)
    checked = _CheckedMap(labels.classes, predicted, confidence, answers, sampled & ~np.isnan(confidence), unanswered)
    if (answers[checked.sampled] >= len(predictions.classes)).all():
        raise InputError(
            f"None of the sample's codes is a predicted class ({listed(class_names(predictions.classes), 10)}). "
            "Match them with `class_map=`."
        )
    _refuse_if_not_random(map, checked)
    return checked


def _answered(map: Map, coded: Bools) -> tuple[Bools, int]:
    """The sampled rows that have a code, and how many have none."""
    column = latest(map.source, "sampled")
    drawn = coded if column is None else read_flags(map.source, column) & (True if map.area is None else map.area)
    answered: Bools = drawn & coded
    if not answered.any():
        raise InputError(
            f"No sampled polygon of {map.name} has a code in {map.label!r}. Draw a sample with `toposhape.sample`, "
            "and code it with `toposhape.review`."
        )
    if skipped := int(np.count_nonzero(drawn & ~coded)):
        notice(
            f"Sampled polygons with no code: {skipped:,}. The promise holds only if they are no harder than the rest."
        )
    return answered, skipped


def _refuse_if_seen(seen: Bools, sampled: Bools) -> None:
    """A model may know some of the map, so long as the sample was drawn without regard to that."""
    count, size = np.count_nonzero(seen & sampled), np.count_nonzero(sampled)
    if 2 * count > size or is_favoured(seen, sampled):
        raise InputError(
            f"The model was given or learnt the codes of {count:,} of the {size:,} sampled polygons, so they cannot "
            "show how it does on the others. Draw a new sample with another `seed=`, or classify without those codes."
        )


def _refuse_if_not_random(map: Map, checked: _CheckedMap) -> None:
    rated = ~np.isnan(checked.confidence)
    boxes, sampled = np.nan_to_num(np.concatenate(list(map.boxes()))[rated]), checked.sampled[rated]
    signs = {
        "is bunched in some places": is_clumped(np.argsort(hilbert_keys(boxes)), sampled),
        "has other confidences than the map": is_skewed(checked.confidence[rated], sampled),
        "favours some classes": is_lopsided(checked.predicted[rated], sampled),
        "favours polygons of some sizes": is_skewed((boxes[:, 2:] - boxes[:, :2]).sum(axis=1), sampled),
    }
    if found := [sign for sign, seen in signs.items() if seen]:
        raise InputError(
            f"The {np.count_nonzero(sampled):,} codes in {map.label!r} are not a random sample: it "
            f"{', and '.join(found)}. Draw one with `toposhape.sample`, and code every polygon of it."
        )
