"""Reading the layers of any format that GDAL knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import pyproj

from toposhape.errors import InputError
from toposhape.files.columns import BATCH_ROWS, converted, unused_name
from toposhape.files.gdal import gdal_calls
from toposhape.files.layer import Layer

STORED_NAME = b"toposhape:stored_name"
"""Field metadata: what the file calls its geometry column."""

_DATETIME = {b"GDAL:OGR:type": b"DateTime"}
_REMEDY = "Check that it is a whole, undamaged map file."


def list_layers(path: Path) -> dict[str, str]:
    """The declared geometry type of each layer that has geometry."""
    with gdal_calls(f"{path.name} cannot be read", _REMEDY):
        return {name: kind for name, kind in pyogrio.list_layers(gdal_path(path)) if kind is not None}


def gdal_path(path: Path) -> str:
    """A path that pyogrio does not take apart, as it does one with "!" or ";" in it unless it names a GDAL handler."""
    text = str(path.absolute())
    return f"/vsisubfile/0,{text}" if re.search(r"[!;]|\?$", text) else text


@dataclass(frozen=True)
class GdalLayer:
    """How to open one layer."""

    path: Path
    name: str | None = None
    open_options: Mapping[str, str] = field(default_factory=dict)
    has_ids: bool = False
    """Whether the format stores feature ids, which then become the first column."""

    def layer(self) -> Layer:
        """The layer, streamed from the file at each reading. Its row count is not yet known."""
        with self._calls(), self._opened(None, self.has_ids) as (meta, reader):
            stored = reader.schema
        geometry_at = max(i for i, name in enumerate(stored.names) if name == (meta["geometry_name"] or "wkb_geometry"))
        fields = {}
        for position, stored_field in enumerate(stored):
            if position != geometry_at:
                name = stored_field.name
                fields[position] = stored_field.with_name(
                    unused_name(name, stored.names) if name in stored.names[:position] else name
                )
        geometry = unused_name("geometry", [f.name for f in fields.values()])
        fields[geometry_at] = pa.field(geometry, pa.binary(), metadata={STORED_NAME: meta["geometry_name"]})
        schema = pa.schema([fields[position] for position in range(len(stored))])
        id_column = schema.names[0] if self.has_ids else None
        # Leaving columns out saves time, but GDAL picks them by name, so the names must be beyond doubt.
        selective = (
            len(meta["fields"]) + 1 + self.has_ids == len(stored) == len({name.lower() for name in stored.names})
        )

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            attributes = [name for name in meta["fields"] if name in columns] if selective else None
            present = pa.schema(f for f in schema if attributes is None or f.name in (*attributes, geometry, id_column))
            for batch in self._batches(attributes):
                yield pa.RecordBatch.from_arrays(batch.columns, schema=present).select(columns)

        crs = meta["crs"] and pyproj.CRS.from_user_input(meta["crs"])
        known = crs and not crs.name.startswith("Undefined")  # a GeoPackage's way of saying that it has none
        return Layer(self.name or self.path.stem, schema, geometry, crs if known else None, 0, read, id_column)

    def row_count(self) -> int:
        """The number of rows that the file says it has."""
        with self._calls():
            return int(pyogrio.read_info(gdal_path(self.path), self.name, force_feature_count=True)["features"])

    def _batches(self, attributes: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        with ExitStack() as stack:
            with self._calls():
                _, reader = stack.enter_context(self._opened(attributes, self.has_ids))
            while True:
                with self._calls():  # not across the yield, where it would catch the caller's warnings
                    batch = next(reader, None)
                    if batch is None:
                        return
                    self._check_text(batch)
                yield batch

    def _check_text(self, batch: pa.RecordBatch) -> None:
        try:
            batch.validate(full=True)
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path.name} has text that is not UTF-8. Save it again as UTF-8.") from error

    def _opened(self, attributes: Sequence[str] | None, with_ids: bool):  # type: ignore[no-untyped-def]
        return pyogrio.open_arrow(
            gdal_path(self.path),
            layer=self.name,
            columns=attributes,
            return_fids=with_ids,
            batch_size=BATCH_ROWS,
            use_pyarrow=True,
            datetime_as_string=True,  # or each value's own time zone would be lost
            **self.open_options,
        )

    def _calls(self):  # type: ignore[no-untyped-def]
        return gdal_calls(f"{self.path.name} cannot be read", _REMEDY)


def with_timestamps(layer: Layer) -> Layer:
    """Turn date-times into timestamps, in the columns where all values share one time zone or all have none.

    The others stay ISO text, tagged so that GDAL writes them back as date-times, each with its own zone.
    """
    zones: dict[str, set[str]] = {
        f.name: set() for f in layer.schema if _DATETIME.items() <= (f.metadata or {}).items()
    }
    if not zones:
        return layer
    for batch in layer.read(list(zones)):
        for name, seen in zones.items():
            found = pc.extract_regex(batch[name].drop_null(), r"T[\d:.]+(?P<zone>.*)$").flatten()[0]
            seen.update(zone if zone != "Z" else "UTC" for zone in found.unique().to_pylist())
    schema = layer.schema
    for name, seen in list(zones.items()):
        if len(seen) <= 1 and None not in seen:
            kind = pa.timestamp("ms", next(iter(seen), None) or None)
            schema = schema.set(schema.get_field_index(name), pa.field(name, kind))

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([schema.field(name) for name in columns])
        for batch in layer.read(columns):
            yield pa.RecordBatch.from_arrays([converted(batch[f.name], f.type) for f in wanted], schema=wanted)

    return replace(layer, schema=schema, read=read)
