"""Writing a layer of a GeoPackage, with a style that QGIS applies on opening."""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from toposhape.columns import as_text
from toposhape.errors import OutputError
from toposhape.files.layer import Layer
from toposhape.files.reading.finding import head
from toposhape.files.wkb import AREAS
from toposhape.files.writing.gdal_layer import declared_type, incomplete, key_options, write_layer
from toposhape.files.writing.styles import style_of
from toposhape.limits import MAX_CLASSES

_STYLES = """CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT, f_table_name TEXT,
    f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT, ui TEXT, update_time DATETIME)"""
_ADD_STYLE = """INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName,
    styleQML, styleSLD, description, useAsDefault) SELECT '', '', :name, :geometry, 'classes', :qml, '',
    'Coloured by class', NOT EXISTS (SELECT 1 FROM layer_styles WHERE f_table_name = :name AND useAsDefault)"""
_DROP_STYLE = "DELETE FROM layer_styles WHERE f_table_name = :name AND description = 'Coloured by class'"
_LIST_STYLES = "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type) VALUES ('layer_styles', 'attributes')"
_IS_WASTEFUL = "SELECT 1 FROM pragma_freelist_count, pragma_page_count WHERE 10 * freelist_count > page_count"


def geopackage_layers(path: Path) -> list[str]:
    """Every table of the user's, whether it holds features, tiles or anything else. Another kind of file has none."""
    if not head(path).startswith(b"SQLite format"):
        return []
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name <> 'layer_styles'"
    with _connected(path) as database:
        return [name for (name,) in database.execute(query) if not name.startswith(("gpkg_", "rtree_", "sqlite_"))]


def copy_geopackage(path: Path, copy: Path) -> None:
    """Copy all that has been committed, which may still be in the write-ahead log."""
    with _connected(path) as original, _connected(copy) as draft:
        original.backup(draft)


def write_geopackage(layer: Layer, path: Path) -> None:
    """Add or replace a layer. A new file has version 1.2, since QGIS 3.22 warns of the latest."""
    classes: set[object] = set()

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in layer.read(columns):
            if layer.class_column in columns and len(classes) <= MAX_CLASSES:
                classes.update(batch[layer.class_column].unique().drop_null().to_pylist())
            yield batch

    keys, types = key_options(layer, "fid", "geom", first_id=0), layer.geometry_types
    noting = replace(layer, read=read, geometry_type=declared_type(types))
    altered = write_layer(noting, path, "GPKG", dataset_options={"VERSION": "1.2"}, layer_options=keys)
    names = {"name": layer.name, "geometry": keys["GEOMETRY_NAME"]}
    with _connected(path) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        if "rtree_{name}_{geometry}_insert".format(**names) not in tables:  # the index is written last
            raise incomplete(path)
        _restore(database, names, altered)
        if "layer_styles" in tables:
            database.execute(_DROP_STYLE, names)
        legend = as_text(pa.array(classes).sort()).to_pylist() if 0 < len(classes) <= MAX_CLASSES else []
        if any(code % 1000 in AREAS for code in types) and (qml := style_of(layer, legend)):
            for statement in (_STYLES, _LIST_STYLES, _ADD_STYLE):
                database.execute(statement, {**names, "qml": qml})
        database.commit()
        if database.execute(_IS_WASTEFUL).fetchall():
            database.execute("VACUUM")  # or the rows of a larger layer that was replaced would linger


def _restore(database: sqlite3.Connection, names: Mapping[str, str], geometries: Mapping[int, bytes]) -> None:
    """Put back, by row number, the geometries that GDAL could not take as they came."""
    table, column = ('"' + names[key].replace('"', '""') + '"' for key in ("name", "geometry"))
    for function in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):  # which the index's triggers call
        database.create_function(f"ST_{function}", 1, lambda _: None)
    [(srs,)] = database.execute("SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = :name", names)
    ids = database.execute(f"SELECT rowid FROM {table} ORDER BY rowid") if geometries else []
    header = struct.pack("<2sBBi", b"GP", 0, 1, srs)
    for blob, id in [(header + geometries[row], id) for row, (id,) in enumerate(ids) if row in geometries]:
        database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (blob, id))


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as database:
            yield database
    except sqlite3.Error as error:
        raise OutputError(
            f"{path.name} cannot be written: {error}. Check the disk's free space, and that the file is undamaged."
        ) from error
