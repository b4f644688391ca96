"""Bringing measures that span orders of magnitude onto one scale."""

import numpy as np

from toposhape.arrays import Bools, Floats
from toposhape.compiled import inlined, vector_kernel

_FLOOR = np.float32(0.004)  # keeps the log of nothing finite
_ROWS_AT_ONCE = 16  # so that a run is a whole number of vectors, however many columns there are
_ONE, _LOG_2 = np.float32(1), np.float32(np.log(2))
_SERIES = tuple(np.float32(2 / power) for power in (7, 5, 3, 1))
_ROOT_HALF_BITS = np.float32(np.sqrt(0.5)).view(np.int32)


@inlined
def _log(value: np.float32) -> np.float32:
    """To single precision. Unlike the library's, it can be vectorised."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> np.int32(23)
    near_one = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    ratio = (near_one - _ONE) / (near_one + _ONE)
    square = ratio * ratio
    series = ((_SERIES[0] * square + _SERIES[1]) * square + _SERIES[2]) * square + _SERIES[3]
    return np.float32(np.float32(np.int32(exponent)) * _LOG_2 + series * ratio)


def squash(table: Floats, is_log: Bools, is_soft: Bools) -> None:
    """Replace some columns of a single-precision table by their logs, and others by their inverse hyperbolic sines."""
    _squash(table.reshape(-1), np.tile(is_log, _ROWS_AT_ONCE), np.tile(is_soft, _ROWS_AT_ONCE))


@vector_kernel
def _squash(values: Floats, is_log: Bools, is_soft: Bools) -> None:
    for first in range(0, len(values), len(is_log)):
        run = values[first : first + len(is_log)]
        for place in range(len(run)):
            value = run[place]
            squashed = _log(abs(value) + (np.sqrt(value * value + _ONE) if is_soft[place] else _FLOOR))
            signed = -squashed if is_soft[place] & (value < 0) else squashed
            run[place] = signed if is_log[place] | is_soft[place] else value
