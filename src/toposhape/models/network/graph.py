"""A map as a directed graph: a node for each polygon, and an edge for each end of each shared boundary."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry.rings import starts_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WIRING = ("indptr", "neighbour", "third", "edge_weight")


class Graph(NamedTuple):
    """Edges are in compressed sparse row form, grouped by the node that receives their messages.

    They come in pairs, one for each end of a shared boundary. Both have the same `neighbour` and `edge_weight`.
    """

    x: Floats  # (nodes, node features)
    edge_attr: Floats  # (edges, edge features)
    indptr: Ints  # (nodes + 1), into the edges
    neighbour: Ints  # (edges), the polygon across the boundary
    third: Ints  # (edges), the third polygon at the junction, or -1
    edge_weight: Floats  # (edges); a node's add up to the share of its outline that has a neighbour
    node_evidence: "csr_array | None" = None  # (nodes, inputs), for a network that takes evidence
    edge_evidence: "csr_array | None" = None  # (edges, inputs)

    @property
    def wiring(self) -> tuple[Ints, Ints, Ints, Floats]:
        return self.indptr, self.neighbour, self.third, self.edge_weight

    @property
    def evidence(self) -> "list[csr_array]":
        """That of the nodes and of the edges, or else nothing."""
        return [] if self.node_evidence is None else [self.node_evidence, self.edge_evidence]

    def to_bundle(self) -> dict[str, Array]:
        """The dense arrays."""
        return {name: getattr(self, name) for name in ("x", "edge_attr", *WIRING)}

    @staticmethod
    def join(graphs: Sequence["Graph"]) -> "Graph":
        """One graph from several, with node numbers as they are."""
        x, edge_attr, _, neighbour, third, weight = map(_joined, zip(*(g[:6] for g in graphs), strict=True))
        indptr = starts_of(np.concatenate([np.diff(graph.indptr) for graph in graphs]))
        evidence = map(_stacked, zip(*(graph.evidence for graph in graphs), strict=True))
        return Graph(x, edge_attr, indptr, neighbour, third, weight, *evidence)

    def shifted(self, nodes: int) -> "Graph":
        """The graph as it is numbered when so many nodes go before it."""
        return self._replace(neighbour=self.neighbour + nodes, third=np.where(self.third < 0, -1, self.third + nodes))

    def receivers(self, start: int, stop: int) -> "Graph":
        """A run of nodes and the edges into them, with node numbers as they are."""
        indptr = self.indptr[start : stop + 1]
        edges = slice(indptr[0], indptr[-1])
        wiring = self.neighbour[edges], self.third[edges], self.edge_weight[edges]
        return Graph(self.x[start:stop], self.edge_attr[edges], indptr - indptr[0], *wiring)

    def subgraph(self, seeds: Ints) -> tuple["Graph", Ints]:
        """The graph of some distinct nodes and their neighbours, and its nodes' numbers here. The seeds come first."""
        nodes, edges, indptr, places = _one_hop(self.indptr, self.neighbour, seeds)
        wiring = places[self.neighbour[edges]], places[self.third[edges]], self.edge_weight[edges]
        evidence = (inputs[rows] for inputs, rows in zip(self.evidence, (nodes, edges), strict=False))
        return Graph(self.x.take(nodes, axis=0), self.edge_attr.take(edges, axis=0), indptr, *wiring, *evidence), nodes


def _joined(arrays: Sequence[Array]) -> Array:
    """In row-major order, whatever theirs is."""
    return np.concatenate(arrays, out=np.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype))


def _stacked(matrices: "Sequence[csr_array]") -> "csr_array":
    from scipy.sparse import vstack

    return vstack(matrices, format="csr")


@kernel
def _one_hop(indptr: Ints, neighbour: Ints, seeds: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    places = np.full(len(indptr), -1, np.int32)  # one spare, so that -1 maps to -1
    nodes, count, most_edges = np.empty(len(indptr), np.int64), len(seeds), 0
    for place, node in enumerate(seeds):
        nodes[place], places[node] = node, place
    for node in seeds:
        for edge in range(indptr[node], indptr[node + 1]):
            if places[neighbour[edge]] < 0:
                nodes[count], places[neighbour[edge]], count = neighbour[edge], count, count + 1
    for place in range(count):
        most_edges += indptr[nodes[place] + 1] - indptr[nodes[place]]
    edges, kept_indptr, kept = np.empty(most_edges, np.int64), np.zeros(count + 1, np.int64), 0
    for place in range(count):
        for edge in range(indptr[nodes[place]], indptr[nodes[place] + 1]):
            edges[kept] = edge
            kept += places[neighbour[edge]] >= 0
        kept_indptr[place + 1] = kept
    return nodes[:count], edges[:kept], kept_indptr, places
