"""The compiled loops inside the layers, and their gradients. Matrix products are left to BLAS."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import unsigned, vector_kernel

_ZERO = np.float32(0)
_CLIP = np.float32(8)  # standard deviations


@vector_kernel
def standardise(values: Floats, mean: Floats, std: Floats) -> Floats:
    """Standard scores, clipped where they pass anything seen in training."""
    scores = np.empty_like(values)
    for row in range(len(values)):
        for column in range(len(mean)):
            scores[row, column] = min(max((values[row, column] - mean[column]) / std[column], -_CLIP), _CLIP)
    return scores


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
) -> None:
    """Put each node's weighted sum of messages, and their maximum, side by side at the start of `pooled`.

    `messages` comes in as each edge's own term, and is left holding the whole message, for the gradient.
    """
    width = messages.shape[1]
    for node in range(len(pooled)):
        for channel in range(2 * width):
            pooled[node, channel] = 0
        for boundary in range(indptr[node] // 2, indptr[node + 1] // 2):
            a, b = unsigned(2 * boundary), unsigned(2 * boundary + 1)
            across, third_a, third_b, share = neighbour[a], third[a], third[b], weight[a]
            has_a, has_b = np.float32(third_a >= 0), np.float32(third_b >= 0)
            for channel in range(width):
                upper, common = unsigned(width + channel), root[node, channel] + sent[across, channel]
                at_a = messages[a, channel] = max(messages[a, channel] + common + has_a * sent[third_a, upper], _ZERO)
                at_b = messages[b, channel] = max(messages[b, channel] + common + has_b * sent[third_b, upper], _ZERO)
                pooled[node, channel] += share * (at_a + at_b)
                pooled[node, upper] = max(pooled[node, upper], at_a, at_b)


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
) -> None:
    """Add to `d_root` and `d_sent`, and replace each message by the gradient of its edge's term."""
    width = messages.shape[1]
    for node in range(len(pooled)):
        for boundary in range(indptr[node] // 2, indptr[node + 1] // 2):
            a, b = unsigned(2 * boundary), unsigned(2 * boundary + 1)
            across, third_a, third_b, share = neighbour[a], third[a], third[b], weight[a]
            for channel in range(width):
                upper, at_a, at_b = unsigned(width + channel), messages[a, channel], messages[b, channel]
                d_sum, d_max, largest = share * d_pooled[node, channel], d_pooled[node, upper], pooled[node, upper]
                messages[a, channel] = (d_sum + d_max * np.float32(at_a == largest)) * np.float32(at_a > 0)
                messages[b, channel] = (d_sum + d_max * np.float32(at_b == largest)) * np.float32(at_b > 0)
            for channel in range(width):
                d_root[node, channel] += messages[a, channel] + messages[b, channel]
                d_sent[across, channel] += messages[a, channel] + messages[b, channel]
            for channel in range(width if third_a >= 0 else 0):
                d_sent[third_a, unsigned(width + channel)] += messages[a, channel]
            for channel in range(width if third_b >= 0 else 0):
                d_sent[third_b, unsigned(width + channel)] += messages[b, channel]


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
