"""The rules that fuse several classifiers' posteriors into one decision (Kittler et al. 1998).

Arrays here are laid out as [classifier, class, row], so that every reduction runs along whole rows at once.
Posteriors arrive as logarithms, because a product of 25 of them underflows.
"""

from collections.abc import Callable

import numpy as np

from toposhape.arrays import Floats

# The weight of the mean score beside one vote: enough to settle a tied count, and never to overturn a count.
_CASTING_VOTE = 1e-3


def vote(scores: Floats) -> Floats:
    """Each class's share of the classifiers' first choices. A tie goes to the class with the higher mean score."""
    classes = np.arange(scores.shape[1])[:, None]
    votes = (scores.argmax(axis=1)[:, None] == classes).sum(axis=0)
    return _shares(votes + _CASTING_VOTE * scores.mean(axis=0))


def _majority(log_posteriors: Floats, priors: Floats) -> Floats:
    return vote(np.exp(log_posteriors))


def _max(log_posteriors: Floats, priors: Floats) -> Floats:
    return _shares_from_logs(log_posteriors.max(axis=0))


def _min(log_posteriors: Floats, priors: Floats) -> Floats:
    return _shares_from_logs(log_posteriors.min(axis=0))


def _median(log_posteriors: Floats, priors: Floats) -> Floats:
    # Of an even number, the median is the mean of the middle two probabilities, not of their logarithms.
    ordered, count = np.sort(log_posteriors, axis=0), len(log_posteriors)
    return _shares_from_logs(np.logaddexp(ordered[(count - 1) // 2], ordered[count // 2]))


def _sum(log_posteriors: Floats, priors: Floats) -> Floats:
    return _shares(np.exp(log_posteriors).sum(axis=0))


def _sum_adjusted(log_posteriors: Floats, priors: Floats) -> Floats:
    scores = (1 - len(log_posteriors)) * priors[:, None] + np.exp(log_posteriors).sum(axis=0)
    # These add up to one, so the best is positive, but others may be negative.
    return _shares(np.maximum(scores, 0))


def _product(log_posteriors: Floats, priors: Floats) -> Floats:
    return _shares_from_logs(log_posteriors.sum(axis=0))


def _product_adjusted(log_posteriors: Floats, priors: Floats) -> Floats:
    return _shares_from_logs((1 - len(log_posteriors)) * np.log(priors)[:, None] + log_posteriors.sum(axis=0))


# Each rule takes log posteriors and priors, and gives scores[class, row] that add up to one in each row.
RULES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "majority": _majority,
    "max": _max,
    "min": _min,
    "median": _median,
    "sum": _sum,
    "sum-adjusted": _sum_adjusted,
    "product": _product,
    "product-adjusted": _product_adjusted,
}


def _shares(scores: Floats) -> Floats:
    shares: Floats = scores / scores.sum(axis=0)
    return shares


def _shares_from_logs(log_scores: Floats) -> Floats:
    return _shares(np.exp(log_scores - log_scores.max(axis=0)))
