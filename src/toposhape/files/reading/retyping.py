"""Giving columns of text their types, wherever that changes no value."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from toposhape.files.columns import converted
from toposhape.files.gdal import is_date_time
from toposhape.files.layer import Layer

_CANDIDATES = (pa.int64(), pa.float64(), pa.date32(), pa.bool_())


def with_exact_types(layer: Layer) -> Layer:
    """For formats without types. A column gets one only if every value is spelt the same in it, so 0101 stays text."""
    for field in layer.schema:
        if field.type == pa.string() and any(values.null_count < len(values) for values in layer.values(field.name)):
            fitting = (kind for kind in _CANDIDATES if all(_same_spelling(v, kind) for v in layer.values(field.name)))
            if kind := next(fitting, None):
                layer = layer.with_changed(pa.field(field.name, kind), partial(converted, kind=kind))
    return layer


def _same_spelling(texts: pa.Array, kind: pa.DataType) -> bool:
    try:
        values = texts.cast(kind)
    except pa.ArrowInvalid:
        return False
    if kind != pa.float64():
        return bool(values.cast(pa.string()).equals(texts))
    # Either spelling of a whole number will do, but not both, which would merge two labels.
    short = values.cast(pa.string())
    spellings = short, pc.replace_substring_regex(short, r"^(-?\d+)$", r"\1.0")
    return pc.all(pc.is_finite(values)).as_py() is not False and any(spelling.equals(texts) for spelling in spellings)


def with_timestamps(layer: Layer) -> Layer:
    """Turn GDAL's date-time text into timestamps, in the columns where all values share one time zone or have none.

    The other columns stay ISO text, tagged so that they are written back as date-times, each with its own zone.
    """
    for field in filter(is_date_time, layer.schema):
        layer = layer.with_changed(field, lambda texts: pc.utf8_rtrim(texts, "\0"))  # as File Geodatabases are read
        zones = set()
        for texts in layer.values(field.name):
            found = pc.extract_regex(texts.drop_null(), r"^\d{4}-.*T\d\d:\d\d:[0-5][\d.]+(?P<zone>.*)$")
            zones.update(found.flatten()[0].unique().to_pylist())
        if len(zones) <= 1 and None not in zones:
            zone = next(iter(zones), "")
            kind = pa.timestamp("ms", "UTC" if zone == "Z" else zone or None)
            layer = layer.with_changed(pa.field(field.name, kind), partial(converted, kind=kind))
    return layer
