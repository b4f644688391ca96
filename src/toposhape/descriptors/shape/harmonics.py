"""Fourier terms of the main outer ring, of both signs of frequency, integrated exactly rather than resampled."""

import numpy as np

from toposhape.arrays import Floats
from toposhape.compiled import inlined, vector_kernel
from toposhape.descriptors.catalogue import Descriptor
from toposhape.geometry.integrals import area_and_length, squared
from toposhape.geometry.rings import Rings

_HIGHEST = 6

DESCRIPTORS = tuple(
    Descriptor(
        f"wave_{'pn'[sign < 0]}{frequency}",
        f"abs F({sign * frequency}) · 2π / L, "
        "F being the Fourier series of x + iy round the main outer ring, of length L",
    )
    for frequency in range(1, _HIGHEST + 1)
    for sign in (1, -1)
)


@inlined
def _turned(angle: float) -> complex:
    """exp(i·angle) within half a turn, to 1e-10 and twice as fast as sincos: an eighth's series, squared thrice."""
    small = angle * (1 / 8)
    square = small * small
    cos = 1 + square * (
        -1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320 - square * (1 / 3628800))))
    )
    sin = small * (1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * (1 / 362880)))))
    phase = complex(cos, sin)
    for _ in range(3):
        phase *= phase
    return phase


@vector_kernel
def measure(rings: Rings, out: Floats) -> None:
    """Integrating by parts twice leaves a sum over the vertices of the change in the unit tangent."""
    xy, terms = rings.xy, np.empty(2 * _HIGHEST, np.complex128)
    for row in range(len(out)):
        start, stop = rings.ring_starts[rings.row_starts[row]], rings.ring_starts[rings.row_starts[row] + 1]
        radians_per_metre, travelled = 2 * np.pi / area_and_length(xy, start, stop)[1], 0.0
        for term in range(len(terms)):
            terms[term] = 0
        corner = complex(xy[stop - 1, 0], xy[stop - 1, 1])
        arriving = corner - complex(xy[stop - 2, 0], xy[stop - 2, 1])
        arriving *= 1 / np.sqrt(squared(arriving))
        for vertex in range(start, stop):
            following = complex(xy[vertex, 0], xy[vertex, 1])
            side = np.sqrt(squared(following - corner))
            leaving = (following - corner) * (1 / side)
            phase = _turned(travelled * radians_per_metre - np.pi)
            forward = backward = leaving - arriving
            for frequency in range(_HIGHEST):
                forward, backward = forward * phase.conjugate(), backward * phase
                terms[2 * frequency] += forward
                terms[2 * frequency + 1] += backward
            corner, arriving, travelled = following, leaving, travelled + side
        for term in range(len(terms)):
            out[row, term] = np.sqrt(squared(terms[term])) / (2 * np.pi * (term // 2 + 1) ** 2)
