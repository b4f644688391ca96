"""Noticing that a map is unlike the one a model learnt from, so that its confidence cannot be trusted."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats
from toposhape.models.network.inputs import NODE_INPUTS

_SIGNS = [NODE_INPUTS.index(name) for name in ("perimeter", "enclosed")]
_FEWEST_POLYGONS = 20  # below this, a map's typical size and confidence mean little
_SIZE_RATIO = 2.5  # feet read as metres give 3.3
_DOUBT_RATIO, _DOUBT_MARGIN = 2.0, 0.05


def vital_signs(raw_nodes: Floats) -> Floats:
    """The few inputs of each polygon by which a map is compared with the training data."""
    return raw_nodes[:, _SIGNS]


class Familiarity(NamedTuple):
    perimeter: float  # the median, in metres
    enclosed: float  # the mean share of an outline that has a neighbour
    doubt: float  # the mean of 1 - confidence, on polygons that were not learnt from

    @staticmethod
    def of(signs: Floats, probabilities: Floats) -> "Familiarity":
        doubt = 1 - probabilities.max(axis=1).mean()
        return Familiarity(float(np.exp(np.median(signs[:, 0]))), float(signs[:, 1].mean()), float(doubt))

    def warnings(self, signs: Floats, probabilities: Floats) -> list[str]:
        present = ~np.isnan(probabilities[:, 0])
        if not present.any():
            return []
        here, found = Familiarity.of(signs[present], probabilities[present]), []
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
        if not found and here.doubt > max(_DOUBT_RATIO * self.doubt, self.doubt + _DOUBT_MARGIN):
            found.append(
                f"This map is unlike the training data: mean confidence is {1 - here.doubt:.0%}, against "
                f"{1 - self.doubt:.0%} there, and may still be too high. A few hundred coded polygons of this map (see "
                "`toposhape.review` and `toposhape.classify` with `label=`) would do better."
            )
        return found
