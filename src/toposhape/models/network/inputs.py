"""A map as the network sees it: a row of numbers for each polygon, and one for each link between polygons."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.descriptors.shape import SHAPE
from toposhape.geometry import Rings
from toposhape.geometry.rings import starts_of
from toposhape.models.network.messages import standardise
from toposhape.neighbours.contacts import find_contacts
from toposhape.neighbours.junctions import MEASURES, Links, measure_links
from toposhape.neighbours.outlines import trace
from toposhape.threads import in_chunks

# Saved models depend on these and their order, so a descriptor that is added to the shape set does not join them.
_SHAPE_INPUTS = (
    *("area", "perimeter", "mean_width", "compact", "holes", "hole_share", "parts"),
    *("main_share", "length", "width", "elongation", "rect_fill", "solidity", "convexity"),
    *("hull_round", "gyration", "cohesion", "stretch", "lopsided", "three_fold", "near_side"),
    *("far_side", "parallel", "squareness", "octagonal", "corners", "square_out", "square_in"),
    *("sharp", "bend_out", "bend_in", "oblique", "side_max", "side_min", "side_usual"),
    *(f"wave_{sign}{frequency}" for frequency in range(1, 7) for sign in "pn"),
)
_SHAPE_COLUMNS = [SHAPE.names.index(name) for name in _SHAPE_INPUTS]
NODE_INPUTS = (*_SHAPE_INPUTS, "links", "enclosed")
LINK_INPUTS = MEASURES
CHUNK_ROWS = 2048  # so that a chunk's working arrays stay in the processor's cache

# Every descriptor is read on a log scale, as log(sign * value + offset). The offset keeps survey noise from counting.
_TELLING_NEAR_ONE = ("rect_fill", "solidity", "convexity", "squareness", "octagonal")
_COUNTS = ("holes", "square_out", "square_in", "sharp", "bend_out", "bend_in", "oblique")
_SIGNS = np.array([-1 if name in _TELLING_NEAR_ONE else 1 for name in _SHAPE_INPUTS], np.float32)
_OFFSETS = np.array(
    [1.01 if name in _TELLING_NEAR_ONE else 0.2 if name in _COUNTS else 0.02 for name in _SHAPE_INPUTS], np.float32
)
_NO_ROWS = np.zeros(0, np.int32)
_NO_LINKS = Links(_NO_ROWS, _NO_ROWS, _NO_ROWS, np.zeros(0, np.float32), np.zeros((0, len(MEASURES)), np.float32))


class Graph(NamedTuple):
    """Polygons and their links. Links come in pairs, grouped by owner. A row number of -1 means no polygon."""

    nodes: Floats
    links: Floats
    starts: Ints  # (polygons + 1), into the links
    other: Ints
    beside: Ints
    weight: Floats  # a polygon's links add up to the share of its outline that has a neighbour

    @staticmethod
    def join(graphs: Sequence["Graph"]) -> "Graph":
        """One graph from several, with row numbers as they are."""
        nodes, links, _, other, beside, weight = (np.concatenate(arrays) for arrays in zip(*graphs, strict=True))
        starts = starts_of(np.concatenate([np.diff(graph.starts) for graph in graphs]))
        return Graph(nodes, links, starts, other, beside, weight)

    def shifted(self, rows: int) -> "Graph":
        """The graph as it is numbered when so many rows go before it."""
        return self._replace(other=self.other + rows, beside=np.where(self.beside < 0, -1, self.beside + rows))


class Scaling(NamedTuple):
    """The mean and spread of each input in training."""

    node_mean: Floats
    node_spread: Floats
    link_mean: Floats
    link_spread: Floats

    @staticmethod
    def of(graph: Graph) -> "Scaling":
        def mean_and_spread(inputs: Floats) -> Floats:
            rows = inputs if len(inputs) else np.zeros((1, inputs.shape[1]))
            # The floor stops an input that hardly varied in training from swamping the rest on another map.
            return np.array([rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float) + 0.05], np.float32)

        return Scaling(*mean_and_spread(graph.nodes), *mean_and_spread(graph.links))

    def applied(self, graph: Graph) -> Graph:
        nodes = standardise(graph.nodes, self.node_mean, self.node_spread)
        return graph._replace(nodes=nodes, links=standardise(graph.links, self.link_mean, self.link_spread))


def build_graph(
    rings: Rings, *, linked: bool, own: int | None = None, encode: Callable[[Graph], Graph] = lambda graph: graph
) -> Graph:
    """The graph of the first `own` rows. Each chunk goes through `encode` at once, while it is still in the cache."""
    outlines = trace(rings) if linked else None

    def build_chunk(start: int, stop: int) -> Graph:
        count = stop - start
        links = measure_links(outlines[0], find_contacts(*outlines, start, stop)) if outlines else _NO_LINKS
        owner, other, beside, share, measures = links
        owner = owner - start
        link_counts, enclosed = np.bincount(owner, minlength=count), np.bincount(owner, share, count)
        shape = SHAPE.measure(rings.take(np.arange(start, stop)))[:, _SHAPE_COLUMNS].astype(np.float32)
        nodes = np.empty((count, len(NODE_INPUTS)), np.float32)
        # Unlike clip, these also put a number in the rows that have no polygon.
        nodes[:, :-2] = np.log(np.fmin(np.fmax(shape * _SIGNS + _OFFSETS, 0.01), 1e12))
        nodes[:, -2], nodes[:, -1] = np.log1p(link_counts), np.minimum(enclosed, 1)
        weight = (share / np.maximum(enclosed, 1)[owner]).astype(np.float32)  # overlaps must not count twice
        return encode(Graph(nodes, measures, starts_of(link_counts), other, beside, weight))

    return Graph.join(in_chunks(build_chunk, rings.rows if own is None else own, CHUNK_ROWS))
