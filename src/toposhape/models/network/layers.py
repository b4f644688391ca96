"""The network's layers. Each returns its output, and a function that carries a gradient back through it.

Polygons and links are encoded; then in each round every polygon pools a message from each of its links, and updates its
state; then a head gives class scores. Given codes enter only as messages of the last round. A polygon sends no message
to itself, so its own code can never come back to it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.models.network import messages
from toposhape.models.network.inputs import LINK_INPUTS, NODE_INPUTS, Graph
from toposhape.models.network.noise import Noise

Weights: TypeAlias = dict[str, Floats]
Backward: TypeAlias = Callable[[Floats], Floats]

PER_CLASS = ("head.out", "codes")  # the only weights that depend on the classes
ROUNDS = 5
STATE = 48
_NODE_HIDDEN, _LINK_HIDDEN, _UPDATE_HIDDEN, _HEAD_HIDDEN = 96, 32, 64, 64
_LINK_STATE, _MESSAGE = 12, 32


def new_weights(rounds: int, class_count: int, random: np.random.Generator) -> Weights:
    """Random weights for a network of so many rounds."""
    weights: Weights = {}

    def add_matrix(name: str, inputs: int, outputs: int, gain: float) -> None:
        weights[name] = random.normal(0, gain / np.sqrt(inputs), (inputs, outputs)).astype(np.float32)

    def add_perceptron(name: str, inputs: int, hidden: int, outputs: int, gain: float) -> None:
        add_matrix(f"{name}.in", inputs, hidden, np.sqrt(2))
        weights[f"{name}.bias"] = np.zeros(hidden, np.float32)
        add_matrix(f"{name}.out", hidden, outputs, gain)

    add_perceptron("node", len(NODE_INPUTS), _NODE_HIDDEN, STATE, 1)
    add_perceptron("link", len(LINK_INPUTS), _LINK_HIDDEN, _LINK_STATE, 1)
    for number in range(rounds):
        add_matrix(f"round{number}.own", STATE, _MESSAGE, 0.7)
        add_matrix(f"round{number}.send", STATE, 2 * _MESSAGE, 0.7)
        add_matrix(f"round{number}.link", _LINK_STATE, _MESSAGE, 0.7)
        add_perceptron(f"round{number}.update", 2 * _MESSAGE + STATE, _UPDATE_HIDDEN, STATE, 0.3)
    weights["codes"] = np.zeros((class_count, 2 * _MESSAGE), np.float32)
    add_perceptron("head", STATE, _HEAD_HIDDEN, class_count, 0.1)
    return weights


def rounds_of(weights: Weights) -> int:
    return sum(name.endswith(".send") for name in weights)


def softmax(scores: Floats) -> Floats:
    powers: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


@dataclass
class Pass:
    """One trip through the network. Going back through it fills `gradients`."""

    weights: Weights
    noise: Noise | None = None  # only in training
    gradients: Weights = field(default_factory=dict)

    def scores(self, graph: Graph, codes: Ints) -> tuple[Floats, Callable[[Floats], None]]:
        """The whole network at once, on standardised inputs."""
        state, back_nodes = self.perceptron("node", graph.nodes)
        links, back_links = self.perceptron("link", graph.links)
        graph, trail = graph._replace(links=links), []
        for number in range(rounds_of(self.weights)):
            sent = self.blank_messages(len(state))
            back_send = self.send(number, state, codes, sent[:-1])
            state, back_update = self.update(number, state, sent, graph)
            trail.append((back_send, back_update))
        scores, back_head = self.head(state)

        def backward(d_scores: Floats) -> None:
            d_state, d_links = back_head(d_scores), np.zeros_like(links)
            for back_send, back_update in reversed(trail):
                d_state, d_sent = back_update(d_state, d_links)
                d_state += back_send(d_sent[:-1])
            back_nodes(d_state)
            back_links(d_links)

        return scores, backward

    def perceptron(self, name: str, inputs: Floats) -> tuple[Floats, Backward]:
        """Two dense layers with a rectifier between."""
        first, second = self.weights[f"{name}.in"], self.weights[f"{name}.out"]
        hidden = inputs @ first
        messages.rectify(hidden, self.weights[f"{name}.bias"])

        def backward(d_outputs: Floats) -> Floats:
            d_hidden = d_outputs @ second.T
            self.gradients[f"{name}.out"] = hidden.T @ d_outputs
            self.gradients[f"{name}.bias"] = messages.rectify_gradient(hidden, d_hidden)
            self.gradients[f"{name}.in"] = inputs.T @ d_hidden
            return d_hidden if name in ("node", "link") else d_hidden @ first.T  # nothing lies before the encoders

        return hidden @ second, backward

    def blank_messages(self, polygons: int) -> Floats:
        """Room for what each polygon sends, and a last row of zeros for no polygon."""
        sent = np.empty((polygons + 1, self.weights["codes"].shape[1]), self.weights["codes"].dtype)
        sent[-1] = 0
        return sent

    def send(self, number: int, state: Floats, codes: Ints, sent: Floats) -> Backward:
        """Write what each polygon adds to the messages of links where it is the other polygon, or the one beside."""
        matrix = self.weights[f"round{number}.send"]
        scaled, factors = messages.normalise(state)
        np.matmul(scaled, matrix, out=sent)
        heard = self.noise.silence(sent) if self.noise else 1.0
        is_last = number == rounds_of(self.weights) - 1
        coded = np.flatnonzero((codes >= 0) & is_last)
        sent[coded] += self.weights["codes"][codes[coded]]

        def backward(d_sent: Floats) -> Floats:
            if is_last:
                self.gradients["codes"] = (
                    np.eye(len(self.weights["codes"]), dtype=sent.dtype)[codes[coded]].T @ d_sent[coded]
                )
            d_sent = d_sent * heard
            self.gradients[f"round{number}.send"] = scaled.T @ d_sent
            return messages.normalise_gradient(scaled, factors, d_sent @ matrix.T)

        return backward

    def update(
        self, number: int, state: Floats, sent: Floats, graph: Graph
    ) -> tuple[Floats, Callable[[Floats, Floats], tuple[Floats, Floats]]]:
        """The next state. Going back adds to the links' gradient, and gives those of the state and of `sent`."""
        own_matrix, link_matrix = self.weights[f"round{number}.own"], self.weights[f"round{number}.link"]
        wiring, pooled_width = (graph.starts, graph.other, graph.beside, graph.weight), sent.shape[1]
        scaled, factors = messages.normalise(state)
        heard = np.empty((len(state), pooled_width + state.shape[1]), state.dtype)
        heard[:, pooled_width:] = scaled
        by_link = graph.links @ link_matrix
        messages.pool_messages(by_link, scaled @ own_matrix, sent, *wiring, heard)
        change, back_change = self.perceptron(f"round{number}.update", heard)
        applied = self.noise.skip_updates(change) if self.noise else 1.0

        def backward(d_state: Floats, d_links: Floats) -> tuple[Floats, Floats]:
            d_heard = back_change(d_state * applied)
            d_own, d_sent = np.zeros((len(state), own_matrix.shape[1]), state.dtype), np.zeros_like(sent)
            messages.pool_gradient(by_link, heard, d_heard, *wiring, d_own, d_sent)
            self.gradients[f"round{number}.link"] = graph.links.T @ by_link
            self.gradients[f"round{number}.own"] = scaled.T @ d_own
            d_links += by_link @ link_matrix.T
            d_scaled = d_heard[:, pooled_width:] + d_own @ own_matrix.T
            return d_state + messages.normalise_gradient(scaled, factors, d_scaled), d_sent

        change += state
        return change, backward

    def head(self, state: Floats) -> tuple[Floats, Backward]:
        scaled, factors = messages.normalise(state)
        scores, back_scores = self.perceptron("head", scaled)
        return scores, lambda d_scores: messages.normalise_gradient(scaled, factors, back_scores(d_scores))
