"""Confidence intervals for a share that was counted in a random sample."""

from typing import TypeAlias

CONFIDENCE = 0.95

Interval: TypeAlias = list[float]  # its two ends, as JSON has them


def interval(successes: int, trials: int) -> Interval:
    """The exact two-sided 95% interval of Clopper and Pearson.

    >>> [round(end, 4) for end in interval(980, 1000)]
    [0.9693, 0.9877]
    >>> interval(0, 0)
    [0.0, 1.0]
    """
    from scipy.special import betaincinv

    tail, failures = (1 - CONFIDENCE) / 2, trials - successes
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return [float(low), float(high)]
