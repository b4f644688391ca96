"""What a job hands to the pages that show its result."""

from dataclasses import dataclass

import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.files import Source


@dataclass(frozen=True)
class MapView:
    """A map with its predictions. Every array has one entry for each row of `source`, and may be a file on disk.

    Codes are positions in `classes`, and -1 where there is none.
    """

    source: Source
    classes: pa.Array
    probabilities: Floats  # (rows, classes); NaN where a row has no result
    predicted: Ints
    given: Ints | None = None
    suspicion: Floats | None = None
    reasons: pa.Array | pa.ChunkedArray | None = None
    keep: Bools | None = None  # the rows to show; None for all
    title: str = ""
