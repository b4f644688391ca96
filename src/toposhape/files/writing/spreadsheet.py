"""CSV that is safe to open in a spreadsheet."""

import csv
from pathlib import Path

import pyarrow as pa

from toposhape.files.columns import is_text, plain_type
from toposhape.files.options import PathLike

# Text that a spreadsheet would run as a formula. A signed number is harmless.
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-][\d.]*([eE][+-]?\d+)?$"


def defused(texts: pa.Array) -> pa.Array:
    """The texts, with an apostrophe before any that a spreadsheet would run.

    >>> defused(pa.array(["=1+1", "-5", "road", None])).to_pylist()
    ["'=1+1", '-5', 'road', None]
    """
    import pyarrow.compute as pc

    texts = texts.cast(pa.string())
    runs = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.binary_replace_slice(texts, 0, 0, "'"), texts)


def write_csv(table: pa.Table, path: PathLike) -> None:
    """Write a small table for people to read. Text stays text, in the header too."""
    columns = [defused(column) if is_text(plain_type(column.type)) else column for column in table.columns]
    with Path(path).open("w", newline="", encoding="utf-8-sig") as file:  # Excel needs the mark to read UTF-8
        writer = csv.writer(file)
        writer.writerow(defused(pa.array(table.column_names, pa.string())).to_pylist())
        writer.writerows(zip(*(column.to_pylist() for column in columns), strict=True))
