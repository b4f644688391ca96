"""Writing GeoJSON and CSV. GDAL's writers round coordinates, and do not notice a full disk."""

import csv
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import shapely

from toposhape.arrays import Array
from toposhape.errors import OutputError
from toposhape.feedback import notice
from toposhape.files.columns import as_text, is_text, listed, unused_name
from toposhape.files.gdal import is_date_time
from toposhape.files.reading.csv import TYPES
from toposhape.files.source import Source
from toposhape.files.wkb import to_shapely
from toposhape.files.writing.rows import Rows
from toposhape.files.writing.spreadsheet import defused


def check_geojson(source: Source) -> None:
    """Refuse what GeoJSON has no place for."""
    if any(code >= 2000 for code in source.geometry_types):
        raise OutputError(f"{source.name} has M values, which GeoJSON cannot hold. Write a GeoPackage (.gpkg) instead.")


def write_geojson(rows: Rows, path: Path, name: str) -> None:
    """Write a FeatureCollection, one feature a line, in the map's own CRS."""
    header: dict[str, Any] = {"type": "FeatureCollection", "name": name}
    if (crs := rows.source.crs) is None:
        notice("The map has no CRS, and other programs take GeoJSON without one for degrees. Use `crs=` to give one.")
    elif not crs.equals("OGC:CRS84", ignore_axis_order=True):
        code = crs.to_authority(min_confidence=100)
        header["crs"] = {
            "type": "name",
            "properties": {"name": "urn:ogc:def:crs:{}::{}".format(*code) if code else crs.to_wkt()},
        }
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    names = [column for column in rows.schema.names if column not in (rows.geometry_column, rows.id_column)]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(encode(header)[:-1] + ', "features": [')
        separator = "\n"
        for batch in rows.without_arcs().batches:
            ids = batch[rows.id_column].to_pylist() if rows.id_column else [None] * len(batch)
            columns = [_json_values(batch[column]) for column in names]
            for feature_id, geometry, *values in zip(ids, _geojson(batch[rows.geometry_column]), *columns, strict=True):
                start = {"type": "Feature"} if feature_id is None else {"type": "Feature", "id": feature_id}
                feature = encode({**start, "properties": dict(zip(names, values, strict=True))})
                file.write(f'{separator}{feature[:-1]}, "geometry": {geometry or "null"}}}')
                separator = ",\n"
        file.write("\n]}\n")


def _geojson(wkb: pa.Array) -> Array:
    geometries = to_shapely(wkb)
    texts: Array = shapely.to_geojson(geometries)
    for row in np.flatnonzero(shapely.is_empty(geometries)):
        texts[row] = texts[row].replace("[[]]", "[]")  # GEOS gives an empty polygon a ring
    return texts


def _json_values(column: pa.Array) -> list[Any]:
    if isinstance(column.type, pa.JsonType):
        return [text and _parsed(text) for text in column.to_pylist()]
    if pa.types.is_floating(column.type):  # by way of text, so that a 32-bit 0.1 is written as 0.1
        numbers = as_text(column).cast(pa.float64()).to_pylist()
        return [number if number is None or math.isfinite(number) else None for number in numbers]
    return list((as_text(column) if pa.types.is_temporal(column.type) else column).to_pylist())


def _parsed(text: str) -> Any:
    """A column that is declared to be JSON may hold any text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def write_wkt_csv(rows: Rows, path: Path, name: str) -> None:
    """Write CSV with a WKT column, with its types in a .csvt file and its CRS in a .prj file."""
    fields = [field for field in rows.schema if field.name != rows.geometry_column]
    names = [field.name for field in fields]
    header = defused(pa.array([*names, unused_name("WKT", names)])).to_pylist()
    escaped = dict.fromkeys(name for name, safe in zip(names, header, strict=False) if name != safe)
    with path.open("wb") as file:
        file.write("\N{BYTE ORDER MARK}".encode())  # Excel needs it to read UTF-8
        for number, batch in enumerate(rows.without_arcs().batches):
            columns = [
                as_text(column) if pa.types.is_timestamp(column.type) else column
                for column in batch.select(names).columns
            ]
            for position, texts in enumerate(columns):
                if is_text(texts.type):
                    columns[position] = defused(texts)
                    if not columns[position].equals(texts):
                        escaped[names[position]] = None
            wkt = shapely.to_wkt(to_shapely(batch[rows.geometry_column]), rounding_precision=20)
            table = pa.table([*columns, pa.array(wkt, pa.large_string())], names=header)
            pa.csv.write_csv(table, file, pa.csv.WriteOptions(include_header=number == 0))
    if escaped:
        notice(f"Text in {listed(escaped)} that a spreadsheet would run as a formula is written after an apostrophe.")
    with path.with_suffix(".csvt").open("w", newline="") as types:
        csv.writer(types).writerow([*map(_csvt_type, fields), "WKT"])
    if rows.source.crs is not None:
        path.with_suffix(".prj").write_text(rows.source.crs.to_wkt(), encoding="utf-8")


def _csvt_type(field: pa.Field) -> str:
    if is_date_time(field) or pa.types.is_timestamp(field.type):
        return "DateTime"
    return next((spelling for spelling, kind in TYPES.items() if kind == field.type), "String")
