"""Applying the network's layers to a whole map or tile, a chunk at a time and on all threads."""

from dataclasses import dataclass

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.geometry import Rings
from toposhape.models.network.familiarity import vital_signs
from toposhape.models.network.inputs import CHUNK_ROWS, Graph, Scaling, build_graph
from toposhape.models.network.layers import Pass, Weights, rounds_of, softmax
from toposhape.threads import in_chunks, single_threaded_blas

_WIRING = Graph._fields[1:]


def encoded(weights: Weights, graph: Graph) -> Graph:
    """A graph of standardised inputs, with each polygon's first state and each link's in their place."""
    network = Pass(weights)
    return graph._replace(
        nodes=network.perceptron("node", graph.nodes)[0], links=network.perceptron("link", graph.links)[0]
    )


def run_round(weights: Weights, number: int, state: Floats, codes: Ints, graph: Graph) -> Floats:
    """The next state of the graph's polygons. `state` and `codes` go on past them, to cover every row linked to."""
    network = Pass(weights)
    sent, updated = network.blank_messages(len(state)), np.empty_like(state[: len(graph.starts) - 1])

    def send(start: int, stop: int) -> None:
        network.send(number, state[start:stop], codes[start:stop], sent[start:stop])

    def update(start: int, stop: int) -> None:
        starts = graph.starts[start : stop + 1]
        links = slice(starts[0], starts[-1])
        chunk = Graph(
            state[start:stop],
            graph.links[links],
            starts - starts[0],
            graph.other[links],
            graph.beside[links],
            graph.weight[links],
        )
        updated[start:stop] = network.update(number, chunk.nodes, sent, chunk)[0]

    with single_threaded_blas():
        in_chunks(send, len(state), 4 * CHUNK_ROWS)
        in_chunks(update, len(updated), CHUNK_ROWS)
    return updated


@dataclass(frozen=True)
class NetworkProgram:
    weights: Weights
    scaling: Scaling
    use_codes: bool

    @property
    def rounds(self) -> int:
        return rounds_of(self.weights)

    def start(self, rings: Rings, codes: Ints, own: int) -> tuple[dict[str, Array], Floats]:
        def encode(raw: Graph) -> Graph:
            graph = encoded(self.weights, self.scaling.applied(raw))
            # The signs ride along with the state until the chunks are joined.
            return graph._replace(nodes=np.hstack([graph.nodes, vital_signs(raw.nodes)]))

        with single_threaded_blas():
            graph = build_graph(rings, linked=self.rounds > 0, own=own, encode=encode)
        state, signs = (
            np.ascontiguousarray(part) for part in np.hsplit(graph.nodes, [self.weights["node.out"].shape[1]])
        )
        # A class that the model never learnt is no evidence.
        codes = np.where(self.use_codes & (codes < len(self.weights["codes"])), codes, -1)
        wiring = {name: getattr(graph, name) for name in _WIRING}
        return wiring | {"codes": codes, "present": rings.present[:own], "vital_signs": signs}, state

    def step(self, round: int, fixed: dict[str, Array], state: Floats) -> Floats:
        graph = Graph(state, *(fixed[name] for name in _WIRING))
        return run_round(self.weights, round, state, fixed["codes"], graph)

    def finish(self, fixed: dict[str, Array], state: Floats) -> dict[str, Array]:
        network = Pass(self.weights)
        with single_threaded_blas():
            chunks = in_chunks(lambda start, stop: softmax(network.head(state[start:stop])[0]), len(state))
        probabilities = np.concatenate(chunks)
        probabilities[~fixed["present"]] = np.nan
        return {"probabilities": probabilities, "vital_signs": fixed["vital_signs"]}
