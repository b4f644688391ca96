"""The named sets of descriptors."""

from toposhape.arrays import Floats
from toposhape.descriptors.catalogue import Family
from toposhape.descriptors.shape import SHAPE
from toposhape.geometry import Rings

SETS: dict[str, tuple[Family, ...]] = {"shape": (SHAPE,)}


def measure_set(rings: Rings, name: str) -> dict[str, Floats]:
    """A column for each descriptor of a set."""
    return {
        column: values
        for family in SETS[name]
        for column, values in zip(family.names, family.measure(rings).T, strict=True)
    }
