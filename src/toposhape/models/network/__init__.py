"""The message-passing network behind the `context` and `shape` methods."""

from collections.abc import Sequence

import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.geometry import Rings
from toposhape.models.network.model import NetworkModel, starter
from toposhape.models.network.training import train

__all__ = ["NetworkModel", "fit", "from_parts"]

from_parts = NetworkModel.from_parts


def fit(method: str, maps: Sequence[tuple[Rings, Ints]], classes: pa.Array, *, seed: int) -> NetworkModel:
    """Train a network. One that uses context starts from the bundled model, and so needs far fewer labels."""
    return train(method, maps, classes, seed=seed, start=starter() if method == "context" else None)
