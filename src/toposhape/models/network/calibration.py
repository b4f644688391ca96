"""Choosing the temperature by which class scores are divided, so that a confidence is the chance of being right."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.models.network.layers import softmax

_TEMPERATURES = np.geomspace(0.4, 6, 110).tolist()
_PRIOR_SPREAD = 0.15  # of the log temperature; it matters only when there are few polygons to judge by


def fit_temperature(scores: Floats, codes: Ints, usual: float) -> float:
    """The temperature at which the top class's confidence best foretells whether it is right, on unseen polygons."""
    right = scores.argmax(axis=1) == codes

    def surprise(temperature: float) -> float:
        confidence = softmax(scores / temperature).max(axis=1)
        chance = np.where(right, confidence, 1 - confidence)
        return float(-np.log(chance + 1e-4).sum() + (np.log(temperature / usual) / _PRIOR_SPREAD) ** 2 / 2)

    return float(min(_TEMPERATURES, key=surprise))


def match_accuracy(scores: Floats, accuracy: float) -> float:
    """The temperature at which the mean confidence is nearest to an accuracy that was measured elsewhere."""
    return float(
        min(_TEMPERATURES, key=lambda temperature: abs(softmax(scores / temperature).max(axis=1).mean() - accuracy))
    )
