"""Judging each polygon by the signs of those around it.

One wiggly outline is a hedge, and one narrow gap an alley. They mean a rough drawing only where they are common, so
the nearest polygons vote. Nothing here depends on a grid or an order, and sheets of mixed quality are judged apart.
"""

from typing import TYPE_CHECKING

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.roughness.signs import NARROWEST_GAP, WIDEST_GAP, is_loose, is_parted, symptoms
from toposhape.threads import in_chunks

if TYPE_CHECKING:
    from scipy.spatial import KDTree

VOTING_RADIUS = 400.0  # metres
NOISE_PER_TOLERANCE = 1 / 3  # an outline strays by up to about three times its root mean square

VERDICT = np.dtype(
    [
        ("noise", "f8"),  # metres; 0 leaves the outline as it is
        ("gap", "f8"),  # metres; the polygon grows by half of this
        ("overlap", "f8"),  # metres by which polygons hereabouts run into one another
        ("slack", "f8"),  # metres by which it may still miss its neighbours, once redrawn
        ("upper", "?"),  # whether it is cut out of those under it
    ]
)

_VOTERS = 64
_COMMON = 0.3  # the share of the vote that confirms a polygon's own sign
_PREVAILING = 0.5  # the share that is enough without one
_SQUARED_VOTE = 0.15  # of a smooth polygon that a raster might have left so
_STACKED = 0.1
_LEAST_VOTE = 2.5  # so that a polygon or two in open country prove nothing
_ENCLOSED, _ENCLOSED_PER_METRE = 0.5, 0.35  # the wider the gaps, the more they must surround; houses have gaps too
_SLACK = {"noise": 2.0, "gap": 0.25, "overlap": 1.5}
_GAP_ALLOWANCE = 1.25  # so that a tolerance of 0.3 closes gaps that measure 0.31


def reach_for(tolerance: float | None) -> float:
    """How far beyond an outline its neighbours are looked for."""
    return max(WIDEST_GAP, _GAP_ALLOWANCE * (tolerance or 0))


def judge(signs: Array, voters: Array, tolerance: float | None) -> Array:
    """A verdict for each of the `signs`. The `voters` must include them, and all within `VOTING_RADIUS`."""
    verdicts, voters = np.zeros(len(signs), VERDICT), voters[voters["area"] > 0]
    if len(signs) and np.sum(symptoms(voters), axis=1).max() > _LEAST_VOTE:
        from scipy.spatial import KDTree

        tree = KDTree(_places(voters))
        verdicts = np.concatenate(in_chunks(lambda start, stop: _vote(signs[start:stop], voters, tree), len(signs)))
    if tolerance is not None:
        verdicts["noise"] = NOISE_PER_TOLERANCE * tolerance
        gaps = np.where(verdicts["gap"] > 0, verdicts["gap"], signs["gap"])
        verdicts["gap"] = np.where((gaps > NARROWEST_GAP) & (gaps <= _GAP_ALLOWANCE * tolerance), gaps, 0)
    verdicts["slack"] = np.max([share * verdicts[name] for name, share in _SLACK.items()], axis=0)
    verdicts[signs["area"] == 0] = 0
    return verdicts


def _places(signs: Array) -> Floats:
    return np.column_stack([signs["centre"].real, signs["centre"].imag])


def _vote(signs: Array, voters: Array, tree: "KDTree") -> Array:
    distances, nearest = tree.query(_places(signs), _VOTERS, distance_upper_bound=VOTING_RADIUS)
    nearest = np.minimum(nearest, len(voters) - 1)
    # The farthest voter has no weight, so it does not matter which of several that tie is counted.
    distances = np.minimum(distances, VOTING_RADIUS)
    weights = 1 - (distances / (distances[:, -1:] + 1e-9)) ** 2

    def carried(ayes: Array, share: float | Floats, noes: float | Array = 1.0) -> Array:
        total = (weights * np.where(ayes, 1, noes)).sum(axis=1)
        is_carried: Array = (weights * ayes).sum(axis=1) >= np.maximum(share * total, _LEAST_VOTE)
        return is_carried

    verdicts, noise, gaps = np.zeros(len(signs), VERDICT), voters["noise"][nearest], voters["gap"][nearest]
    smooth = np.where(voters["squared"][nearest], _SQUARED_VOTE, 1)
    is_noisy = carried(noise > 0, np.where(signs["noise"] > 0, _COMMON, _PREVAILING), smooth)
    verdicts["noise"] = np.where(is_noisy, _weighted_medians(noise, weights * (noise > 0)), 0)

    grounded = ~voters["upper"][nearest]  # nothing need face a house that stands on its plot
    parted, untouched = is_parted(voters)[nearest], weights * grounded * (gaps > NARROWEST_GAP)
    width = _weighted_medians(gaps, weights * parted)
    faced = (untouched * voters["faced"][nearest]).sum(axis=1) / (untouched.sum(axis=1) + 1e-9)
    is_apart = carried(parted, np.where(signs["gap"] > NARROWEST_GAP, _COMMON, _PREVAILING), grounded)
    verdicts["gap"] = np.where(is_apart & (faced >= _ENCLOSED + _ENCLOSED_PER_METRE * width), width, 0)

    loose = is_loose(voters)[nearest]
    overlap = _weighted_medians(voters["overlap"][nearest], weights * loose)
    verdicts["overlap"] = np.where(carried(loose, _COMMON), overlap, 0)

    verdicts["upper"] = signs["upper"] & carried(voters["upper"][nearest], _STACKED)
    return verdicts


def _weighted_medians(values: Floats, weights: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    running, rows = np.take_along_axis(weights, order, axis=1).cumsum(axis=1), np.arange(len(values))
    medians: Floats = values[rows, order[rows, (running >= running[:, -1:] / 2).argmax(axis=1)]]
    return medians
