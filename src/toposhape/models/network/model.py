"""The `context` and `shape` models. The second is the first with no rounds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array
from toposhape.models.base import Model, Program
from toposhape.models.network.familiarity import Familiarity
from toposhape.models.network.inputs import LINK_INPUTS, NODE_INPUTS, Scaling
from toposhape.models.network.layers import Weights, new_weights, rounds_of
from toposhape.models.network.prediction import NetworkProgram
from toposhape.models.storage import STARTER, read_model


@dataclass(frozen=True, repr=False, eq=False)
class NetworkModel(Model):
    method: str
    classes: pa.Array
    weights: Weights
    scaling: Scaling
    familiarity: Familiarity
    facts: dict[str, Any]  # about its training, for `info`

    def program(self, *, use_codes: bool = False) -> Program:
        return NetworkProgram(self.weights, self.scaling, use_codes)

    def warnings(self, outputs: dict[str, Array]) -> list[str]:
        return self.familiarity.warnings(outputs["vital_signs"], outputs["probabilities"])

    def summary(self) -> dict[str, Any]:
        confidence = {"mean confidence": round(1 - self.familiarity.doubt, 3)}
        return {"method": self.method, "classes": self.classes.to_pylist(), "training": self.facts | confidence}

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        settings = {"rounds": rounds_of(self.weights), "familiarity": self.familiarity._asdict(), "facts": self.facts}
        return settings, self.weights | self.scaling._asdict()

    @classmethod
    def from_parts(cls, method: str, classes: pa.Array, settings: dict[str, Any], arrays: dict[str, Array]) -> Self:
        # The kernels check no bounds, so every array must have exactly the shape that they expect.
        blank = new_weights(rounds_of(arrays), len(classes), np.random.default_rng(0))
        widths = (len(NODE_INPUTS), len(NODE_INPUTS), len(LINK_INPUTS), len(LINK_INPUTS))
        expected = {name: values.shape for name, values in blank.items()}
        expected |= {name: (width,) for name, width in zip(Scaling._fields, widths, strict=True)}
        for name, shape in expected.items():
            if arrays[name].shape != shape or arrays[name].dtype != np.float32 or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} does not fit the network")
        if settings["rounds"] != rounds_of(arrays):
            raise ValueError("a round is missing")
        familiarity = Familiarity(**{name: float(value) for name, value in dict(settings["familiarity"]).items()})
        scaling = Scaling(*(arrays[name] for name in Scaling._fields))
        return cls(
            method, classes, {name: arrays[name] for name in blank}, scaling, familiarity, dict(settings["facts"])
        )


def starter() -> NetworkModel:
    """The bundled model."""
    return NetworkModel.from_parts(*read_model(STARTER))
