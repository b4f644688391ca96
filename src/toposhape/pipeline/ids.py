"""The column that tells a map's features apart."""

import re

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.columns import plain_type, to_arrow, to_numpy
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files import Source
from toposhape.text import listed

_LOOKS_LIKE_IDS = re.compile(r"id|fid|toid|uuid|guid|gml_?id|lokaal_?id|object_?id|feature_?id", re.IGNORECASE)


def read_ids(source: Source, column: str) -> pa.Array:
    """The ids in their plainest type. Whole numbers that a format stored as floats are integers again."""
    ids = source.column(column)
    ids = ids.cast(plain_type(ids.type)).combine_chunks()
    if pa.types.is_nested(ids.type):
        raise InputError(f"Column {column!r} holds {ids.type}, not ids. Give `id=` a column of text or numbers.")
    if pa.types.is_floating(ids.type) and (to_numpy(ids) % 1 == 0).all():
        return ids.cast(pa.int64(), safe=False)
    return ids


def unique_ids(source: Source, column: str) -> pa.Array:
    """`read_ids`, which are refused if any repeats."""
    ids = read_ids(source, column)
    if len(rows := repeats(ids)[0]):
        examples = listed(ids.take(to_arrow(rows)).unique().to_pylist(), 3)
        raise InputError(
            f"Column {column!r} of {source.name} repeats {len(rows):,} ids: {examples}. Keep one row for each. "
            "If some rows are changes to the others, give the older map as `context=`."
        )
    return ids


def announce_repeated_ids(source: Source) -> None:
    """For a map from several files, where a map and its changes are easily taken for two sheets."""
    for column in filter(_LOOKS_LIKE_IDS.fullmatch, source.attributes):
        if not pa.types.is_nested(source.schema.field(column).type) and (
            count := len(repeats(read_ids(source, column))[0])
        ):
            notice(
                f"Column {column!r} has {count:,} duplicate ids, and every row is kept. If one file holds changes to "
                "another, give the older one as `context=`, with `id=`."
            )


def repeats(ids: pa.Array) -> tuple[Ints, Ints]:
    """The rows whose id an earlier row has, and the first row that has it. Null is no id.

    >>> repeats(pa.array(["a", None, "b", None, "a"]))
    (array([4]), array([0]))
    """
    numbers = to_numpy(ids.dictionary_encode().indices, null=-1)  # given out in order of first appearance
    highest = np.maximum.accumulate(np.append(-1, numbers))[:-1]
    rows = np.flatnonzero((numbers >= 0) & (numbers <= highest))
    return rows, np.flatnonzero(numbers > highest)[numbers[rows]]
