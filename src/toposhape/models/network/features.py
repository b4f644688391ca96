"""The network's input features, by name. A saved model lists the names that it reads.

A name's definition must therefore never change. To improve a feature, add one with a new name.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats
from toposhape.descriptors.shape import SHAPE, corners, envelope, harmonics, measure_shape
from toposhape.evidence import Encoder, Evidence
from toposhape.geometry.rings import starts_of
from toposhape.models.network.graph import Graph
from toposhape.models.network.kernels import standardise
from toposhape.neighbours.contacts import find_contacts
from toposhape.neighbours.junctions import BY_RAY, MEASURES, Links, measure_links
from toposhape.neighbours.outlines import trace
from toposhape.threads import in_chunks
from toposhape.tiles import Polygons

_OF_GRAPH = ("degree", "enclosed")  # log(1 + edges), and the share of the outline that has a neighbour
NODE_FEATURES = (*SHAPE.names, *_OF_GRAPH)
EDGE_FEATURES = MEASURES
# These take a fifth of the time to classify. Where junctions are measured, they add less than one more layer does.
_SLOW = (*BY_RAY, *(each.name for group in (envelope, corners, harmonics) for each in group.DESCRIPTORS))
QUICK_NODE_FEATURES = tuple(name for name in NODE_FEATURES if name not in _SLOW)
QUICK_EDGE_FEATURES = tuple(name for name in EDGE_FEATURES if name not in _SLOW)
CHUNK_ROWS = 2048  # so that a chunk's working arrays stay in the processor's cache

# A descriptor is read as log(sign * value + offset), with this sign and offset. The offset hides survey noise.
_USUAL_SCALE = (1, 0.02)
_SCALES = dict.fromkeys(("rect_fill", "solidity", "convexity", "squareness", "octagonal"), (-1, 1.01))
_SCALES |= dict.fromkeys(("holes", "square_out", "square_in", "sharp", "bend_out", "bend_in", "oblique"), (1, 0.2))

_NO_ROWS = np.zeros(0, np.int32)
_NO_LINKS = Links(_NO_ROWS, _NO_ROWS, _NO_ROWS, np.zeros(0, np.float32), np.zeros((0, len(MEASURES)), np.float32))


class Scaler(NamedTuple):
    """The mean and standard deviation of each feature in training."""

    node_mean: Floats
    node_std: Floats
    edge_mean: Floats
    edge_std: Floats

    @staticmethod
    def fit(graph: Graph) -> "Scaler":
        def mean_and_std(features: Floats) -> Floats:
            rows = features if len(features) else np.zeros((1, features.shape[1]))
            # The floor stops a feature that hardly varied in training from swamping the rest on another map.
            return np.array([rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float) + 0.05], np.float32)

        return Scaler(*mean_and_std(graph.x), *mean_and_std(graph.edge_attr))

    def transform(self, graph: Graph) -> Graph:
        x = standardise(graph.x.T, self.node_mean, self.node_std).T
        return graph._replace(x=x, edge_attr=standardise(graph.edge_attr.T, self.edge_mean, self.edge_std).T)


def build_graph(
    polygons: Polygons,
    node_features: Sequence[str],
    edge_features: Sequence[str] | None,
    *,
    encoder: Encoder | None = None,
    own: int | None = None,
    transform: Callable[[Graph], Graph] = lambda graph: graph,
) -> Graph:
    """The graph of the first `own` polygons, with no edges if `edge_features` is None.

    Each chunk goes through `transform` at once, while it is still in the cache. Its features are then in
    column-major order, in which each can be worked on as a vector.
    """
    rings = polygons.rings
    outlines = None if edge_features is None else trace(rings, polygons.slack)
    descriptors = [name for name in node_features if name not in _OF_GRAPH]
    signs, offsets = np.array([_SCALES.get(name, _USUAL_SCALE) for name in descriptors], np.float32).reshape(-1, 2).T
    node_columns = [[*descriptors, *_OF_GRAPH].index(name) for name in node_features]
    reader = encoder.reader(polygons.evidence or Evidence.of(rings.rows, [])) if encoder and encoder.inputs else None

    def build_chunk(start: int, stop: int) -> Graph:
        links = _NO_LINKS
        if outlines:
            links = measure_links(outlines[0], find_contacts(*outlines, start, stop), edge_features or ())
        receiver = links.row - start
        degree = np.bincount(receiver, minlength=stop - start)
        enclosed = np.bincount(receiver, links.share, stop - start)
        shape = measure_shape(rings.between(start, stop), descriptors).astype(np.float32)
        # Unlike clip, fmin and fmax also put a number in the rows that have no polygon.
        shape = np.log(np.fmin(np.fmax(shape * signs + offsets, 0.01), 1e12))
        x = np.vstack([shape.T, np.log1p(degree), np.minimum(enclosed, 1)], dtype=np.float32)[node_columns].T
        weight = (links.share / np.maximum(enclosed, 1)[receiver]).astype(np.float32)  # overlaps must not count twice
        evidence = reader.graph(np.arange(start, stop), receiver, links.other, links.share) if reader else ()
        return transform(Graph(x, links.measures, starts_of(degree), links.other, links.beside, weight, *evidence))

    return Graph.join(in_chunks(build_chunk, rings.rows if own is None else own, CHUNK_ROWS))
