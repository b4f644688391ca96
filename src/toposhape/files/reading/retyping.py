"""Giving columns of text their types, wherever that changes no value."""

import pyarrow as pa
import pyarrow.compute as pc

from toposhape.files.gdal import is_date_time
from toposhape.files.layer import Layer

_CANDIDATES = (pa.int64(), pa.float64(), pa.date32(), pa.bool_())


def with_exact_types(layer: Layer) -> Layer:
    """For formats without types. A column gets one only if every value is spelt the same in it, so 0101 stays text."""
    for field in layer.schema:
        if field.type == pa.string() and any(values.null_count < len(values) for values in layer.values(field.name)):
            fitting = (kind for kind in _CANDIDATES if all(_same_spelling(v, kind) for v in layer.values(field.name)))
            if kind := next(fitting, None):
                layer = _retyped(layer, field.name, kind)
    return layer


def with_timestamps(layer: Layer) -> Layer:
    """Turn GDAL's date-time text into timestamps, in the columns where all values share one time zone or have none.

    The other columns stay ISO text, tagged so that they are written back as date-times, each with its own zone.
    """
    for field in filter(is_date_time, layer.schema):
        layer = layer.with_changed(field, lambda texts: pc.utf8_rtrim(texts, "\0"))  # a File Geodatabase's are padded
        zones = set()
        for texts in layer.values(field.name):
            found = pc.extract_regex(texts.drop_null(), r"(?P<zone>Z|[+-]\d\d:\d\d|)$")
            zones.update(found.field("zone").unique().to_pylist())
        zone = min(zones, default="")
        kind = pa.timestamp("ms", "UTC" if zone == "Z" else zone or None)
        if len(zones) <= 1 and all(_parsed(texts, kind) is not None for texts in layer.values(field.name)):
            layer = _retyped(layer, field.name, kind)
    return layer


def _retyped(layer: Layer, name: str, kind: pa.DataType) -> Layer:
    return layer.with_changed(pa.field(name, kind), lambda texts: texts.cast(kind))


def _parsed(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def _same_spelling(texts: pa.Array, kind: pa.DataType) -> bool:
    if (values := _parsed(texts, kind)) is None:
        return False
    spelt = values.cast(pa.string())
    if kind != pa.float64():
        return bool(spelt.equals(texts))
    # Either spelling of a whole number will do, but not both, which would merge two labels.
    spellings = spelt, pc.replace_substring_regex(spelt, r"^(-?\d+)$", r"\1.0")
    return pc.all(pc.is_finite(values)).as_py() is not False and any(spelling.equals(texts) for spelling in spellings)
