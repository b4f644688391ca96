"""Writing GeoPackage, with a style that QGIS applies on opening."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyarrow as pa

from toposhape.files.columns import as_text, to_numpy, unused_name
from toposhape.files.gdal import STORED_NAME
from toposhape.files.reading.gdal_layer import GdalLayer
from toposhape.files.wkb import AREAS
from toposhape.files.writing.gdal_layer import declared_type, incomplete, write_layer, writing
from toposhape.files.writing.rows import Rows
from toposhape.limits import MAX_CLASSES
from toposhape.palette import class_colours

_RESERVED = re.compile(r"gpkg|sqlite_|rtree_|layer_styles$|\W", re.IGNORECASE)


def write_geopackage(rows: Rows, path: Path, name: str) -> None:
    """Add the rows to a new or existing GeoPackage, with their own feature ids where those keep the rows in order."""
    name = f"map_{name}" if _RESERVED.match(name) else name
    attributes = [column for column in rows.schema.names if column != rows.geometry_column]
    stored_name = (rows.schema.field(rows.geometry_column).metadata or {}).get(STORED_NAME, b"").decode()
    geometry = unused_name(stored_name or "geom", attributes)
    fid = rows.id_column if rows.id_column and _ids_ascend(rows) else unused_name("fid", attributes)
    classes: set[object] = set()

    def noting_classes() -> Iterator[pa.RecordBatch]:
        for batch in rows.batches:
            if rows.class_column and len(classes) <= MAX_CLASSES:
                classes.update(batch[rows.class_column].unique().drop_null().to_pylist())
            yield batch

    types = rows.source.geometry_types
    options = {"FID": fid, "GEOMETRY_NAME": geometry}
    write_layer(replace(rows, batches=noting_classes()), path, name, "GPKG", declared_type(types), options)
    if not GdalLayer(path, name).info()["capabilities"]["fast_spatial_filter"]:  # the index is written last
        raise incomplete(path)
    if rows.class_column and 0 < len(classes) <= MAX_CLASSES and any(code % 1000 in AREAS for code in types):
        names = as_text(pa.array(sorted(classes))).to_pylist()  # type: ignore[type-var]
        _add_style(path, name, geometry, _style(rows.class_column, names))


def _ids_ascend(rows: Rows) -> bool:
    column, last = str(rows.source.layer.id_column), -1
    for ids in rows.preview(column):
        if ids.type != pa.int64() or ids.null_count or (np.diff(to_numpy(ids), prepend=last) <= 0).any():
            return False
        last = ids[-1].as_py()
    return True


def _style(column: str, classes: Sequence[str]) -> str:
    """QML for a fill colour per class, and none for a row without one."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=column)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    fills = [",".join(map(str, [*bytes.fromhex(colour[1:]), 255])) for colour in class_colours(classes)]
    for number, (value, fill) in enumerate([*zip(classes, fills, strict=True), ("", "0,0,0,0")]):
        SubElement(categories, "category", value=value, label=value or "no class", symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", name=str(number), type="fill", alpha="1")
        settings = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map")
        for key, setting in {"color": fill, "outline_color": "60,60,60,110", "outline_width": "0.1"}.items():
            SubElement(settings, "Option", name=key, value=setting, type="QString")
    return tostring(root, encoding="unicode")


def _add_style(path: Path, layer: str, geometry: str, qml: str) -> None:
    """Add the table in which QGIS keeps a file's styles."""
    import pyogrio

    record = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": geometry,
        "styleName": "classes",
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        "description": "Coloured by class",
        "owner": "",
        "ui": "",
    }
    table = pa.Table.from_pylist([record]).append_column("update_time", pa.nulls(1, pa.timestamp("ms")))
    with writing(path):
        pyogrio.write_arrow(table, path, layer="layer_styles", driver="GPKG", layer_options={"FID": "id"})
        if pyogrio.read_info(path, "layer_styles")["features"] != 1:
            raise incomplete(path)
