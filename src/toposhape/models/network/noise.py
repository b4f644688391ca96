"""The disturbances that stop the network from learning its training map by heart."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from toposhape.arrays import Floats

_JITTER = 0.35  # standard deviations added to each input
_SOFTER = 0.35  # of that, without neighbours
_BLANKED = 0.2  # share of inputs set to their mean
_SILENT = 0.15  # share of polygons that send nothing in a round
_SKIPPED = 0.2  # share of polygons that keep their state in a round
_TABLE = 1 << 21


@cache
def _tables() -> dict[str, Floats]:
    """Drawing fresh numbers for each step would take as long as the step, so steps read at random from these."""
    random = np.random.default_rng(0)
    return {
        "jitter": _JITTER * random.standard_normal(_TABLE, np.float32),
        "inputs": (random.random(_TABLE) >= _BLANKED).astype(np.float32),
    }


@dataclass(frozen=True)
class Noise:
    """Each method changes its argument in place, and returns any factor that the gradient needs."""

    random: np.random.Generator

    def blur_inputs(self, inputs: Floats) -> None:
        inputs += self._draw("jitter", inputs)
        inputs *= self._draw("inputs", inputs)

    def soften_inputs(self, inputs: Floats) -> None:
        """Less than `blur_inputs`, for a polygon that has no neighbours to make up for what is lost."""
        inputs += _SOFTER * self._draw("jitter", inputs)

    def silence(self, sent: Floats) -> Floats:
        return self._mask_rows(sent, _SILENT, 1)

    def skip_updates(self, change: Floats) -> Floats:
        return self._mask_rows(change, _SKIPPED, 1 / (1 - _SKIPPED))

    def _mask_rows(self, values: Floats, share: float, gain: float) -> Floats:
        factors = (self.random.random((len(values), 1)) >= share) * np.float32(gain)
        values *= factors
        return factors

    def _draw(self, table: str, like: Floats) -> Floats:
        start = self.random.integers(max(_TABLE - like.size, 1))
        numbers = _tables()[table][start : start + like.size]
        return numbers.reshape(like.shape) if len(numbers) == like.size else np.resize(numbers, like.shape)
