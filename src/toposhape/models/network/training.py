"""From coded maps to a calibrated model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.geometry import Rings
from toposhape.models.network.atlas import Atlas
from toposhape.models.network.calibration import fit_temperature, match_accuracy
from toposhape.models.network.descent import ROWS_PER_STEP, Lesson, descend
from toposhape.models.network.familiarity import Familiarity
from toposhape.models.network.layers import PER_CLASS, ROUNDS, Weights, new_weights, softmax
from toposhape.models.network.model import NetworkModel
from toposhape.models.network.probe import accuracy_of_guesses, guess, views_of

_VISITS = 250  # to each coded polygon, at an effort of 1
_RATE = 0.015
_FEWEST_STEPS, _MOST_STEPS = 200, 8000
_HELD_OUT, _MOST_HELD_OUT, _HELD_OUT_RUNS = 0.1, 3000, 24
_LAST_STAGE = 0.25  # of the steps

_FEWEST_FOR_OPINIONS = 5000  # codes; with fewer, second opinions would drown the rare classes
_OPINION_FOLDS, _OPINION_RUN, _OPINION_EFFORT = 3, 16, 0.25
_RARE = 0.01  # of the codes

_SPARSE = 0.3  # a map with a smaller share of its polygons coded also learns from its own guesses
_GUESSING_STAGES, _GUESSING_VISITS, _MOST_GUESSING_STEPS = 6, 6, 200
_GUESSING_RATE = 0.008
_WEIGHT_OF_CODES, _MOST_WEIGHT_OF_A_CODE = 1, 20  # against all the guesses together, and against one
_ERRORS_LEFT = 0.75  # about this share of the first guesses' errors survives


def train(
    method: str,
    maps: Sequence[tuple[Rings, Ints]],
    classes: pa.Array,
    *,
    seed: int,
    start: NetworkModel | None,
    effort: float = 1,
) -> NetworkModel:
    """Train a network, from random weights or from those of a model of any classes. `effort` scales the steps."""
    linked = method == "context"
    atlas = Atlas([rings for rings, _ in maps], linked=linked, scaling=start.scaling if start else None)
    codes = np.concatenate([codes for _, codes in maps])[atlas.source_rows]
    course = Course(atlas, start, ROUNDS if linked else 0, len(classes), np.random.default_rng(seed))
    if start is not None and np.mean(codes >= 0) < _SPARSE:
        weights, unseen = course.from_few_codes(views_of(atlas, start.weights), codes, effort)
    else:
        weights, unseen = course.from_many_codes(codes, effort)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    facts = {"polygons": atlas.rows, "labelled": int(counts.sum()), "per_class": counts.tolist(), "seed": seed}
    return NetworkModel(method, classes, weights, atlas.scaling, Familiarity.of(atlas.vital_signs, unseen), facts)


@dataclass(frozen=True)
class Course:
    """Ways to train on an atlas. Those that calibrate also return probabilities for polygons they were not taught."""

    atlas: Atlas
    start: NetworkModel | None
    rounds: int
    class_count: int
    random: np.random.Generator

    def cross_fitted(self, codes: Ints, folds: Ints, count: int, effort: float, mistrust: float = 0) -> list[Weights]:
        """For each of `count` folds, a network that has learnt only the other folds' codes."""
        members = []
        for fold in range(count):
            weights, lesson = (
                self._first_weights(),
                Lesson.of(np.where(folds == fold, -1, codes), self.class_count, mistrust),
            )
            self._teach(weights, lesson, _steps(lesson.codes, effort), _RATE, f"Training fold {fold + 1}/{count}")
            members.append(weights)
        return members

    def from_many_codes(self, codes: Ints, effort: float) -> tuple[Weights, Floats]:
        """Hold a few patches out to calibrate on, and learn from them too in a short last stage."""
        held_out = _held_out(codes)
        lessons = [Lesson.of(taught, self.class_count) for taught in (np.where(held_out, -1, codes), codes)]
        count = int((codes >= 0).sum())
        has_opinions = self.start is not None and count >= _FEWEST_FOR_OPINIONS
        if has_opinions:
            opinions = self._second_opinions(lessons[0].codes, _OPINION_EFFORT * effort)
            lessons = [_with_opinions(lesson, opinions) for lesson in lessons]
        weights = self._first_weights()
        self._teach(weights, lessons[0], _steps(lessons[0].codes, (1 - _LAST_STAGE) * effort), _RATE, "Training")
        scores = self.atlas.scores(weights)
        temperature = fit_temperature(scores[held_out], codes[held_out], 1 if has_opinions else _overconfidence(count))
        self._teach(weights, lessons[1], _steps(codes, _LAST_STAGE * effort), _RATE / 2, "Finishing")
        weights["head.out"] /= temperature
        return weights, softmax(scores[held_out if held_out.any() else codes >= 0] / temperature)

    def from_few_codes(self, views: Floats, codes: Ints, effort: float) -> tuple[Weights, Floats]:
        """Learn from the codes and from guesses at the rest, guess again, and so on.

        The network is taught under noise what it guessed without, which spreads each code to the polygons like it.
        Codes are too few to hold any out, so confidence is set by the cross-validated accuracy of the first guesses.
        """
        weights, guesses = self._first_weights(), guess(views, codes, self.class_count)
        steps = min(_GUESSING_VISITS * self.atlas.rows // ROWS_PER_STEP, _MOST_GUESSING_STEPS)
        steps = max(steps, _steps(codes, effort) // _GUESSING_STAGES)
        for stage in range(_GUESSING_STAGES):
            doing = f"Training {stage + 1}/{_GUESSING_STAGES}"
            self._teach(weights, _with_guesses(codes, guesses), steps, _GUESSING_RATE, doing)
            guesses = softmax(self.atlas.scores(weights))
        scores = self.atlas.scores(weights)[codes < 0]
        temperature = match_accuracy(
            scores, 1 - _ERRORS_LEFT * (1 - accuracy_of_guesses(views, codes, self.class_count))
        )
        weights["head.out"] /= temperature
        return weights, softmax(scores / temperature)

    def _second_opinions(self, codes: Ints, effort: float) -> Floats:
        """What each polygon looks like to a network that never learnt its code.

        Taught beside the codes, these stop the final network from growing sure of what geometry cannot tell.
        """
        folds = np.arange(len(codes)) // _OPINION_RUN % _OPINION_FOLDS
        opinions = np.empty((len(codes), self.class_count), np.float32)
        for fold, weights in enumerate(self.cross_fitted(codes, folds, _OPINION_FOLDS, effort)):
            opinions[folds == fold] = softmax(self.atlas.scores(weights)[folds == fold])
        return opinions

    def _teach(self, weights: Weights, lesson: Lesson, steps: int, rate: float, doing: str) -> None:
        descend(weights, self.atlas, lesson, steps=steps, rate=rate, random=self.random, doing=doing)

    def _first_weights(self) -> Weights:
        weights = new_weights(self.rounds, self.class_count, self.random)
        if self.start is not None:
            weights |= {name: self.start.weights[name].copy() for name in weights if name not in PER_CLASS}
        return weights


def _steps(codes: Ints, effort: float) -> int:
    full_course = np.clip(_VISITS * np.count_nonzero(codes >= 0) / ROWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS)
    return max(int(full_course * effort), _FEWEST_STEPS // 3)


def _overconfidence(count: int) -> float:
    """The usual temperature of a network that has learnt so many codes by heart, as measured on districts of a town.

    A small map's held-out polygons are too few, and too like their neighbours, to show it.
    """
    return float(max(3.3 * (count / 250) ** -0.18, 1))


def _held_out(codes: Ints) -> Bools:
    """Coded rows in a few compact patches spread over the map; none if there are very few."""
    coded = np.flatnonzero(codes >= 0)
    one_in = round(1 / min(_HELD_OUT, _MOST_HELD_OUT / len(coded)))
    run_length = max(len(coded) // (one_in * _HELD_OUT_RUNS), 1)
    held_out = np.zeros(len(codes), bool)
    held_out[coded] = np.arange(len(coded)) // run_length % one_in == one_in - 1
    return held_out


def _with_opinions(lesson: Lesson, opinions: Floats) -> Lesson:
    """Half code and half opinion, save in the rarest classes, which a briefly trained network overlooks."""
    is_rare = lesson.targets.sum(axis=0) < _RARE * lesson.targets.sum()
    return replace(
        lesson, targets=np.where(is_rare[lesson.codes, None], lesson.targets, (lesson.targets + opinions) / 2)
    )


def _with_guesses(codes: Ints, guesses: Floats) -> Lesson:
    lesson, uncoded = Lesson.of(codes, guesses.shape[1]), codes < 0
    sharpened = guesses[uncoded] ** 2
    lesson.targets[uncoded] = sharpened / sharpened.sum(axis=1, keepdims=True)
    lesson.importance[~uncoded] *= np.clip(
        _WEIGHT_OF_CODES * uncoded.sum() / (~uncoded).sum(), 1, _MOST_WEIGHT_OF_A_CODE
    )
    lesson.importance[uncoded] = sharpened.max(axis=1)
    return lesson
