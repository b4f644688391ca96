"""Learning from a person who codes a map one polygon at a time."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.geometry import Rings
from toposhape.models.base import Model
from toposhape.models.network.atlas import Atlas
from toposhape.models.network.model import NetworkModel, starter
from toposhape.models.network.probe import guess, views_of

_CANDIDATES = 2000
_WITNESSES = 2000


class Learner:
    """Refits in a moment, on what `model` (or else the bundled one) sees in each polygon."""

    def __init__(self, rings: Rings, *, seed: int, model: Model | None = None) -> None:
        base = model if isinstance(model, NetworkModel) and model.method == "context" else starter()
        self._atlas = Atlas([rings], linked=True, scaling=base.scaling)
        self._views = views_of(self._atlas, base.weights)
        self._seed = seed

    def learn(self, codes: Ints, class_count: int) -> Floats:
        """Class probabilities for every row."""
        return self._atlas.in_source_order(guess(self._views, codes[self._atlas.source_rows], class_count))

    def worth_a_look(self, probabilities: Floats, codes: Ints, count: int) -> Ints:
        """The uncoded rows whose codes would teach most, best first. Rows of NaN are passed over.

        Each is the one that best stands for the doubtful polygons which nothing coded or already chosen resembles.
        An oddity is in doubt too, but its code would teach nothing about the rest.
        """
        rows, random = self._atlas.source_rows, np.random.default_rng([self._seed, int(np.sum(codes >= 0))])
        chances, coded = probabilities[rows], codes[rows] >= 0
        open_rows = np.flatnonzero(~coded & ~np.isnan(chances[:, 0]))
        if not len(open_rows):
            return open_rows
        ranked = np.sort(np.pad(chances[open_rows], [(0, 0), (1, 0)]), axis=1)
        doubt = (1 - ranked[:, -1] + ranked[:, -2]).astype(float) ** 2 + 1e-6
        pool = random.choice(open_rows, min(_CANDIDATES, len(open_rows)), replace=False, p=doubt / doubt.sum())
        known = random.permutation(np.flatnonzero(coded))[:_WITNESSES]
        likeness = self._likeness(pool, pool)
        covered = self._likeness(known, pool).max(axis=0, initial=0)
        need = doubt[np.searchsorted(open_rows, pool)].astype(np.float32) ** 0.5
        chosen: list[int] = []
        for _ in range(min(count, len(pool))):
            gains = np.maximum(likeness - covered, 0) @ need
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[chosen[-1]])
        return rows.take(pool[chosen])

    def _likeness(self, these: Ints, those: Ints) -> Floats:
        a, b = (
            views / np.linalg.norm(views, axis=1, keepdims=True) for views in (self._views[these], self._views[those])
        )
        likeness: Floats = np.exp(5 * (a @ b.T - 1))
        return likeness
