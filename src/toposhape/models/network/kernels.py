"""The compiled loops inside the layers, and their gradients. Matrix products are left to BLAS."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import inlined, vector_kernel
from toposhape.simd import Lanes, Vector, load, maximum, store, where

_ZERO = np.float32(0)


@inlined
def _add(matrix: Floats, row: int, column: int, vector: Vector, width: Lanes) -> None:
    store(matrix, row, column, load(matrix, row, column, width) + vector)


@vector_kernel
def aggregate(
    messages: Floats,
    root: Floats,
    sent: Floats,
    indptr: Ints,
    neighbour: Ints,
    third: Ints,
    weight: Floats,
    pooled: Floats,
    width: Lanes,
) -> None:
    """Put each node's weighted sum of messages, and their maximum, side by side at the start of `pooled`.

    `messages` comes in as each edge's own term, and is left holding the whole message, for the gradient.
    """
    for node in range(len(pooled)):
        own = load(root, node, 0, width)
        total = largest = own * 0
        for edge in range(indptr[node], indptr[node + 1]):
            message = load(messages, edge, 0, width) + own + load(sent, neighbour[edge], 0, width)
            message += load(sent, max(third[edge], 0), len(width), width) * np.float32(third[edge] >= 0)
            message = maximum(message, 0)
            store(messages, edge, 0, message)
            total, largest = total + message * weight[edge], maximum(largest, message)
        store(pooled, node, 0, total)
        store(pooled, node, len(width), largest)


@vector_kernel
def aggregate_gradient(
    messages: Floats,
    pooled: Floats,
    d_pooled: Floats,
    indptr: Ints,
    neighbour: Ints,
    third: Ints,
    weight: Floats,
    d_root: Floats,
    d_sent: Floats,
    width: Lanes,
) -> None:
    """Add to `d_root` and `d_sent`, and replace each message by the gradient of its edge's term."""
    for node in range(len(pooled)):
        largest = load(pooled, node, len(width), width)
        d_total, d_largest = load(d_pooled, node, 0, width), load(d_pooled, node, len(width), width)
        for edge in range(indptr[node], indptr[node + 1]):
            message = load(messages, edge, 0, width)
            d_message = where(message > 0, d_total * weight[edge] + where(message == largest, d_largest, 0), 0)
            store(messages, edge, 0, d_message)
            _add(d_root, node, 0, d_message, width)
            _add(d_sent, neighbour[edge], 0, d_message, width)
            _add(d_sent, max(third[edge], 0), len(width), d_message * np.float32(third[edge] >= 0), width)


@vector_kernel
def rms_norm(values: Floats) -> tuple[Floats, Floats]:
    """Each row scaled to a root mean square of 1, and the factors used."""
    scaled, factors = np.empty_like(values), np.empty(len(values), values.dtype)
    for row in range(len(values)):
        total = _ZERO
        for column in range(values.shape[1]):
            total += values[row, column] * values[row, column]
        factors[row] = 1 / np.sqrt(total / values.shape[1] + 1e-6)
        factor = factors[row]
        for column in range(values.shape[1]):
            scaled[row, column] = values[row, column] * factor
    return scaled, factors


@vector_kernel
def rms_norm_gradient(scaled: Floats, factors: Floats, d_scaled: Floats) -> Floats:
    d_values = np.empty_like(scaled)
    for row in range(len(scaled)):
        along = _ZERO
        for column in range(scaled.shape[1]):
            along += scaled[row, column] * d_scaled[row, column]
        along, factor = along * np.float32(1 / scaled.shape[1]), factors[row]
        for column in range(scaled.shape[1]):
            d_values[row, column] = (d_scaled[row, column] - scaled[row, column] * along) * factor
    return d_values


@vector_kernel
def scale_rows(values: Floats, factors: Floats) -> Floats:
    """``values * factors[:, None]``, which NumPy is slow to do on such short rows."""
    scaled = np.empty_like(values)
    for row in range(len(values)):
        factor = factors[row]
        for column in range(values.shape[1]):
            scaled[row, column] = values[row, column] * factor
    return scaled


@vector_kernel
def bias_relu(values: Floats, bias: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(bias)):
            values[row, column] = max(values[row, column] + bias[column], _ZERO)


@vector_kernel
def bias_relu_gradient(activations: Floats, d_activations: Floats) -> Floats:
    """Stop the gradient at units that were off, and return the bias's."""
    d_bias = np.zeros(activations.shape[1], activations.dtype)
    for row in range(len(activations)):
        for column in range(len(d_bias)):
            d_activations[row, column] *= np.float32(activations[row, column] > 0)
            d_bias[column] += d_activations[row, column]
    return d_bias
