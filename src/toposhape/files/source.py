"""A map that is open for reading."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.class_map import read_class_map
from toposhape.files.columns import not_found, to_arrow
from toposhape.files.layer import Layer, serialised
from toposhape.files.options import ReadOptions
from toposhape.files.sidecars import dataset_files
from toposhape.files.wkb import linearised, type_codes

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class Source:
    """A map's rows, which can be streamed any number of times. `open_map` makes one."""

    def __init__(
        self,
        name: str,
        layer: Layer,
        options: ReadOptions,
        *,
        paths: Sequence[Path] = (),
        layer_column: str | None = None,
        frame: GeoDataFrame | None = None,
        in_memory: bool = False,
    ) -> None:
        self.name = name
        self.layer = layer
        self.options = options
        self.paths = tuple(paths)
        """The files and folders that were named, and every map file found in those folders."""
        self.layer_column = layer_column
        """The column of layer names that `label_from_layer` asked for."""
        self.frame = frame
        """The GeoDataFrame that the rows come from, if they do."""
        self._in_memory = in_memory
        self.schema = layer.schema
        self.geometry_column = layer.geometry_column
        self.crs = layer.crs
        self.metres_per_unit = layer.metres_per_unit
        self.is_drawing = layer.is_drawing
        self.class_map = read_class_map(options.class_map)
        self.chosen = self._rows_where(options.where) if options.where else None
        """For each row of the layer, whether `where` holds."""
        self._rows = layer if self.chosen is None else layer.filtered(self.chosen)
        self.row_count = self._rows.row_count

    def __repr__(self) -> str:
        return f"<Source {self.name}: {self.row_count:,} rows>"

    @property
    def attributes(self) -> list[str]:
        """The names of the columns other than the geometry."""
        return [name for name in self.schema.names if name != self.geometry_column]

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Stream the rows for which `where` holds, inside `bbox` or not. No batch is empty."""
        names = self.schema.names if columns is None else [self.checked(name) for name in dict.fromkeys(columns)]
        return filter(len, self._rows.read(names or [self.geometry_column]))

    def wkb(self, batch: pa.RecordBatch) -> pa.Array:
        """A batch's geometry for measuring, with arcs linearised."""
        return linearised(batch[self.geometry_column])

    def column(self, name: str) -> pa.ChunkedArray:
        """One whole column."""
        kind = self.schema.field(self.checked(name)).type
        return pa.chunked_array([batch[name] for batch in self.batches([name])], kind)

    def take(self, name: str, rows: Ints) -> pa.Array:
        """One column's values in some rows, in the order given. The rest is only streamed past."""
        wanted, places = np.unique(rows, return_inverse=True)
        pieces, first = [pa.nulls(0, self.schema.field(self.checked(name)).type)], 0
        for batch in self.batches([name]) if len(rows) else ():
            start, stop = np.searchsorted(wanted, [first, first + len(batch)])
            pieces.append(batch[name].take(to_arrow(wanted[start:stop] - first)))
            first += len(batch)
        return pa.concat_arrays(pieces).take(to_arrow(places))

    def checked(self, name: str) -> str:
        """The name of a column, if there is one of that name."""
        if name not in self.schema.names:
            raise not_found(self.name, "column", name, self.attributes)
        return name

    def label_column(self, name: str | None) -> str | None:
        """The column of labels: the one named, or else the one that `label_from_layer` or a profile adds."""
        if self.layer_column is not None and name not in self.attributes:
            if name is not None:
                notice(f"{self.name} has no column {name!r}, so the labels are the layers' names.")
            return self.layer_column
        if name is None and self.options.profile and "class" in self.attributes:
            return "class"
        return None if name is None else self.checked(name)

    @cached_property
    def geometry_types(self) -> frozenset[int]:
        """The ISO WKB type codes that occur. Takes a pass over the map."""
        codes = (np.unique(type_codes(wkb)).tolist() for wkb in self._rows.values(self.geometry_column))
        return frozenset[int]().union(*codes) - {0}

    def fingerprint(self) -> str:
        """A digest that changes when the input does, or the way it is read."""
        options = replace(self.options, crs=self.crs and self.crs.to_wkt(), class_map=self.class_map)
        digest = hashlib.sha256(repr((options, self.layer.name, self.row_count, self.schema.names)).encode())
        for file in sorted({file for path in self.paths for file in dataset_files(path)}):
            status = file.stat()
            digest.update(repr((file.resolve(), status.st_size, status.st_mtime_ns)).encode())
        if self._in_memory:
            for batch in self.batches():
                digest.update(serialised(batch))
        return digest.hexdigest()

    def _rows_where(self, condition: str) -> Bools:
        chosen = self.layer.rows_where(condition)
        if not chosen.any():
            raise InputError(
                f"{self.name} has no row that meets `where=` {condition!r}. Check the spelling and case of its values."
            )
        return chosen
