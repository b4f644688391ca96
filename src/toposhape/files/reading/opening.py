"""Opening whatever is given as a map."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.layer import Layer, Spool, merged, table_reader
from toposhape.files.options import PathLike, ReadOptions, Wanted
from toposhape.files.reading import parquet
from toposhape.files.source import Source

if TYPE_CHECKING:
    import pyproj
    from geopandas import GeoDataFrame, GeoSeries

    from toposhape.arrays import Array

MapLike: TypeAlias = "PathLike | Sequence[Any] | GeoDataFrame | GeoSeries | Array | Source"
"""A path, several paths, a GeoDataFrame, a GeoSeries, shapely geometries, or a map that is already open."""

_DEFAULTS = ReadOptions()


def open_map(map: MapLike, options: ReadOptions = _DEFAULTS, *, wanted: Wanted = "polygons") -> Source:
    """Open a map for reading. `wanted` chooses among a file's layers; it does not filter a layer's rows."""
    if isinstance(map, Source):
        return map
    if isinstance(map, str | os.PathLike):
        return _open_files([Path(map)], options, wanted)
    if isinstance(map, list | tuple) and map and all(isinstance(item, str | os.PathLike) for item in map):
        return _open_files([Path(item) for item in map], options, wanted)
    from toposhape.files.frames import as_frame, frame_layer

    if options.layer or options.profile or options.label_from_layer:
        raise InputError("A map in memory has no layers or files. Leave out layer, label_from_layer and profile.")
    frame = as_frame(map)
    return Source("The map", _placed(frame_layer(frame), options), options, frame=frame, in_memory=True)


def table_source(
    table: pa.Table,
    geometry_column: str,
    crs: pyproj.CRS | None,
    *,
    metres_per_unit: float | None = None,
    like: Source | None = None,
) -> Source:
    """A map that was made in memory, with its geometry as WKB.

    One that was made from the map `like` takes its name, area and label options, and is never written over its files.
    """
    layer = Layer("map", table.schema, geometry_column, crs, len(table), table_reader(table), None, metres_per_unit)
    if like is None:
        return Source("The map", layer, _DEFAULTS, in_memory=True)
    return Source(like.name, layer, replace(like.options, where=None), paths=like.paths, in_memory=True)


def _open_files(paths: Sequence[Path], options: ReadOptions, wanted: Wanted) -> Source:
    layers = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if path.suffix.lower() in parquet.SUFFIXES:
            layers.append(parquet.read_parquet(path))
        else:
            from toposhape.files.reading.datasets import read_layer
            from toposhape.files.reading.gdal_layers import list_layers

            layers.append(read_layer(path, options.layer or next(iter(list_layers(path))), Spool()))
    name = paths[0].name
    return Source(name, merged(name, [_placed(layer, options) for layer in layers]), options, paths=paths)


def _placed(layer: Layer, options: ReadOptions) -> Layer:
    """The layer in the CRS and units that the user gave, where they gave any."""
    crs, metres_per_unit = options.given_crs(), options.metres_per_unit()
    if crs is None and metres_per_unit is None:
        return layer
    if crs is not None and layer.crs is not None and not crs.equals(layer.crs, ignore_axis_order=True):
        notice(f"Reading {layer.name!r} as {crs.name}, as --crs says, although it is labelled {layer.crs.name}.")
    return replace(layer, crs=crs or layer.crs, metres_per_unit=metres_per_unit)
