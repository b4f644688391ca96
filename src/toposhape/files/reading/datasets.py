"""Opening one map file with the reader for its format. Readers are imported late, since most import pandas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from toposhape.errors import InputError
from toposhape.files.layer import UNIT_KEY, Layer, Spool, recorded_unit
from toposhape.files.options import ReadOptions, Wanted
from toposhape.files.reading.finding import CSV, GEOJSON, PARQUET, MapFile, is_gml, private_copy
from toposhape.files.reading.parquet import read_parquet
from toposhape.files.reading.wholeness import check_shapefile, count_xml_features, cut_short

_WITH_IDS = (".gpkg", ".gdb", ".sqlite")
_QUICK = (*_WITH_IDS, ".shp", ".fgb")  # read again at each pass; the others are parsed once
_UNREADABLE = {".dwg": "Save it as DXF.", ".7z": "Unpack it first.", ".rar": "Unpack it first."}


@dataclass(frozen=True)
class Dataset:
    """An open file."""

    layers: dict[str, str]
    """Each layer's declared geometry type."""
    read: Callable[[str], Layer]
    is_drawing: bool = False


@contextmanager
def open_dataset(file: MapFile, options: ReadOptions, wanted: Wanted, spool: Spool) -> Iterator[Dataset]:
    """The file's layers. Those that are read inside the block can still be streamed after it."""
    path, suffix = file.path, file.path.suffix.lower()
    only_layer = {path.stem: "Unknown"}

    def lasting(layer: Layer) -> Layer:
        return spool.keep(layer) if file.is_unpacked else layer

    if suffix in _UNREADABLE:
        raise InputError(f"{path.name} is in a format that cannot be read. {_UNREADABLE[suffix]}")
    if suffix in PARQUET:
        yield Dataset(only_layer, lambda _: _with_partitions(lasting(read_parquet(path)), file))
    elif suffix in CSV:
        from toposhape.files.reading.csv import read_csv

        yield Dataset(only_layer, lambda _: read_csv(path, spool))
    elif suffix in (".dxf", ".dgn"):
        from toposhape.files.reading.drawings import read_drawing

        yield Dataset(only_layer, lambda _: read_drawing(path, options, wanted, spool), is_drawing=True)
    elif is_gml(path):
        from toposhape.files.reading.profiled import refuse_national_format

        if wanted == "polygons":
            refuse_national_format(path)
        with private_copy(path) as copy:
            yield _gml_dataset(copy, spool)
    else:
        from toposhape.files.reading.gdal_layer import GdalLayer, list_layers
        from toposhape.files.reading.geojson import read_geojson
        from toposhape.files.reading.retyping import with_timestamps

        def read(name: str) -> Layer:
            if suffix in GEOJSON:
                return with_timestamps(read_geojson(path, name, spool))
            if suffix in _QUICK:
                return with_timestamps(lasting(read_whole_layer(path, name)))
            return with_timestamps(spool.keep(GdalLayer(path, name).layer()))

        yield Dataset(list_layers(path), read)


def read_whole_layer(path: Path, name: str | None) -> Layer:
    """A layer of a binary format, once it is certain that none of it is missing."""
    from toposhape.files.reading.gdal_layer import GdalLayer

    suffix = path.suffix.lower()
    opener = GdalLayer(path, name, has_ids=suffix in _WITH_IDS)
    if suffix == ".shp":
        check_shapefile(path)
        return opener.layer(opener.rows_present())  # its own count includes deleted rows
    row_count, info = opener.rows_present(), opener.info()
    if suffix in (".fgb", ".gdb") and row_count < info["features"]:  # a database's count may be out of date
        raise cut_short(path, f"it has {row_count:,} of its {info['features']:,} features")
    return replace(opener.layer(row_count), metres_per_unit=recorded_unit((info["layer_metadata"] or {}).get(UNIT_KEY)))


def _with_partitions(layer: Layer, file: MapFile) -> Layer:
    """A partitioned dataset keeps some columns in the names of its folders, as in ``class=road/part-0.parquet``."""
    for folder in file.path.parent.parts[len(file.given.parts) :] if file.path.is_relative_to(file.given) else ():
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in layer.schema.names:
            layer = layer.with_constant(name, None if value == "__HIVE_DEFAULT_PARTITION__" else value)
    return layer


def _gml_dataset(copy: Path, spool: Spool) -> Dataset:
    from toposhape.files.reading.gdal_layer import list_layers
    from toposhape.files.reading.gml import distrust_guesses, read_gml_layer, with_own_guesses

    counts, gfs = count_xml_features(copy), copy.with_suffix(".gfs")
    had_gfs = gfs.exists()
    layers = list_layers(copy)
    if had_gfs or not gfs.exists():  # GDAL has been told the types, by a .gfs or .xsd file
        return Dataset(layers, lambda name: read_gml_layer(copy, name, counts, spool))
    distrust_guesses(gfs)
    return Dataset(layers, lambda name: with_own_guesses(read_gml_layer(copy, name, counts, spool)))
