"""Maps and labels, in and out. Rows travel as Arrow batches, with geometry as WKB."""

from toposhape.files.columns import text_array, to_arrow, to_numpy, unused_name
from toposhape.files.labels import Labels, read_labels
from toposhape.files.options import UNITS, ReadKeywords, ReadOptions
from toposhape.files.reading.opening import MapLike, open_map, table_source
from toposhape.files.source import Source
from toposhape.files.writing.atomic import atomic_path, check_path, check_spares
from toposhape.files.writing.csv import write_csv
from toposhape.files.writing.output import Output, WriteKeywords
from toposhape.files.writing.result import Result

__all__ = [
    "UNITS",
    "Labels",
    "MapLike",
    "Output",
    "ReadKeywords",
    "ReadOptions",
    "Result",
    "Source",
    "WriteKeywords",
    "atomic_path",
    "check_path",
    "check_spares",
    "open_map",
    "read_labels",
    "table_source",
    "text_array",
    "to_arrow",
    "to_numpy",
    "unused_name",
    "write_csv",
]
