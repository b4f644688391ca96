"""Reading GeoJSON. GDAL does the work, but drops some features and ids, so it is checked against `json`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from toposhape.arrays import Bools
from toposhape.files.columns import to_numpy, unused_name
from toposhape.files.layer import Layer, Spool
from toposhape.files.reading.gdal_layer import GdalLayer
from toposhape.files.reading.wholeness import cut_short

_FEATURES = re.compile(r'"features"\s*:\s*\[')
_BETWEEN_FEATURES = re.compile(r"[\s,\x1e]*")
_CHUNK = 2**20


def read_geojson(path: Path, name: str, spool: Spool) -> Layer:
    """One layer of the file. Text that looks like a date stays text, since JSON has no dates."""
    is_collection = path.suffix.lower() in (".geojson", ".json")
    layer = spool.keep(GdalLayer(path, name, {"@DATE_AS_STRING": "YES"} if is_collection else {}).layer())
    if layer.crs is not None and layer.crs.is_geographic and not _could_be_degrees(layer):
        layer = replace(layer, crs=None)  # GeoJSON is in degrees by default, but is often saved on a grid

    ids, has_geometry, has_id_property = [], [], False
    for feature in _features(path, is_collection):
        geometry = feature.get("geometry")
        ids.append(feature.get("id"))
        has_geometry.append(isinstance(geometry, dict) and geometry.get("coordinates") not in (None, [], [[]]))
        has_id_property |= "id" in (feature.get("properties") or {})
    if not ids:  # a lone feature or geometry, or another kind of JSON
        return layer
    _check_all_read(path, layer, np.array(has_geometry))
    if all(value is None for value in ids):
        return layer
    id_column = unused_name("fid", layer.schema.names) if has_id_property else "id"
    return _with_ids(layer, id_column, ids)


def _check_all_read(path: Path, layer: Layer, has_geometry: Bools) -> None:
    """GDAL passes over a feature or a geometry that it cannot make out."""
    if layer.row_count != len(has_geometry):
        raise cut_short(path, f'only {layer.row_count:,} of its {len(has_geometry):,} items have "type": "Feature"')
    is_null = np.concatenate([to_numpy(wkb.is_null()) for wkb in layer.values(layer.geometry_column)])
    if len(lost := np.flatnonzero(has_geometry & is_null)):
        raise cut_short(path, f"the geometry of feature number {lost[0] + 1:,} is not valid GeoJSON")


def _could_be_degrees(layer: Layer) -> bool:
    sample = next(layer.values(layer.geometry_column), pa.nulls(0)).drop_null()[:1000].to_pylist()
    coordinates = shapely.get_coordinates(shapely.from_wkb(np.array(sample, object), on_invalid="ignore"))
    return not (np.abs(coordinates) > [360, 90]).any()


def _features(path: Path, is_collection: bool) -> Iterator[dict[str, Any]]:
    """The features one by one, without holding the whole file."""
    decoder = json.JSONDecoder(strict=False)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text, position = file.read(_CHUNK), 0
        if is_collection:
            if not (start := _FEATURES.search(text)):
                return
            position = start.end()
        while True:
            position = _BETWEEN_FEATURES.match(text, position).end()  # type: ignore[union-attr]
            if text.startswith("]", position):
                return
            try:
                feature, position = decoder.raw_decode(text, position)
            except json.JSONDecodeError as error:
                more = file.read(max(_CHUNK, len(text) - position))
                if not more and position == len(text):
                    return
                if not more:
                    raise cut_short(path, f"a feature is not valid JSON ({error.msg})") from error
                text, position = text[position:] + more, 0
            else:
                if isinstance(feature, dict):
                    yield feature


def _with_ids(layer: Layer, name: str, ids: list[Any]) -> Layer:
    """The layer with the ids as its first column, in place of any that GDAL made of them."""
    if all(value is None or (type(value) is int and abs(value) < 2**63) for value in ids):
        column = pa.array(ids, pa.int64())
    else:
        column = pa.array([value if value is None else str(value) for value in ids], pa.string())
    schema = pa.schema([pa.field(name, column.type), *(field for field in layer.schema if field.name != name)])

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in layer.read(schema.names[1:]):
            yield batch.append_column(name, column.slice(start, len(batch))).select(columns)
            start += len(batch)

    return replace(layer, schema=schema, read=read, id_column=name)
