"""Reading one map file: which of its layers, and what its format needs."""

from dataclasses import replace
from pathlib import Path

from toposhape.files.layer import Layer, Spool
from toposhape.files.reading.gdal_layers import GdalLayer, with_timestamps

_QUICK = (".gpkg", ".shp", ".fgb", ".gdb", ".sqlite")
_WITH_IDS = (".gpkg", ".gdb", ".sqlite")


def read_layer(path: Path, name: str, spool: Spool) -> Layer:
    """One layer of a file."""
    suffix = path.suffix.lower()
    opener = GdalLayer(path, name, {"DATE_AS_STRING": "YES"} if "json" in suffix else {}, suffix in _WITH_IDS)
    layer = opener.layer()
    layer = replace(layer, row_count=opener.row_count()) if suffix in _QUICK else spool.keep(layer, layer.batches())
    return with_timestamps(layer)
