"""The graph neural network behind the `context` and `shape` methods.

features, graph           a map as named features on nodes and edges
architecture              the inputs and sizes that a model file records
layers, kernels, dropout  the layers, each with its gradient; `network` puts them together
program, model            prediction on tiles, and the model that is saved
dataset, augmentation     what is learnt from, with inputs for its `evidence`
loss, optimiser, trainer  the training loop
training, self_training   the ways to use that loop, with `probe` and `calibration`
"""

from collections.abc import Sequence

import pyarrow as pa

from toposhape.models.network.architecture import SHAPE_NETWORK
from toposhape.models.network.model import NetworkModel, backbone
from toposhape.models.network.training import train
from toposhape.tiles import Polygons

__all__ = ["NetworkModel", "fit", "from_parts"]

from_parts = NetworkModel.from_parts


def fit(method: str, maps: Sequence[Polygons], classes: pa.Array, *, seed: int) -> NetworkModel:
    """Train a network. One that uses context starts from the bundled model, and so needs far fewer labels."""
    return train(maps, classes, backbone() if method == "context" else SHAPE_NETWORK, seed=seed)
