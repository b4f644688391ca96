"""Streaming one layer of any format that GDAL knows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
import pyproj

from toposhape.errors import InputError
from toposhape.files.columns import BATCH_ROWS, distinct_names, unused_name
from toposhape.files.gdal import STORED_NAME, gdal_calls, gdal_path
from toposhape.files.layer import Layer


def list_layers(path: Path) -> dict[str, str]:
    """The declared geometry type of each layer that has geometry."""
    with _reading(path):
        return {name: kind for name, kind in pyogrio.list_layers(gdal_path(path)) if kind is not None}


@dataclass(frozen=True)
class GdalLayer:
    """How to open one layer."""

    path: Path
    name: str | None = None
    open_options: Mapping[str, str] = field(default_factory=dict)
    has_ids: bool = False
    """Whether the format stores feature ids, which then become the first column."""

    def layer(self, row_count: int = 0) -> Layer:
        """The layer, streamed from the file at each reading."""
        with _reading(self.path), self._opened(return_fids=self.has_ids) as (meta, reader):
            stored = reader.schema
        geometry_at = max(i for i, name in enumerate(stored.names) if name == (meta["geometry_name"] or "wkb_geometry"))
        others = stored.remove(geometry_at)
        fields = [old.with_name(name) for old, name in zip(others, distinct_names(others.names), strict=True)]
        geometry = unused_name("geometry", others.names)
        fields.insert(geometry_at, pa.field(geometry, pa.binary(), metadata={STORED_NAME: meta["geometry_name"]}))
        schema = pa.schema(fields)
        id_column = schema.names[0] if self.has_ids else None
        # Leaving columns out saves time, but GDAL picks them by name, so the names must be beyond doubt.
        selective = len(meta["fields"]) + 1 + self.has_ids == len(stored) == len(set(map(str.lower, stored.names)))

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            kept = {*columns, id_column} if selective else set(schema.names)
            present = pa.schema(f for f in schema if f.name in kept)
            attributes = [name for name in meta["fields"] if name in kept] if selective else None
            for batch in self._batches(columns=attributes, read_geometry=geometry in kept, return_fids=self.has_ids):
                yield pa.RecordBatch.from_arrays(batch.columns, schema=present).select(columns)

        crs = meta["crs"] and pyproj.CRS.from_user_input(meta["crs"])
        if crs and crs.name.startswith("Undefined"):  # a GeoPackage's way of saying that it has none
            crs = None
        return Layer(self.name or self.path.stem, schema, geometry, crs, row_count, read, id_column)

    def rows_present(self) -> int:
        """The number of rows that can be read. GDAL's streams end without an error where a file is cut short."""
        return sum(map(len, self._batches(columns=[], read_geometry=False, return_fids=True)))

    def info(self) -> dict[str, Any]:
        """What the file says about the layer."""
        with _reading(self.path):
            return dict(pyogrio.read_info(gdal_path(self.path), self.name or 0, **self.open_options))

    def _batches(self, **choices: Any) -> Iterator[pa.RecordBatch]:
        with ExitStack() as stack:
            with _reading(self.path):
                _, reader = stack.enter_context(self._opened(**choices))
            while True:
                with _reading(self.path):  # not across the yield, where it would catch the caller's warnings
                    batch = next(reader, None)
                if batch is None:
                    return
                self._check_text(batch)
                yield batch

    def _check_text(self, batch: pa.RecordBatch) -> None:
        try:
            batch.validate(full=True)
        except pa.ArrowInvalid as error:
            shapefile = self.path.suffix.lower() == ".shp"
            remedy = "Name its encoding, such as 1252, in a .cpg file beside it." if shapefile else "Save it as UTF-8."
            raise InputError(f"{self.path.name} has text that is not UTF-8. {remedy}") from error

    def _opened(self, **choices: Any) -> AbstractContextManager[tuple[dict[str, Any], pa.RecordBatchReader]]:
        opened: AbstractContextManager[Any] = pyogrio.open_arrow(
            gdal_path(self.path),
            layer=self.name or 0,
            batch_size=BATCH_ROWS,
            use_pyarrow=True,
            datetime_as_string=True,  # or each value's own time zone would be lost
            **choices,
            **self.open_options,
        )
        return opened


def _reading(path: Path) -> AbstractContextManager[None]:
    return gdal_calls(path, InputError, "cannot be read", "Check that it is a whole, undamaged map file.")
