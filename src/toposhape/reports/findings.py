"""What a result says about each polygon, and which polygons deserve a look."""

from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.labels import class_names
from toposhape.pipeline.view import MapView

LEAST_DOUBT = 0.01


@dataclass(frozen=True)
class Findings:
    """The verdict on some rows of a map. Codes are positions in `classes`, and -1 where there is none."""

    classes: list[str]
    rows: Ints
    predicted: Ints
    confidence: Floats
    given: Ints | None
    suspicion: Floats | None
    origins: Ints | None

    @staticmethod
    def of(view: MapView, rows: Ints | None = None) -> "Findings":
        """The findings on the given rows, or else on all that the view keeps."""
        if rows is None:
            rows = np.arange(len(view.predicted)) if view.keep is None else np.flatnonzero(view.keep)
        predicted = view.predicted[rows]
        return Findings(
            class_names(view.classes),
            rows,
            predicted,
            np.where(predicted >= 0, view.probabilities[rows, predicted], np.float32("nan")),
            None if view.given is None else view.given[rows],
            None if view.suspicion is None else view.suspicion[rows],
            None if view.origins is None else view.origins[rows],
        )

    @property
    def scored(self) -> Bools:
        """Which rows have both a given and a predicted class."""
        return np.zeros(len(self.rows), bool) if self.given is None else (self.given >= 0) & (self.predicted >= 0)

    @property
    def wrong(self) -> Bools:
        wrong: Bools = self.scored & (self.given != self.predicted)
        return wrong

    @property
    def doubt(self) -> Floats:
        """Suspicion, where there is any. Otherwise errors rank highest, the confident first, and then the unsure."""
        if self.suspicion is not None:
            return np.nan_to_num(self.suspicion)
        confidence = np.nan_to_num(self.confidence, nan=1)
        return np.where(self.wrong, 1 + confidence, 1 - confidence)

    def most_doubtful(self, count: int) -> Ints:
        """Up to `count` rows of the map, the most doubtful first."""
        doubt = self.doubt
        doubted = np.flatnonzero(doubt >= LEAST_DOUBT)
        return self.rows[doubted[np.argsort(-doubt[doubted], kind="stable")[:count]]]
