"""The shape set: quick measures that understand holes and parts, and do not depend on how an outline was digitised.

Each module declares a few descriptors beside the kernel that measures them. The kernel is given rings in local metres,
and fills a table with a column for each descriptor.
"""

import numpy as np

from toposhape.arrays import Floats
from toposhape.descriptors.catalogue import Family
from toposhape.descriptors.shape import corners, directions, envelope, harmonics, mass, size
from toposhape.geometry import Rings
from toposhape.geometry.rings import in_local_metres
from toposhape.threads import in_chunks

_GROUPS = [(group.DESCRIPTORS, group.measure) for group in (size, envelope, mass, directions, corners, harmonics)]


def _measure(rings: Rings) -> Floats:
    table = np.empty((len(SHAPE.descriptors), rings.rows))

    def measure_chunk(start: int, stop: int) -> None:
        rows = start + np.flatnonzero(np.diff(rings.row_starts[start : stop + 1]))
        local, first = in_local_metres(rings.take(rows)), 0
        whole = len(rows) == stop - start
        if not whole:
            table[:, start:stop] = np.nan
        for descriptors, measure in _GROUPS:
            values = np.empty((len(rows), len(descriptors)))
            measure(local, values)
            table[first : first + len(descriptors), slice(start, stop) if whole else rows] = values.T
            first += len(descriptors)

    in_chunks(measure_chunk, rings.rows)
    return table.T  # each column is contiguous, as Arrow wants it


SHAPE = Family("shape", tuple(descriptor for descriptors, _ in _GROUPS for descriptor in descriptors), _measure)
