"""Which descriptors a classical model uses, and how."""

from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.choices import check_choice
from toposhape.descriptors import Family
from toposhape.descriptors.resampling import DEFAULT_POINTS, check_points
from toposhape.descriptors.sets import families_of
from toposhape.geometry import Rings
from toposhape.models.classical.classifiers import Bayes, Classifier, NearestMean
from toposhape.models.classical.fusion import RULES

# The families behind each group. "vote" judges the three apart, and takes the majority of their results.
GROUPS = {
    "all": ("scalar", "fourier", "moments"),
    "scalar": ("scalar",),
    "fourier": ("fourier",),
    "moments": ("moments",),
    "chain": ("chain",),
    "vote": ("scalar", "fourier", "moments"),
}
MOMENTS = {"scale-free": "moments", "sized": "sized-moments"}
VALUES = ("raw", "log")


@dataclass(frozen=True)
class Settings:
    """One cell of the report's Table 8, or with no rule, the nearest mean of that row's descriptors."""

    rule: str | None = "product"
    group: str = "all"
    moments: str = "scale-free"
    values: str = "raw"
    points: int = DEFAULT_POINTS

    def __post_init__(self) -> None:
        if self.rule is not None:
            check_choice("rule", self.rule, RULES)
        check_choice("group", self.group, GROUPS)
        check_choice("form of moments", self.moments, MOMENTS)
        check_choice("kind of values", self.values, VALUES)
        object.__setattr__(self, "points", check_points(self.points))

    @property
    def families(self) -> tuple[Family, ...]:
        names = [MOMENTS[self.moments] if name == "moments" else name for name in GROUPS[self.group]]
        return families_of(names, self.points)

    @property
    def voters(self) -> Ints:
        """For each descriptor, the number of the group in which it is judged."""
        sizes = [len(family.descriptors) for family in self.families]
        return np.repeat(np.arange(len(sizes)), sizes) if self.group == "vote" else np.zeros(sum(sizes), int)

    def measure(self, rings: Rings) -> Floats:
        return np.hstack([family.measure(rings) for family in self.families])

    def fit(self, values: Floats, codes: Ints) -> Classifier:
        """Learn from rows of `measure`."""
        if self.rule is None:
            return NearestMean.fit(values, codes, self.voters, log=self.values == "log")
        return Bayes.fit(values, codes, self.voters, self.rule, log=self.values == "log")


# What `method='bayes'` means when no setting is named: the winner of `python -m benchmarks.method`.
BEST_BAYES = Settings(rule="sum-adjusted", group="scalar", values="log")
