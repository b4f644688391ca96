"""From class probabilities to the ``pred_*`` columns."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.columns import text_array, to_arrow, to_numpy
from toposhape.files import Source
from toposhape.files.added import companion
from toposhape.labels import class_names
from toposhape.pipeline.notes import note_column

# "learnt" is a prediction by a model that learnt the code, and "accepted" one that a checked sample vouches for.
ORIGINS = ("predicted", "given", "reviewed", "learnt", "accepted")
PREDICTED, GIVEN, REVIEWED, LEARNT, ACCEPTED = range(len(ORIGINS))


class Predictions(NamedTuple):
    """The classes of some rows. Codes are positions in `classes`, and -1 where there is none."""

    classes: pa.Array
    codes: Ints
    confidence: Floats  # NaN where nothing was predicted
    probabilities: Floats  # for the first classes, which are the model's
    origins: Ints | None = None  # positions in ORIGINS, if some codes were not predicted

    @staticmethod
    def of(
        classes: pa.Array, probabilities: Floats, given: Ints | None = None, learnt: Bools | None = None
    ) -> "Predictions":
        """Each row's likeliest class, or its `given` code. That has no probabilities: the model may have learnt it."""
        origins = None if learnt is None else np.where(learnt, LEARNT, PREDICTED)
        if given is None:
            return Predictions(classes, *likeliest(probabilities), probabilities, origins)
        probabilities = np.where(given[:, None] >= 0, np.nan, probabilities)
        codes, confidence = likeliest(probabilities)
        origins = np.where(given >= 0, GIVEN, PREDICTED if origins is None else origins)
        return Predictions(classes, np.maximum(given, codes), confidence, probabilities, origins)

    def class_column(self) -> pa.Array:
        return self.classes.take(to_arrow(self.codes, null=self.codes < 0))

    def columns(self, notes: Ints, *, probabilities: bool = False, **more: pa.Array) -> dict[str, pa.Array]:
        """The columns to add, in order."""
        unrated = np.isnan(self.confidence)
        columns = {"pred_class": self.class_column(), "pred_conf": to_arrow(self.confidence, null=unrated)}
        if self.origins is not None:
            columns["pred_from"] = text_array(ORIGINS).take(to_arrow(self.origins, null=self.codes < 0))
        if probabilities:
            for name, column in zip(class_names(self.classes), self.probabilities.T, strict=False):
                columns[f"p_{name}"] = to_arrow(column, null=unrated)
        return columns | more | {"pred_note": note_column(notes)}


def read_origins(source: Source, predicted: str) -> Ints | None:
    """Each row's position in ORIGINS, from the ``pred_from`` that goes with a column of predictions, if it has one."""
    if (column := companion(source, predicted, "pred_from")) is None:
        return None
    words = source.column(column).cast(pa.string()).combine_chunks().dictionary_encode()
    table = [ORIGINS.index(word) if word in ORIGINS else PREDICTED for word in [*words.dictionary.to_pylist(), None]]
    return np.array(table)[to_numpy(words.indices, null=-1)]


def read_confidence(source: Source, predicted: str) -> Floats | None:
    """The ``pred_conf`` that goes with a column of predictions, NaN where a row has none."""
    name = companion(source, predicted, "pred_conf")
    if name is None:
        return None
    try:
        confidence = to_numpy(source.column(name).cast(pa.float64()), null=np.nan)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # a column of the user's own that has the same name
        return None
    return np.where((confidence >= 0) & (confidence <= 1), confidence, np.nan)


def likeliest(probabilities: Floats) -> tuple[Ints, Floats]:
    """Each row's most probable code and its probability; -1 and NaN for a row with no result."""
    codes = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(codes)), codes]
    return np.where(np.isnan(confidence), -1, codes), confidence


def widened(probabilities: Floats, classes: int) -> Floats:
    """The probabilities, with a column of zeros for each class that the model does not know."""
    unknown = classes - probabilities.shape[1]
    return (
        np.hstack([probabilities, np.repeat(probabilities[:, :1] * 0, unknown, axis=1)]) if unknown else probabilities
    )
