"""One table of features, whatever it was read from."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.columns import (
    BATCH_ROWS,
    converted,
    is_bytes,
    listed,
    plain_type,
    text_array,
    to_arrow,
    unused_name,
)
from toposhape.files.options import ReadOptions
from toposhape.files.sql import Expression

if TYPE_CHECKING:
    import pyproj

Reader: TypeAlias = Callable[[Sequence[str]], Iterator[pa.RecordBatch]]

UNIT_KEY = "TOPOSHAPE_METRES_PER_UNIT"
"""The metadata item in which output without a CRS records its unit, so that the next command finds it."""


def recorded_unit(text: str | bytes | None) -> float | None:
    """The value of a `UNIT_KEY` item."""
    return ReadOptions(units=text.decode() if isinstance(text, bytes) else text).metres_per_unit()


@dataclass(frozen=True)
class Layer:
    """A table that can be streamed any number of times, always in the same order."""

    name: str
    schema: pa.Schema
    geometry_column: str
    crs: pyproj.CRS | None
    row_count: int
    read: Reader
    """Yields batches of the named columns, in the order named."""
    id_column: str | None = None
    """The column that the format holds as the feature id, not as an attribute."""
    metres_per_unit: float | None = None
    is_drawing: bool = False
    derived_columns: tuple[str, ...] = ()
    """Columns that mean nothing outside GeoParquet, such as its bounding boxes."""
    remarks: tuple[str, ...] = ()
    """Notices that matter only if the layer is written to a file."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Batches of every column."""
        return self.read(self.schema.names)

    def with_column(self, field: pa.Field, needs: Sequence[str], values: Callable[[pa.RecordBatch], pa.Array]) -> Layer:
        """The layer with a column that is worked out from those it `needs`. It replaces any of the same name."""
        position = self.schema.get_field_index(field.name)
        schema = self.schema.append(field) if position < 0 else self.schema.set(position, field)

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            if field.name not in columns:
                yield from self.read(columns)
                return
            others = [name for name in columns if name != field.name]
            for batch in self.read([*dict.fromkeys([*others, *needs])] or [self.geometry_column]):
                yield batch.select(others).add_column(columns.index(field.name), field, values(batch))

        return replace(self, schema=schema, read=read)

    def with_constant(self, name: str, text: str | None) -> Layer:
        """The layer with a column that holds the same text in every row."""
        value = text_array([text])[0]
        return self.with_column(pa.field(name, pa.string()), [], lambda batch: pa.repeat(value, len(batch)))

    def with_changed(self, field: pa.Field, change: Callable[[pa.Array], pa.Array]) -> Layer:
        """The layer with one column's values changed into those of `field`."""
        return self.with_column(field, [field.name], lambda batch: change(batch[field.name]))

    def values(self, name: str) -> Iterator[pa.Array]:
        """One column, a batch at a time."""
        return (batch[name] for batch in self.read([name]))

    def rows_where(self, condition: str) -> Bools:
        """Whether an SQL condition holds in each row."""
        expression = Expression(condition, self.schema)
        return np.concatenate([np.empty(0, bool), *map(expression.holds, self.read(expression.columns))])

    def filtered(self, keep: Bools) -> Layer:
        """The layer with only some of its rows."""

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            start = 0
            for batch in self.read(columns):
                yield batch.filter(to_arrow(keep[start : start + len(batch)]))
                start += len(batch)

        return self if keep.all() else replace(self, row_count=int(keep.sum()), read=read)


def table_reader(table: pa.Table) -> Reader:
    """Reads a table that is in memory."""
    return lambda columns: iter(table.select(columns).to_batches(BATCH_ROWS))


def serialised(batch: pa.RecordBatch) -> pa.Buffer:
    """A batch as bytes. `RecordBatch.serialize` would leave out the values of its dictionaries."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


class Spool:
    """Keeps the batches of files that are slow to parse: in memory while they are small, then in a nameless file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(256 * 2**20)  # noqa: SIM115 - lives as long as its readers
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, layer: Layer) -> Layer:
        """Read a layer once, now, and return one that no longer needs its file. Its rows are counted on the way."""
        spans, row_count = [], 0
        for batch in layer.batches():
            with self._lock:
                spans.append((self._file.seek(0, 2), self._file.write(serialised(batch))))
            row_count += len(batch)

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            for start, size in spans:
                with self._lock:
                    self._file.seek(start)
                    message = self._file.read(size)
                yield pa.ipc.open_stream(message).read_next_batch().select(columns)

        return replace(layer, row_count=row_count, read=read)


def merged(name: str, layers: Sequence[Layer]) -> Layer:
    """One layer with the rows of all, and every column that any of them has."""
    first = layers[0]
    if len(layers) == 1:
        return first
    for other in layers:
        if not _same_coordinates(first, other):
            raise InputError(
                f"{first.name!r} ({_coordinates_name(first)}) and {other.name!r} ({_coordinates_name(other)}) are in "
                "different coordinate systems. Convert one of them, or give `crs=` or `units=` if one is mislabelled."
            )
    alike: dict[str, list[pa.Field]] = {}
    for layer in layers:
        for field in layer.schema:
            if field.name != layer.geometry_column:
                alike.setdefault(field.name, []).append(field)
    geometry = unused_name(first.geometry_column, alike)
    schema = pa.schema([*map(_common_field, alike.values()), pa.field(geometry, pa.large_binary())])

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([schema.field(column) for column in columns])
        for layer in layers:
            own = {
                column: column for column in columns if column in layer.schema.names and column != layer.geometry_column
            }
            if geometry in columns or not own:
                own[geometry] = layer.geometry_column
            for batch in layer.read(list(own.values())):
                arrays = [
                    converted(batch[own[f.name]], f.type) if f.name in own else pa.nulls(len(batch), f.type)
                    for f in wanted
                ]
                yield pa.RecordBatch.from_arrays(arrays, schema=wanted)

    # Feature ids may repeat from one layer to the next, so they become an ordinary column.
    return Layer(
        name,
        schema,
        geometry,
        first.crs,
        sum(layer.row_count for layer in layers),
        read,
        metres_per_unit=first.metres_per_unit,
        derived_columns=tuple({column for layer in layers for column in layer.derived_columns}),
        is_drawing=all(layer.is_drawing for layer in layers),
    )


def _same_coordinates(a: Layer, b: Layer) -> bool:
    same_crs = a.crs is b.crs if a.crs is None or b.crs is None else a.crs.equals(b.crs, ignore_axis_order=True)
    return same_crs and a.metres_per_unit == b.metres_per_unit


def _coordinates_name(layer: Layer) -> str:
    if layer.crs is not None:
        return layer.crs.name
    return f"units of {layer.metres_per_unit:g} m" if layer.metres_per_unit else "no CRS"


def _common_field(fields: Sequence[pa.Field]) -> pa.Field:
    """A field that holds the values of all these without changing any."""
    name = fields[0].name
    if all(field.equals(fields[0], check_metadata=True) for field in fields):
        return fields[0].with_nullable(True)
    kinds = {plain_type(field.type) for field in fields} - {pa.null()}
    # Arrow would promote these, but floats cannot hold every 64-bit integer, nor is every text bytes.
    lossy = len(kinds) > 1 and (
        pa.uint64() in kinds
        or (pa.int64() in kinds and any(map(pa.types.is_floating, kinds)))
        or any(map(is_bytes, kinds))
    )
    if not lossy:
        try:
            schemas = [pa.schema([(name, kind)]) for kind in kinds or [pa.null()]]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0)
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            pass
    notice(f"Column {name!r} has different types ({listed(sorted(map(str, kinds)))}), so it is read as text.")
    return pa.field(name, pa.string())
