"""Reading CSV with a column of WKT. GDAL would pass over ragged rows and broken WKT without a word."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyproj
import shapely

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.files.columns import converted, distinct_names, listed, to_numpy
from toposhape.files.gdal import DATE_TIME
from toposhape.files.layer import Layer, Spool
from toposhape.files.reading.retyping import with_exact_types, with_timestamps

TYPES = {
    "Integer": pa.int32(),
    "Integer(Boolean)": pa.bool_(),
    "Integer(Int16)": pa.int16(),
    "Integer64": pa.int64(),
    "Real": pa.float64(),
    "Real(Float32)": pa.float32(),
    "Date": pa.date32(),
}
"""The types that a .csvt file can name, as GDAL and QGIS spell them. The others are text."""

_WKT = r"^\s*(MULTI|CURVE|COMPOUND|GEOMETRY)?(POLYGON|LINESTRING|POINT|SURFACE|CURVE|COLLECTION)\s*[ZM]*\s*(\(|EMPTY)"
_HEX_WKB = r"^0[01][0-9A-F]{40,}$"
_USUAL_NAMES = ("wkt", "geometry", "geom", "the_geom")
_BLOCK_BYTES = 2**24


def read_csv(path: Path, spool: Spool) -> Layer:
    """The file's one layer. A .prj file beside it gives the CRS, and a .csvt file the types."""
    try:
        types, texts = path.with_suffix(".csvt"), spool.keep(_text_layer(path))
        if not types.exists():  # so perhaps from a spreadsheet, which saves the empty rows round a table
            texts = texts.filtered(np.concatenate([np.empty(0, bool), *map(_has_a_value, texts.batches())]))
        geometry = _geometry_column(texts, path)
        layer = texts.with_changed(pa.field(geometry, pa.large_binary()), partial(_to_wkb, path=path))
        layer = replace(layer, geometry_column=geometry, crs=_crs(path.with_suffix(".prj")))
        return spool.keep(_with_stated_types(layer, types) if types.exists() else with_exact_types(layer))
    except (pa.ArrowInvalid, UnicodeError, csv.Error, pyproj.exceptions.CRSError) as error:
        raise InputError(
            f"{path.name} cannot be read as CSV: {str(error)[:200]}. It must be UTF-8, with the column names on its "
            "first line, the same number of cells in each row, and its WKT in double quotes."
        ) from error


def _text_layer(path: Path) -> Layer:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = next((line for line in file if line.strip()), "")
        longest = max(map(len, file), default=0)
    delimiter = max(",;\t|", key=header.count)
    names = distinct_names([name.strip() or "unnamed" for name in next(csv.reader([header], delimiter=delimiter), [])])
    schema = pa.schema((name, pa.string()) for name in names)

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(bytes(path)) as file:
            reader = pa.csv.open_csv(
                file,
                pa.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES + 2 * longest, use_threads=False),
                pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=_skip_blank),
                pa.csv.ConvertOptions(
                    column_types=schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
                ),
            )
            for number, batch in enumerate(reader):
                yield batch.slice(1 if number == 0 else 0).select(columns)  # the header may follow empty lines

    return Layer(path.stem, schema, "", None, 0, read)


def _skip_blank(row: pa.csv.InvalidRow) -> str:
    return "error" if row.text.strip() else "skip"


def _has_a_value(batch: pa.RecordBatch) -> Bools:
    return np.asarray(np.any([to_numpy(column.is_valid()) for column in batch.columns], axis=0))


def _geometry_column(texts: Layer, path: Path) -> str:
    def holds_geometry(name: str) -> bool:
        first = next((values[0].as_py() for values in map(pc.drop_null, texts.values(name)) if len(values)), "")
        return bool(re.match(_WKT, first, re.IGNORECASE) or re.match(_HEX_WKB, first, re.IGNORECASE))

    names = texts.schema.names
    found = [name for name in names if holds_geometry(name)]
    usual = [name for name in found or names if name.lower() in _USUAL_NAMES]
    if not usual and len(found) != 1:
        raise InputError(
            f"{path.name} has {len(found) or 'no'} columns of WKT geometry among {listed(names)}. "
            "Put the column names on the first line, and call the geometry's column WKT."
        )
    return str((usual or found)[0])


def _to_wkb(texts: pa.Array, path: Path) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    is_hex = to_numpy(pc.match_substring_regex(texts, _HEX_WKB, ignore_case=True))
    is_wkt = ~is_hex & (to_numpy(pc.binary_length(texts)) > 0)
    values, geometries = texts.to_numpy(zero_copy_only=False), np.full(len(texts), None)
    try:
        with np.errstate(invalid="ignore"):
            geometries[is_hex] = shapely.from_wkb(values[is_hex], on_invalid="fix")
            geometries[is_wkt] = shapely.from_wkt(values[is_wkt], on_invalid="fix")
    except NotImplementedError as error:
        raise InputError(f"{path.name} has curved WKT, which cannot be read. Save the map as a GeoPackage.") from error
    if len(broken := values[(is_hex | is_wkt) & shapely.is_missing(geometries)]):
        raise InputError(
            f"{path.name} has geometry that is not valid WKT: {broken[0][:80]!r}. Mend or empty that cell."
        )
    return pa.array(shapely.to_wkb(geometries, flavor="iso"), pa.large_binary())


def _crs(prj: Path) -> pyproj.CRS | None:
    return pyproj.CRS.from_user_input(prj.read_text("utf-8")) if prj.exists() else None


def _with_stated_types(layer: Layer, csvt: Path) -> Layer:
    stated = next(csv.reader(csvt.read_text("utf-8-sig").splitlines()), [])
    if len(stated) != len(layer.schema):
        raise InputError(f"{csvt.name} has {len(stated)} types for {len(layer.schema)} columns. Mend or remove it.")
    for name, spelling in zip(layer.schema.names, stated, strict=True):
        spelling = re.sub(r"\s*\([\d.]+\)", "", spelling.strip())  # a width
        if spelling in TYPES:
            layer = layer.with_changed(pa.field(name, TYPES[spelling]), partial(_parsed, kind=TYPES[spelling]))
        elif spelling == "DateTime":
            layer = layer.with_changed(pa.field(name, pa.string(), metadata=DATE_TIME), _iso_dates)
    return with_timestamps(layer)


def _parsed(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    return converted(_iso_dates(texts) if kind == pa.date32() else texts, kind)


def _iso_dates(texts: pa.Array) -> pa.Array:
    """GDAL writes 2020/01/31 12:00:00."""
    return pc.replace_substring(pc.replace_substring(texts, "/", "-"), " ", "T")
