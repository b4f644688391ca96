"""How much of a map a checked random sample shows to be right: selective classification with a guaranteed risk.

The candidates are the most confident 1%, 2%, ... of the predictions. Each has an exact hypergeometric test of the
hypothesis that it holds more errors than the promise allows. The tests are made in a fixed sequence, from one candidate
outwards, and stop at the first failure. Only the first true hypothesis can then be wrongly rejected, so each test
gets the whole significance level, and nothing is assumed about how well the confidence ranks the predictions.

The first candidate is chosen for power from the confidences alone. It must not depend on the answers.
"""

from dataclasses import dataclass
from math import ceil, log

import numpy as np
from scipy.stats import binom, hypergeom

from toposhape.arrays import Bools, Floats, Ints
from toposhape.errors import InputError
from toposhape.metrics.intervals import CONFIDENCE

_LEVEL = 1 - CONFIDENCE
_POWER = 0.8  # the chance of success for which sizes are advised
_CANDIDATES = 100
# What the true error rate may be: a multiple of what the model expects, plus a share of what the promise allows.
_MULTIPLES, _FLOORS = np.meshgrid([0.25, 0.5, 1, 2, 4], [0, 0.2, 0.4])


def check_accuracy(accuracy: float) -> None:
    if not 0.5 <= accuracy <= 0.9999:
        raise InputError(f"`accuracy=` is a share from 0.5 to 0.9999, such as 0.98, not {accuracy:g}.")


def smallest_sample(accuracy: float) -> int:
    """The size below which even a sample with no error cannot support the promise on a large map.

    >>> smallest_sample(0.98)
    149
    """
    return ceil(log(_LEVEL) / log(accuracy))


def advised_sample(accuracy: float) -> int:
    """The size that usually accepts predictions that have half as many errors as the promise allows.

    >>> advised_sample(0.95), advised_sample(0.98), advised_sample(0.99)
    (390, 970, 2100)
    """
    sizes = _round_sizes(smallest_sample(accuracy), ceil(100 / (1 - accuracy)))
    return int(sizes[np.argmax(_power(sizes, (1 - accuracy) / 2, accuracy) >= _POWER)])


@dataclass(frozen=True)
class Candidates:
    """Nested parts of a map: those predictions whose confidence is at least each threshold."""

    thresholds: Floats  # falling
    sizes: Ints
    expected_error: Floats  # in each part, if the confidence were calibrated

    @classmethod
    def of(cls, confidence: Floats) -> "Candidates":
        ranked = np.sort(confidence)[::-1]
        thresholds = np.unique(ranked[(np.arange(1, _CANDIDATES + 1) * len(ranked) - 1) // _CANDIDATES])[::-1]
        sizes = np.searchsorted(-ranked, -thresholds, side="right")
        return cls(thresholds, sizes, np.cumsum(1 - ranked, dtype=float)[sizes - 1] / sizes)

    def threshold(self, confidence: Floats, wrong: Bools, accuracy: float) -> float | None:
        """The lowest confidence that a sample supports accepting, or None if it supports none."""
        first = self._first(len(confidence), accuracy)
        checked, errors = self._counts(confidence), self._counts(confidence[wrong])
        too_many = np.floor((1 - accuracy) * self.sizes + 1e-9).astype(int) + 1
        threshold = None
        for part in range(first, len(self.sizes)):
            if not hypergeom.cdf(errors[part], self.sizes[part], too_many[part], checked[part]) <= _LEVEL:
                break
            threshold = float(self.thresholds[part])
        return threshold

    def size_needed(self, confidence: Floats, wrong: Bools, accuracy: float) -> int | None:
        """The size of sample that would probably support the promise, going by this one. None if no size would."""
        # A gamma prior worth one error keeps a small sample from ruling success in or out.
        prior = np.minimum(self.expected_error + 0.2 * (1 - accuracy), 0.5 * (1 - accuracy))
        error = (self._counts(confidence[wrong]) + 1) / (self._counts(confidence) + 1 / prior)
        for size in _round_sizes(len(confidence) + 1, int(self.sizes[-1])).tolist():
            first = self._first(size, accuracy)
            if _power(self._share_of(size)[first], error[first], accuracy) >= _POWER:
                return int(size)
        return None

    def _counts(self, confidence: Floats) -> Ints:
        return np.searchsorted(np.sort(-confidence), -self.thresholds, side="right")

    def _share_of(self, sample_size: int) -> Ints:
        """How much of a sample each part can expect."""
        return sample_size * self.sizes // self.sizes[-1]  # type: ignore[no-any-return]

    def _first(self, sample_size: int, accuracy: float) -> int:
        """The part most likely to pass. A small one has too few answers in it, and a large one too many errors."""
        errors = np.minimum(
            _MULTIPLES.reshape(-1, 1) * self.expected_error + _FLOORS.reshape(-1, 1) * (1 - accuracy), 1
        )
        power = _power(self._share_of(sample_size), errors, accuracy).mean(axis=0)
        return int(np.argmax(power)) if power.any() else len(power) - 1


def _power(size: Ints, error: Floats | float, accuracy: float) -> Floats:
    """The chance that a sample passes the test, if that is the true error rate. The map is taken to be large."""
    most_errors = binom.ppf(_LEVEL, size, 1 - accuracy) - 1
    power: Floats = binom.cdf(most_errors, size, error)
    return power


def _round_sizes(low: int, high: int) -> Ints:
    """The numbers with two significant figures in a range."""
    sizes = np.outer(10 ** np.arange(8), np.arange(10, 100)).ravel()
    return sizes[(sizes >= low) & (sizes <= high)]
