"""Finished rows on their way to a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from toposhape.feedback import notice
from toposhape.files.layer import UNIT_KEY, Layer, Spool
from toposhape.files.source import Source
from toposhape.files.wkb import linearised


@dataclass(frozen=True)
class Rows:
    """A source's columns followed by the added ones. The batches can be read once."""

    source: Source
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    count: int
    geometry_column: str
    id_column: str | None = None
    class_column: str | None = None
    """The column to colour by, or to name a drawing's layers after."""
    _held: Layer | None = None

    @classmethod
    def of(cls, source: Source) -> Rows:
        """A source's rows, with nothing added."""
        return cls(
            source, source.schema, source.batches(), source.row_count, source.geometry_column, source.layer.id_column
        )

    @property
    def unit_record(self) -> dict[str, str]:
        """The metadata that keeps a unit given by `units=` or by a drawing, for a map without a CRS."""
        unit = self.source.metres_per_unit
        return {UNIT_KEY: repr(unit)} if unit is not None and self.source.crs is None else {}

    def preview(self, name: str) -> Iterator[pa.Array]:
        """A column's values, ahead of the batches. Those of an added column are known only once the rows are `held`."""
        if self._held is not None:
            return self._held.values(name)
        return (batch[name] for batch in self.source.batches([name])) if name in self.source.schema.names else iter([])

    def held(self) -> Rows:
        """The same rows, all worked out now."""
        layer = Spool().keep(Layer("", self.schema, self.geometry_column, None, self.count, lambda _: self.batches))
        return replace(self, batches=layer.batches(), _held=layer)

    def with_geometry(self, change: Callable[[pa.Array], pa.Array]) -> Rows:
        """The rows with each batch's WKB changed."""
        position, field = self.schema.get_field_index(self.geometry_column), self.schema.field(self.geometry_column)
        return replace(
            self, batches=(batch.set_column(position, field, change(batch[position])) for batch in self.batches)
        )

    def without_arcs(self) -> Rows:
        """The rows for a format that cannot hold arcs."""
        told = False

        def straighten(stored: pa.Array) -> pa.Array:
            nonlocal told
            straight = linearised(stored)
            if straight is not stored and not told:
                notice("Arcs are written as short straight segments. GeoPackage and FlatGeobuf output keep them.")
                told = True
            return straight

        return self.with_geometry(straighten)
