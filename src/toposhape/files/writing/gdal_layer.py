"""Streaming a layer through GDAL, and the formats that need little more: Shapefile and FlatGeobuf."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa

from toposhape.errors import InputError, OutputError
from toposhape.feedback import notice
from toposhape.files.gdal import gdal_calls
from toposhape.files.reading.datasets import read_whole_layer
from toposhape.files.source import Source
from toposhape.files.wkb import AREAS, LINES, MULTIPOINT, POINT, type_codes
from toposhape.files.writing.rows import Rows

# As pyogrio spells them.
_KINDS = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection")
_WITH_DIMENSIONS = ("{}", "{} Z", "Measured {}", "Measured 3D {}")
_DISK = "Check the disk's free space."


def write_layer(rows: Rows, path: Path, name: str, driver: str, geometry_type: str, options: Mapping[str, str]) -> None:
    """Write the rows as a layer of a new or existing file, and make sure that they are all there."""
    import pyogrio

    interruption: BaseException | None = None

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal interruption
        try:
            yield from rows.batches
        except GeneratorExit:
            raise
        except BaseException as error:  # GDAL would hide it, even Ctrl-C
            interruption = error

    with writing(path):
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(rows.schema, batches()),
            path,
            layer=name,
            driver=driver,
            geometry_name=rows.geometry_column,
            geometry_type=geometry_type,
            crs=rows.source.crs and rows.source.crs.to_wkt(),
            layer_options=options,
            layer_metadata=rows.unit_record,
        )
    if interruption is not None:
        raise interruption
    try:
        written = read_whole_layer(path, name if driver == "GPKG" else None).row_count
    except InputError as error:
        raise incomplete(path) from error
    if written != rows.count:
        raise incomplete(path)


def writing(path: Path) -> AbstractContextManager[None]:
    """Turn GDAL's errors into `OutputError`."""
    return gdal_calls(path, OutputError, "cannot be written", _DISK)


def incomplete(path: Path) -> OutputError:
    """GDAL does not report a failure to write the end of a file, so each is read back."""
    return OutputError(f"{path.name} could not be written to its end. {_DISK}")


def declared_type(codes: frozenset[int]) -> str:
    """The geometry type for a layer that holds these WKB types."""
    dimensions, kind = divmod(max(codes, default=0), 1000)
    if len(codes) != 1 or kind > len(_KINDS):
        return "Unknown"
    return _WITH_DIMENSIONS[dimensions].format(_KINDS[kind - 1]).replace("Measured Point", "PointM")


def shapefile_type(source: Source) -> int:
    """The one WKB type that stands for all of a map's, in a shapefile."""
    kinds = {code % 1000 for code in source.geometry_types}
    for family in (AREAS, LINES, (POINT,), (MULTIPOINT,)):
        if kinds <= set(family):
            return family[0] + 1000 * _all_dimensions(source)
    raise OutputError(
        f"{source.name} mixes kinds of geometry, and a shapefile holds only one. Write a GeoPackage (.gpkg) instead."
    )


def write_shapefile(rows: Rows, path: Path, name: str) -> None:
    """Write a shapefile's parts."""
    if len({code // 1000 for code in rows.source.geometry_types}) > 1:
        notice("Only some rows have Z or M values. In a shapefile, all of them get one.")
    geometry_type = declared_type(frozenset([shapefile_type(rows.source)]))
    lower = path.with_suffix(".shp")  # which GDAL writes, whatever it is asked for
    write_layer(rows.without_arcs(), lower, name, "ESRI Shapefile", geometry_type, {"ENCODING": "UTF-8"})
    lower.rename(path)


def flatgeobuf_types(source: Source) -> frozenset[int]:
    """The WKB types to store. With Z or M there must be just one, which pyogrio can declare."""
    codes = source.geometry_types
    if not _all_dimensions(source) or declared_type(codes) != "Unknown":
        return codes
    if codes == {max(codes) - 3, max(codes)} and max(codes) % 1000 in (4, 5, 6):
        return frozenset([max(codes)])
    raise OutputError(
        f"{source.name} mixes kinds of geometry with Z or M values, which FlatGeobuf would drop. "
        "Write a GeoPackage (.gpkg) instead."
    )


def write_flatgeobuf(rows: Rows, path: Path, name: str) -> None:
    """Write FlatGeobuf without its spatial index, which would reorder the rows and refuse null geometry."""
    codes = flatgeobuf_types(rows.source)
    if codes != rows.source.geometry_types:
        notice("In FlatGeobuf, single-part geometries with Z or M values are written as multi-part, like the rest.")
        rows = rows.with_geometry(lambda wkb: _promoted(wkb, max(codes)))
    write_layer(rows, path, name, "FlatGeobuf", declared_type(codes), {"SPATIAL_INDEX": "NO"})


def _all_dimensions(source: Source) -> int:
    """1 if any row has Z, plus 2 if any has M."""
    dimensions = {code // 1000 for code in source.geometry_types}
    return 3 if {1, 2} <= dimensions else max(dimensions, default=0)


def _promoted(wkb: pa.Array, multi: int) -> pa.Array:
    header = struct.pack("<BII", 1, multi, 1)
    pairs = zip(wkb.to_pylist(), type_codes(wkb), strict=True)
    return pa.array([header + geometry if code == multi - 3 else geometry for geometry, code in pairs], wkb.type)
