"""The compiled steps of the network, and their gradients. Dense layers are left to BLAS."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.compiled import unsigned, vector_kernel

_ZERO = np.float32(0)
_FURTHEST = np.float32(8)  # standard deviations


@vector_kernel
def standardise(values: Floats, mean: Floats, spread: Floats) -> Floats:
    """Standard scores, cut off where they pass anything seen in training."""
    scores = np.empty_like(values)
    for row in range(len(values)):
        for column in range(len(mean)):
            scores[row, column] = min(max((values[row, column] - mean[column]) / spread[column], -_FURTHEST), _FURTHEST)
    return scores


@vector_kernel
def pool_messages(
    of_link: Floats,
    of_own: Floats,
    sent: Floats,
    starts: Ints,
    other: Ints,
    beside: Ints,
    weight: Floats,
    pooled: Floats,
) -> None:
    """Each polygon's weighted mean message, and its strongest, side by side in `pooled`.

    A link's message is relu(of_link + of_own[polygon] + sent[other, first half] + sent[beside, second half]). It is
    left in `of_link`, for the gradient. The last row of `sent` stands for no polygon, and is reached as -1. The two
    links of a contact have the same `other` and weight, and are taken together.
    """
    width = of_link.shape[1]
    for row in range(len(pooled)):
        for channel in range(2 * width):
            pooled[row, channel] = 0
        for contact in range(starts[row] // 2, starts[row + 1] // 2):
            a, b = unsigned(2 * contact), unsigned(2 * contact + 1)
            across, beside_a, beside_b, share = other[a], beside[a], beside[b], weight[a]
            for channel in range(width):
                upper, common = unsigned(width + channel), of_own[row, channel] + sent[across, channel]
                at_a = of_link[a, channel] = max(of_link[a, channel] + common + sent[beside_a, upper], _ZERO)
                at_b = of_link[b, channel] = max(of_link[b, channel] + common + sent[beside_b, upper], _ZERO)
                pooled[row, channel] += share * (at_a + at_b)
                pooled[row, upper] = max(pooled[row, upper], at_a, at_b)


@vector_kernel
def pool_gradient(
    messages: Floats,
    pooled: Floats,
    d_pooled: Floats,
    starts: Ints,
    other: Ints,
    beside: Ints,
    weight: Floats,
    d_own: Floats,
    d_sent: Floats,
) -> None:
    """Add to `d_own` and `d_sent`, and replace each message by the gradient of its input."""
    width = messages.shape[1]
    for row in range(len(pooled)):
        for contact in range(starts[row] // 2, starts[row + 1] // 2):
            a, b = unsigned(2 * contact), unsigned(2 * contact + 1)
            across, beside_a, beside_b, share = other[a], beside[a], beside[b], weight[a]
            for channel in range(width):
                upper, at_a, at_b = unsigned(width + channel), messages[a, channel], messages[b, channel]
                d_mean, d_strongest, strongest = (
                    share * d_pooled[row, channel],
                    d_pooled[row, upper],
                    pooled[row, upper],
                )
                messages[a, channel] = (d_mean + d_strongest * np.float32(at_a == strongest)) * np.float32(at_a > 0)
                messages[b, channel] = (d_mean + d_strongest * np.float32(at_b == strongest)) * np.float32(at_b > 0)
            for channel in range(width):
                d_own[row, channel] += messages[a, channel] + messages[b, channel]
                d_sent[across, channel] += messages[a, channel] + messages[b, channel]
            for channel in range(width):
                d_sent[beside_a, unsigned(width + channel)] += messages[a, channel]
            for channel in range(width):
                d_sent[beside_b, unsigned(width + channel)] += messages[b, channel]


@vector_kernel
def normalise(values: Floats) -> tuple[Floats, Floats]:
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
def normalise_gradient(scaled: Floats, factors: Floats, d_scaled: Floats) -> Floats:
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
def rectify(values: Floats, bias: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(bias)):
            values[row, column] = max(values[row, column] + bias[column], _ZERO)


@vector_kernel
def rectify_gradient(rectified: Floats, d_rectified: Floats) -> Floats:
    """Stop the gradient at units that were off, and return the bias's."""
    d_bias = np.zeros(rectified.shape[1], rectified.dtype)
    for row in range(len(rectified)):
        for column in range(len(d_bias)):
            d_rectified[row, column] *= np.float32(rectified[row, column] > 0)
            d_bias[column] += d_rectified[row, column]
    return d_bias
