"""What every model offers, whatever its method."""

from abc import ABC, abstractmethod
from os import PathLike
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Floats, Ints
from toposhape.geometry import Rings
from toposhape.geometry.boxes import curve_order
from toposhape.models.storage import ModelFile, write_model


class Program(Protocol):
    """Work on a map in rounds, each of which looks one neighbour step further.

    A tile's rows are its own polygons and then its halo: every other polygon within reach of one of them. Between
    rounds a tile needs only the halo's state, so a map gives the same result however it is cut.
    """

    @property
    def rounds(self) -> int:
        """0 if each polygon is judged alone, and no halo is needed."""

    def start(self, rings: Rings, codes: Ints, own: int) -> tuple[dict[str, Array], Floats]:
        """The arrays that stay fixed through the rounds, and a row of state for each own polygon.

        `codes` may run past the model's classes. Such a code is no evidence.
        """

    def step(self, round: int, fixed: dict[str, Array], state: Floats) -> Floats:
        """The own polygons' next state, from that of the own polygons and the halo."""

    def finish(self, fixed: dict[str, Array], state: Floats) -> dict[str, Array]:
        """Named results with a row for each own polygon. "probabilities" is NaN where there is no polygon."""


def run_whole(program: Program, rings: Rings, codes: Ints | None = None) -> dict[str, Array]:
    """Run a program on a map as one tile. `codes` numbers each row's given class, or is -1."""
    order = curve_order(rings.boxes())
    codes = np.full(rings.rows, -1, np.int32) if codes is None else codes[order].astype(np.int32)
    fixed, state = program.start(rings.take(order), codes, rings.rows)
    for round_number in range(program.rounds):
        state = program.step(round_number, fixed, state)
    places = np.argsort(order)
    return {name: values[places] for name, values in program.finish(fixed, state).items()}


class Model(ABC):
    """A trained classifier of polygons."""

    method: str
    classes: pa.Array

    @abstractmethod
    def program(self, *, use_codes: bool = False) -> Program:
        """The work that applies the model. With `use_codes`, given codes are evidence for their neighbours."""

    @abstractmethod
    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The model as JSON settings and numeric arrays."""

    @classmethod
    @abstractmethod
    def from_parts(cls, method: str, classes: pa.Array, settings: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """The inverse of `to_parts`. Parts that do not fit together raise KeyError, TypeError or ValueError."""

    def probabilities(self, rings: Rings, codes: Ints | None = None) -> Floats:
        """Each class's probability for each row."""
        return run_whole(self.program(use_codes=codes is not None), rings, codes)["probabilities"]

    def warnings(self, outputs: dict[str, Array]) -> list[str]:
        """The ways in which a map is unlike the training data, judged from the results for all or a sample of it."""
        return []

    def summary(self) -> dict[str, Any]:
        """Facts about the model, fit for JSON."""
        return {"method": self.method, "classes": self.classes.to_pylist(), **self.to_parts()[0]}

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as one file of plain data."""
        write_model(ModelFile(self.method, self.classes, *self.to_parts()), path, overwrite=overwrite)

    def __repr__(self) -> str:
        return f"<toposhape {self.method} model of {', '.join(map(str, self.classes.to_pylist()))}>"
