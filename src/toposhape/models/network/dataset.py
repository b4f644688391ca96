"""The maps that a network learns from, as one graph."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from toposhape.arrays import Array, Bools, Floats
from toposhape.geometry.rings import starts_of
from toposhape.models.drift import Novelty
from toposhape.models.folds import spatial_order
from toposhape.models.network.architecture import Architecture, Params
from toposhape.models.network.augmentation import augment
from toposhape.models.network.features import Scaler, build_graph
from toposhape.models.network.graph import Graph
from toposhape.models.network.program import NetworkProgram
from toposhape.threads import in_parallel
from toposhape.tiles import Bundle, Polygons, run_in_memory
from toposhape.tiles.polygons import joined

_CACHED_NODES = 200_000  # in augmented graphs that are kept, for the next fold to use again


class GraphDataset:
    """Nodes are the maps' polygons in Hilbert order, so that a run of nodes is a compact patch of one map.

    Rows with no polygon are left out. Without a `scaler`, one is fitted.
    """

    def __init__(
        self, maps: Sequence[Polygons], architecture: Architecture, scaler: Scaler | None = None, seed: int = 0
    ) -> None:
        orders = [spatial_order(each)[: each.rings.present.sum()] for each in maps]
        firsts = starts_of(np.array([each.rows for each in maps]))
        self.maps = [each.take(order) for each, order in zip(maps, orders, strict=True) if len(order)]
        self.architecture, self._seed = architecture, int(np.random.default_rng(seed).integers(2**63))
        self.source_rows = np.concatenate([first + order for first, order in zip(firsts, orders, strict=False)])
        """Each node's row among those of all the maps."""
        self.codes = np.concatenate([each.codes for each in self.maps])
        self._source_count = int(firsts[-1])
        graph = self._graph_of(self.maps)
        self.scaler = scaler or Scaler.fit(graph)
        self.graph = self.scaler.transform(graph)
        self.augmented = lru_cache(max(_CACHED_NODES // len(self), 1))(self._augmented)

    def __len__(self) -> int:
        return len(self.source_rows)

    def predict(self, params: Params, novelty: Novelty | None = None) -> Bundle:
        """All the outputs of `NetworkProgram` for every node, with no code shown."""
        program = NetworkProgram(self.architecture, self.scaler, (params,), raw=True, novelty=novelty)
        outputs = in_parallel(lambda each: run_in_memory(program, each), self.maps)
        shared = [name for name in outputs[0] if all(name in each for each in outputs)]  # maps pass on their own too
        return joined([{name: each[name] for name in shared} for each in outputs])

    def column(self, name: str, default: float) -> Array:
        """A column of the maps, with an entry for each node."""
        return np.concatenate([each.columns.get(name, np.full(each.rows, default)) for each in self.maps])

    def in_source_order(self, values: Floats) -> Floats:
        """Rows of values put back in the maps' own order, with NaN where there is no polygon."""
        placed = np.full((self._source_count, *values.shape[1:]), np.nan, values.dtype)
        placed[self.source_rows] = values
        return placed

    def _augmented(self, number: int) -> tuple[Graph, Bools]:
        """The graph of one of an endless series of augmentations, and which polygons are left in it."""
        streams = np.random.default_rng([self._seed, number]).spawn(len(self.maps))
        maps = in_parallel(lambda pair: augment(*pair), zip(self.maps, streams, strict=True))
        return self._graph_of(maps, self.scaler), np.concatenate([each.rings.present for each in maps])

    def _graph_of(self, maps: Sequence[Polygons], scaler: Scaler | None = None) -> Graph:
        names = self.architecture.node_features, self.architecture.edge_features if self.architecture.layers else None
        encoder = self.architecture.evidence
        transform = scaler.transform if scaler else lambda graph: graph
        graphs = in_parallel(lambda each: build_graph(each, *names, encoder=encoder, transform=transform), maps)
        firsts = starts_of(np.array([each.rows for each in maps])).tolist()
        shifted = [graph.shifted(first) for graph, first in zip(graphs, firsts, strict=False)]
        return Graph.join(shifted) if len(maps) > 1 else graphs[0]
