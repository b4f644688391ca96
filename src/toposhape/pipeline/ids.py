"""The column that tells a map's features apart."""

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.errors import InputError
from toposhape.files import Source, to_numpy
from toposhape.files.columns import plain_type


def read_ids(source: Source, column: str) -> pa.Array:
    """The ids in their plainest type. Whole numbers that a format stored as floats are integers again."""
    ids = source.column(column)
    ids = ids.cast(plain_type(ids.type)).combine_chunks()
    if pa.types.is_nested(ids.type):
        raise InputError(f"Column {column!r} holds {ids.type}, not ids. Give `id=` a column of text or numbers.")
    if pa.types.is_floating(ids.type) and (to_numpy(ids) % 1 == 0).all():
        return ids.cast(pa.int64(), safe=False)
    return ids


def repeats(ids: pa.Array) -> tuple[Ints, Ints]:
    """The rows whose id an earlier row has, and the first row that has it. Null is no id.

    >>> repeats(pa.array(["a", None, "b", None, "a"]))
    (array([4]), array([0]))
    """
    numbers = to_numpy(ids.dictionary_encode().indices, null=-1)  # given out in order of first appearance
    highest = np.maximum.accumulate(np.append(-1, numbers))[:-1]
    rows = np.flatnonzero((numbers >= 0) & (numbers <= highest))
    return rows, np.flatnonzero(numbers > highest)[numbers[rows]]
