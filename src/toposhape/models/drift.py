"""Detecting drift: noticing that a map is unlike those that a model learnt from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats

_FEATURES = ("perimeter", "enclosed")
_FEWEST_POLYGONS = 20  # below this, a map's typical size and confidence mean little
_SIZE_RATIO = 2.5  # feet read as metres give 3.3
_UNCERTAINTY_RATIO, _UNCERTAINTY_MARGIN = 2.0, 0.05


def drift_features(x: Floats, names: Sequence[str]) -> Floats:
    """The few node features, not standardised, by which a map is compared with the training data."""
    return x[:, [names.index(name) for name in _FEATURES]]


class DriftStats(NamedTuple):
    perimeter: float  # the median, in metres
    enclosed: float  # the mean share of an outline that has a neighbour
    uncertainty: float  # the mean of 1 - confidence, on polygons that were not learnt from

    @staticmethod
    def from_features(features: Floats, probabilities: Floats) -> "DriftStats":
        uncertainty = 1 - probabilities.max(axis=1).mean()
        return DriftStats(float(np.exp(np.median(features[:, 0]))), float(features[:, 1].mean()), float(uncertainty))

    def warnings(self, features: Floats, probabilities: Floats) -> list[str]:
        present = ~np.isnan(probabilities[:, 0])
        if not present.any():
            return []
        here, found = DriftStats.from_features(features[present], probabilities[present]), []
        if here.enclosed < self.enclosed / 2:
            found.append(
                f"Context is missing: {here.enclosed:.0%} of these outlines touch a neighbour, against "
                f"{self.enclosed:.0%} in the training data. Expect more errors than pred_conf suggests. Give the whole "
                "map, with the ground between the buildings, or train with `method='shape'`."
            )
        if present.sum() < _FEWEST_POLYGONS:
            return found
        if abs(np.log(here.perimeter / self.perimeter)) > np.log(_SIZE_RATIO):
            found.append(
                f"This map is unlike the training data: its typical polygon is {here.perimeter:,.2f} m round, "
                f"against {self.perimeter:,.2f} m. If its units are wrong, give `units=` or `crs=`. Otherwise it is "
                "another kind of place or of map, and pred_conf cannot be trusted."
            )
        if not found and here.uncertainty > max(
            _UNCERTAINTY_RATIO * self.uncertainty, self.uncertainty + _UNCERTAINTY_MARGIN
        ):
            found.append(
                f"This map is unlike the training data: mean confidence is {1 - here.uncertainty:.0%}, against "
                f"{1 - self.uncertainty:.0%} there, and may still be too high. A few hundred coded polygons of this "
                "map (see `toposhape.review` and `toposhape.classify` with `label=`) would do better."
            )
        return found
