"""Muon for the hidden matrices (Jordan et al. 2024), and Adam for the rest."""

import numpy as np

from toposhape.arrays import Floats
from toposhape.models.network.layers import PER_CLASS, Weights

_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
_WEIGHT_DECAY = 0.3


class Optimiser:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._means = {name: np.zeros_like(values) for name, values in weights.items()}
        self._squares = {name: np.zeros_like(values) for name, values in weights.items()}
        self._steps = dict.fromkeys(weights, 0)

    def step(self, name: str, gradient: Floats, rate: float) -> None:
        """Move one array of weights."""
        mean, square = self._means[name], self._squares[name]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if gradient.ndim == 2 and name not in PER_CLASS:  # a rare class must not be scaled up to match the rest
            # The factor gives the step the size that Adam's typically has, so that one rate serves both.
            direction = 0.2 * max(gradient.shape) ** 0.5 * _orthogonalised(mean + (1 - _MOMENTUM) * (gradient - mean))
        else:
            steps = self._steps[name] = self._steps[name] + 1
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            direction = mean / (1 - _MOMENTUM**steps) / (np.sqrt(square / (1 - _SQUARE_MOMENTUM**steps)) + 1e-8)
        self.weights[name] -= rate * (direction + _WEIGHT_DECAY * self.weights[name])


def _orthogonalised(matrix: Floats) -> Floats:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
