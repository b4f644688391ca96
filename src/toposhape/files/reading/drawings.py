"""Reading CAD drawings: DXF and DGN. Their layers are an attribute of one table, and they have units but no CRS."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from toposhape.files.columns import not_found, to_numpy
from toposhape.files.layer import Layer, Spool
from toposhape.files.options import UNITS, ReadOptions, Wanted
from toposhape.files.reading.finding import head
from toposhape.files.reading.gdal_layer import GdalLayer
from toposhape.files.reading.wholeness import check_dxf

INSUNITS = {1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 7: "km", 10: "yd", 21: "us-ft"}
"""The units that a DXF header can name."""

_DGN_UNITS_AT = slice(1120, 1122)  # the name of the master unit, in the design file's header
_ESCAPE = re.compile(r"\\U\+([0-9A-Fa-f]{4})")


def read_drawing(path: Path, options: ReadOptions, wanted: Wanted, spool: Spool) -> Layer:
    """Every entity of the model, on the layers that `options` names."""
    layer, unit = _read_dxf(path, wanted, spool) if path.suffix.lower() == ".dxf" else _read_dgn(path, spool)
    if options.layer is not None:
        column = layer_column(layer)
        names = pa.chunked_array(layer.values(column), layer.schema.field(column).type).cast(pa.string())
        present = sorted(names.unique().drop_null().to_pylist())
        chosen = options.layers_among(present)
        if missing := [name for name in chosen if name not in present]:
            raise not_found(path.name, "layer", missing[0], present)
        layer = layer.filtered(to_numpy(pc.is_in(names, pa.array(chosen))))
    return replace(layer, name=path.stem, metres_per_unit=UNITS.get(unit or ""), is_drawing=True)


def layer_column(drawing: Layer) -> str:
    """The attribute that holds each entity's layer."""
    return "Layer" if "Layer" in drawing.schema.names else "Level"


def _read_dxf(path: Path, wanted: Wanted, spool: Spool) -> tuple[Layer, str | None]:
    check_dxf(path)
    header = head(path)
    open_options = {"CLOSED_LINE_AS_POLYGON": "YES" if wanted == "polygons" else "NO"}
    # GDAL goes by the code page, which AutoCAD 2007 and later ignore, and takes the usual one for Latin-1.
    if _header_value(header, "ACADVER") >= "AC1021":
        open_options["ENCODING"] = "UTF-8"
    elif _header_value(header, "DWGCODEPAGE").upper() == "ANSI_1252":
        open_options["ENCODING"] = "CP1252"
    layer = GdalLayer(path, None, open_options).layer()
    for name in ("Layer", "Text"):
        layer = layer.with_changed(layer.schema.field(name), _unescaped)
    layer = spool.keep(layer)
    unit = _header_value(header, "INSUNITS")
    # Paper space holds the sheet's frame and title block.
    return layer.filtered(layer.rows_where("PaperSpace IS NOT 1")), INSUNITS.get(int(unit) if unit.isdigit() else 0)


def _header_value(header: bytes, variable: str) -> str:
    """A header variable's value, from a text or a binary DXF file."""
    name = re.escape(f"${variable}".encode())
    if text := re.search(name + rb"\s+\d+\s+(\S+)|" + name + rb"\0[\1\3]\0?([^\0]+)", header):
        return (text[1] or text[2]).decode("latin-1")
    number = re.search(name + rb"\0F\0(.)", header, re.DOTALL)
    return str(ord(number[1])) if number else ""


def _unescaped(texts: pa.Array) -> pa.Array:
    """DXF spells a character outside its code page as \\U+0165."""
    encoded = texts.dictionary_encode()
    plain = [_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) for text in encoded.dictionary.to_pylist()]
    paired = [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in plain]
    return pa.array(paired, pa.string()).take(encoded.indices)


def _read_dgn(path: Path, spool: Spool) -> tuple[Layer, str | None]:
    unit = head(path)[_DGN_UNITS_AT].decode("latin-1").strip("\0 ").lower()
    return spool.keep(GdalLayer(path, None, {"ENCODING": "CP1252"}).layer()), {"'": "ft", '"': "in"}.get(unit, unit)
