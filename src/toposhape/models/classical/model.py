"""The report's classifiers as models that save, load and classify like any other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Floats, Ints
from toposhape.errors import InputError
from toposhape.geometry import Rings
from toposhape.models.base import Model
from toposhape.models.classical.classifiers import Bayes, Classifier, NearestMean
from toposhape.models.classical.settings import BEST_BAYES, Settings
from toposhape.tiles import Bundle, Polygons, Program


@dataclass(repr=False, eq=False)
class ClassicalModel(Model, Program):
    """Judges each polygon alone, so it is its own program, of no rounds."""

    settings: Settings
    classifier: Classifier
    taught: Ints  # which of the classes had a polygon to learn from

    def program(self, *, use_codes: bool = False) -> Program:
        return self

    def start(self, tile: Polygons, own: int) -> tuple[Bundle, Floats]:
        rows = np.flatnonzero(tile.rings.present[:own])
        scores = np.full((own, len(self.classes)), np.nan)
        scores[rows] = 0
        scores[np.ix_(rows, self.taught)] = self.classifier.scores(self.settings.measure(tile.rings.take(rows)))
        return {}, scores

    def finish(self, fixed: Bundle, state: Floats) -> dict[str, Array]:
        return {"probabilities": state}

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {name: value for name, value in vars(self.classifier).items() if isinstance(value, np.ndarray)}
        del arrays["groups"]  # the settings imply them
        settings = {name: value for name, value in asdict(self.settings).items() if value is not None}
        return settings, {"taught": self.taught, **arrays}

    @classmethod
    def from_parts(cls, method: str, classes: pa.Array, settings: dict[str, Any], arrays: dict[str, Array]) -> Self:
        chosen = Settings(**{**settings, "rule": settings["rule"] if method == "bayes" else None})
        taught, voters = arrays["taught"], chosen.voters
        if taught.dtype.kind != "i" or not np.array_equal(taught, np.intersect1d(taught, range(len(classes)))):
            raise ValueError("it was taught classes that it does not have")

        def checked(name: str, *shape: int, above: float = 0) -> Floats:
            values = arrays[name]
            if values.shape != shape or not values.size or not ((values > above) & (values < np.inf)).all():
                raise ValueError(f"its {name} do not fit its settings")
            return values

        shared = (
            checked("floors", len(voters)) if chosen.values == "log" else None,
            checked("means", len(voters), len(taught), above=-np.inf),
            voters,
        )
        if chosen.rule is None:
            return cls(method, classes, chosen, NearestMean(*shared), taught)
        deviations, priors = checked("deviations", len(voters), len(taught)), checked("priors", len(taught))
        return cls(method, classes, chosen, Bayes(*shared, deviations, priors, chosen.rule), taught)


def fit(method: str, maps: Sequence[Polygons], classes: pa.Array, **named: Any) -> ClassicalModel:
    """Train "bayes" or "nearest-mean", with any of the fields of `Settings`."""
    if method == "bayes":
        settings = Settings(**named) if named else BEST_BAYES
    elif "rule" in named:
        raise InputError("Nearest mean has no posteriors to fuse. Leave out `rule=`, or use `method='bayes'`.")
    else:
        settings = Settings(rule=None, **named)
    examples = [labelled_polygons(each.rings, each.codes) for each in maps]
    values = np.concatenate([settings.measure(rings) for rings, _ in examples])
    taught, codes = np.unique(np.concatenate([codes for _, codes in examples]), return_inverse=True)
    return ClassicalModel(method, classes, settings, settings.fit(values, codes), taught)


def labelled_polygons(rings: Rings, codes: Ints) -> tuple[Rings, Ints]:
    """The rows that have both a polygon and a code."""
    rows = np.flatnonzero(rings.present & (codes >= 0))
    return rings.take(rows), codes[rows]
