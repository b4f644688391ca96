"""Reading GeoJSON. GDAL does the work, but drops or changes a few things, so it is checked against `json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from toposhape.arrays import Bools
from toposhape.feedback import notice
from toposhape.files.columns import text_array, to_numpy, unused_name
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

    survey = _Survey(_features(path, is_collection))
    if not survey.ids:  # a lone feature or geometry, or another kind of JSON
        return layer
    _check_all_read(path, layer, np.array(survey.has_geometry))
    for field in filter(survey.is_inexact, layer.schema):
        values = [_properties(feature).get(field.name) for feature in _features(path, is_collection)]
        layer = _with_values(layer, field.name, _as_text(values))
        notice(f"Property {field.name!r} mixes values that no one type can hold, so it is read as text.")
    if all(value is None for value in survey.ids):
        return layer
    # Any other "id" column is GDAL's own rendering of these ids.
    name = unused_name("fid", layer.schema.names) if "id" in survey.kinds else "id"
    whole = all(value is None or (type(value) is int and abs(value) < 2**63) for value in survey.ids)
    layer = _with_values(layer, name, pa.array(survey.ids, pa.int64()) if whole else _as_text(survey.ids))
    return replace(layer, id_column=name)


class _Survey:
    """What `json` finds in the features."""

    def __init__(self, features: Iterator[dict[str, Any]]) -> None:
        self.ids: list[Any] = []
        self.has_geometry: list[bool] = []
        self.kinds: dict[str, set[type]] = defaultdict(set)
        self._long_integers: set[str] = set()
        for feature in features:
            shape = feature.get("geometry")
            self.ids.append(feature.get("id"))
            self.has_geometry.append(isinstance(shape, dict) and shape.get("coordinates") not in (None, [], [[]]))
            for name, value in _properties(feature).items():
                self.kinds[name].add(type(value))
                if type(value) is int and abs(value) > 2**53:
                    self._long_integers.add(name)

    def is_inexact(self, field: pa.Field) -> bool:
        """Whether GDAL's column confuses "10" with 10, or rounds an integer."""
        kinds = self.kinds.get(field.name, set()) - {type(None)}
        return (str in kinds and len(kinds) > 1) or (field.name in self._long_integers and field.type == pa.float64())


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties")
    return properties if isinstance(properties, dict) else {}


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


def _as_text(values: Sequence[Any]) -> pa.Array:
    return text_array([v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values])


def _with_values(layer: Layer, name: str, values: pa.Array) -> Layer:
    """The layer with a column in place of its namesake, or else first."""
    field, position = pa.field(name, values.type), layer.schema.get_field_index(name)
    schema = layer.schema.insert(0, field) if position < 0 else layer.schema.set(position, field)

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in layer.read([other for other in schema.names if other != name]):
            yield batch.append_column(field, values.slice(start, len(batch))).select(columns)
            start += len(batch)

    return replace(layer, schema=schema, read=read)
