"""Finished rows on their way to a file."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from toposhape.feedback import notice
from toposhape.files.source import Source
from toposhape.files.wkb import linearised


@dataclass(frozen=True)
class Rows:
    """A source's columns followed by the added ones. The batches can be read once."""

    source: Source
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    count: int
    class_column: str | None
    """The column to colour by, or to name a drawing's layers after."""

    def without_arcs(self) -> Iterator[pa.RecordBatch]:
        """The batches, for a format that cannot hold arcs."""
        position, told = self.schema.get_field_index(self.source.geometry_column), False
        for batch in self.batches:
            stored = batch[position]
            straight = linearised(stored)
            if straight is not stored and not told:
                notice("Arcs are written as short straight segments. GeoPackage and FlatGeobuf output keep them.")
                told = True
            yield batch.set_column(position, self.schema.field(position), straight)
