"""Fourier descriptors of the resampled outline."""

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.compiled import vector_kernel
from toposhape.descriptors.catalogue import Descriptor
from toposhape.descriptors.resampling import TOLERANCE

_HIGHEST = 15

DESCRIPTORS = tuple(
    Descriptor(f"fd{k}", f"abs F({k}) / abs F(1), F being the discrete Fourier transform of the N points x + iy")
    for k in range(2, _HIGHEST + 1)
)


def measure(outlines: Array, lengths: Floats) -> Floats:
    points = outlines.shape[1]
    waves = np.exp(-2j * np.pi / points * np.outer(np.arange(1, _HIGHEST + 1), np.arange(points)))
    magnitudes = np.abs(_transform(outlines, waves))
    ratios = magnitudes[:, 1:] / magnitudes[:, :1]
    # Symmetry makes many terms vanish. What is left of them is rounding, which depends on where the polygon lies.
    return np.where(ratios < TOLERANCE, 0.0, ratios)


@vector_kernel
def _transform(outlines: Array, waves: Array) -> Array:
    """The few terms that are wanted, summed directly."""
    terms = np.empty((len(outlines), len(waves)), np.complex128)
    for row in range(len(outlines)):
        for wave in range(len(waves)):
            term = 0j
            for point in range(outlines.shape[1]):
                term += outlines[row, point] * waves[wave, point]
            terms[row, wave] = term
    return terms
