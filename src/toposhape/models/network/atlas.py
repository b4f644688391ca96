"""The maps that a network learns from, and the patches cut from them for each step."""

from collections.abc import Sequence

import numpy as np

from toposhape.arrays import Bools, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry import Rings
from toposhape.geometry.boxes import curve_order
from toposhape.geometry.rings import starts_of
from toposhape.models.network.distortion import distorted
from toposhape.models.network.familiarity import vital_signs
from toposhape.models.network.inputs import Graph, Scaling, build_graph
from toposhape.models.network.layers import Pass, Weights, rounds_of
from toposhape.models.network.prediction import encoded, run_round


class Atlas:
    """Several maps as one graph, whose rows are their polygons in curve order: a run of rows is a compact patch."""

    def __init__(self, maps: Sequence[Rings], *, linked: bool, scaling: Scaling | None = None) -> None:
        orders = [curve_order(rings.boxes())[: rings.present.sum()] for rings in maps]
        self._maps = [rings.take(order) for rings, order in zip(maps, orders, strict=True)]
        self._linked = linked
        firsts = starts_of(np.array([rings.rows for rings in maps]))
        self.source_rows = np.concatenate([first + order for first, order in zip(firsts, orders, strict=False)])
        self.source_count = int(firsts[-1])
        raw = self._graph_of(self._maps)
        self.scaling = scaling or Scaling.of(raw)
        self.vital_signs = vital_signs(raw.nodes)
        self.graph = self.scaling.applied(raw)

    @property
    def rows(self) -> int:
        return len(self.source_rows)

    def distorted(self, random: np.random.Generator) -> tuple[Graph, Bools]:
        """The graph of a fresh distortion of the maps, and which polygons are left in it."""
        maps = [distorted(rings, random) for rings in self._maps]
        return self.scaling.applied(self._graph_of(maps)), np.concatenate([rings.present for rings in maps])

    def states(self, weights: Weights, codes: Ints | None = None) -> Floats:
        """Each row's state after the last round."""
        graph = encoded(weights, self.graph)
        state = graph.nodes
        codes = np.full(self.rows, -1) if codes is None else codes
        for number in range(rounds_of(weights)):
            state = run_round(weights, number, state, codes, graph)
        return state

    def scores(self, weights: Weights, codes: Ints | None = None) -> Floats:
        return Pass(weights).head(self.states(weights, codes))[0]

    def in_source_order(self, values: Floats) -> Floats:
        """Rows of values put back in the maps' own order, with NaN where there is no polygon."""
        placed = np.full((self.source_count, *values.shape[1:]), np.nan, values.dtype)
        placed[self.source_rows] = values
        return placed

    def _graph_of(self, maps: Sequence[Rings]) -> Graph:
        firsts = starts_of(np.array([rings.rows for rings in maps])).tolist()
        graphs = (build_graph(rings, linked=self._linked) for rings in maps)
        return Graph.join([graph.shifted(first) for graph, first in zip(graphs, firsts, strict=False)])


def cut_patch(graph: Graph, core: Ints) -> tuple[Graph, Ints]:
    """The graph of some distinct rows and their neighbours, and its rows in the whole. The core comes first."""
    rows, links, starts, places = _patch(graph.starts, graph.other, core)
    other, beside = places[graph.other[links]], places[graph.beside[links]]
    return Graph(graph.nodes[rows], graph.links.take(links, axis=0), starts, other, beside, graph.weight[links]), rows


@kernel
def _patch(starts: Ints, other: Ints, core: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    places = np.full(len(starts), -1, np.int32)  # one spare, so that -1 maps to -1
    rows, count, most_links = np.empty(len(starts), np.int64), len(core), 0
    for place, row in enumerate(core):
        rows[place], places[row] = row, place
    for row in core:
        for link in range(starts[row], starts[row + 1]):
            if places[other[link]] < 0:
                rows[count], places[other[link]], count = other[link], count, count + 1
    for place in range(count):
        most_links += starts[rows[place] + 1] - starts[rows[place]]
    links, patch_starts, kept = np.empty(most_links, np.int64), np.zeros(count + 1, np.int64), 0
    for place in range(count):
        for link in range(starts[rows[place]], starts[rows[place] + 1]):
            links[kept] = link
            kept += places[other[link]] >= 0
        patch_starts[place + 1] = kept
    return rows[:count], links[:kept], patch_starts, places
