"""Judging each polygon by the signs of those around it.

One wiggly outline is a hedge, and one narrow gap an alley. They mean a rough drawing only where they are common, so
the nearest polygons vote. Nothing here depends on a grid or an order, and sheets of mixed quality are judged apart.
"""

from typing import TYPE_CHECKING

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.roughness.signs import NARROWEST_GAP, WIDEST_GAP, symptoms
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
_VOTING_SIGNS = ["centre", "noise", "squared", "gap", "faced", "overlap", "upper"]
_COMMON = 0.3  # the share of the vote that confirms a polygon's own sign
_PREVAILING = 0.5  # the share that is enough without one
_CORROBORATED = 0.1  # where polygons fit badly too, as they do once their steps are simplified one by one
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
        from numpy.lib.recfunctions import repack_fields
        from scipy.spatial import KDTree

        voters = repack_fields(voters[_VOTING_SIGNS])  # each is copied many times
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


class _Poll:
    """The voters nearest to each of some polygons. Arrays have a row for each polygon and a column for each voter."""

    def __init__(self, signs: Array, voters: Array, tree: "KDTree") -> None:
        distances, nearest = tree.query(_places(signs), _VOTERS, distance_upper_bound=VOTING_RADIUS)
        distances = np.minimum(distances, VOTING_RADIUS)
        self.voters: Array = voters[np.minimum(nearest, len(voters) - 1)]
        # The farthest voter has no weight, so it does not matter which of several that tie is counted.
        self.weights: Floats = 1 - (distances / (distances[:, -1:] + 1e-9)) ** 2

    def carried(self, ayes: Array, share: float | Floats, noes: float | Array = 1.0) -> Array:
        """Whether the ayes have that share of the vote, when each no counts for so much."""
        total = (self.weights * np.where(ayes, 1, noes)).sum(axis=1)
        is_carried: Array = (self.weights * ayes).sum(axis=1) >= np.maximum(share * total, _LEAST_VOTE)
        return is_carried

    def mean(self, sign: str, among: Array) -> Floats:
        weights = self.weights * among
        means: Floats = (weights * self.voters[sign]).sum(axis=1) / (weights.sum(axis=1) + 1e-9)
        return means

    def median(self, sign: str, among: Array) -> Floats:
        values = self.voters[sign]
        order, rows = np.argsort(values, axis=1), np.arange(len(values))
        running = np.take_along_axis(self.weights * among, order, axis=1).cumsum(axis=1)
        medians: Floats = values[rows, order[rows, (running >= running[:, -1:] / 2).argmax(axis=1)]]
        return medians


def _vote(signs: Array, voters: Array, tree: "KDTree") -> Array:
    poll, verdicts = _Poll(signs, voters, tree), np.zeros(len(signs), VERDICT)
    noisy, parted, loose, upper = symptoms(poll.voters)
    verdicts["upper"] = signs["upper"] & poll.carried(upper, _STACKED)
    verdicts["overlap"] = np.where(poll.carried(loose, _COMMON), poll.median("overlap", loose), 0)

    share = np.where(verdicts["overlap"] > 0, _CORROBORATED, np.where(signs["noise"] > 0, _COMMON, _PREVAILING))
    is_noisy = poll.carried(noisy, share, np.where(poll.voters["squared"], _SQUARED_VOTE, 1))
    verdicts["noise"] = np.where(is_noisy, poll.median("noise", noisy), 0)

    # Nothing need face a house that stands on its plot, so upper polygons have no say about gaps.
    is_apart = poll.carried(parted, np.where(signs["gap"] > NARROWEST_GAP, _COMMON, _PREVAILING), ~upper)
    width, faced = poll.median("gap", parted), poll.mean("faced", ~upper & (poll.voters["gap"] > NARROWEST_GAP))
    verdicts["gap"] = np.where(is_apart & (faced >= _ENCLOSED + _ENCLOSED_PER_METRE * width), width, 0)
    return verdicts
