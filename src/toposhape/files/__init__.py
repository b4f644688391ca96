"""Maps, in and out. Rows travel as Arrow batches, with geometry as WKB."""

from toposhape.files.options import ReadKeywords, ReadOptions
from toposhape.files.reading.opening import MapLike, open_map, table_source
from toposhape.files.source import Source, read_labels
from toposhape.files.writing.atomic import atomic_path, check_path, check_spares, only_writer
from toposhape.files.writing.csv import write_csv
from toposhape.files.writing.output import Output, WriteKeywords
from toposhape.files.writing.result import Result

__all__ = [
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
    "only_writer",
    "open_map",
    "read_labels",
    "table_source",
    "write_csv",
]
