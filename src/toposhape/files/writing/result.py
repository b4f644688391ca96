"""A map with added columns, and its delivery as a file or a GeoDataFrame."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.errors import OutputError
from toposhape.feedback import notice, progress
from toposhape.files.columns import BATCH_ROWS, to_arrow, unused_name
from toposhape.files.gdal import writable_path
from toposhape.files.options import PathLike
from toposhape.files.reading.finding import PARQUET, may_hold_maps
from toposhape.files.sidecars import prj_twin, shared_prj
from toposhape.files.source import Source
from toposhape.files.writing.atomic import atomic_path, check_path
from toposhape.files.writing.parquet import write_parquet
from toposhape.files.writing.rows import Rows
from toposhape.threads import thread_count, thread_pool

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from toposhape.files.writing.formats import Format

Columns: TypeAlias = Mapping[str, pa.Array]


def _no_columns(start: int, batch: pa.RecordBatch) -> Columns:
    return {}


@dataclass
class Result:
    """A map plus added columns, which are worked out a batch at a time as they are delivered."""

    source: Source
    added: Callable[[int, pa.RecordBatch], Columns] = _no_columns
    """From a batch's first row number and its rows to its new columns. Called from several threads at once."""
    keep: Bools | None = None
    """Which of the source's rows to deliver."""
    class_column: str | None = None
    """The column that colours a GeoPackage and names a drawing's layers; by default `pred_class` or `cluster`."""

    @property
    def row_count(self) -> int:
        """The number of rows that are delivered."""
        return self.source.row_count if self.keep is None else int(self.keep.sum())

    def write(self, out: PathLike, *, overwrite: bool = False, extra_layers: Mapping[str, Source] | None = None) -> int:
        """Stream the rows to a file, whole or not at all, and return their number.

        Each of `extra_layers` becomes a layer of that name, or a file ``<stem>_<name>`` where the format has one layer.
        """
        extra_layers = extra_layers or {}
        _check_paths(Path(out), [self.source], extra_layers, overwrite)
        with atomic_path(out, overwrite=overwrite) as staged, writable_path(staged) as path:
            self._write_layer(path, staged.stem)
            for name, source in extra_layers.items():
                Result(source)._write_layer(extra_path(path, name), unused_name(name, [staged.stem]))
        return self.row_count

    def to_frame(self) -> GeoDataFrame:
        """The rows as a GeoDataFrame, on the input's own index.

        ``attrs["toposhape"]["columns"]`` maps each added column's usual name to the name that it got, and
        ``attrs["toposhape"]["metres_per_unit"]`` keeps a drawing's unit.
        """
        from toposhape.files.frames import table_frame, with_columns

        source = self.source
        with self._rows() as (rows, names):
            table = pa.Table.from_batches(rows.batches, rows.schema)
        if source.frame is None:
            frame = table_frame(
                table.select(source.schema.names).replace_schema_metadata(source.schema.metadata), source
            )
        else:
            positions = np.arange(len(source.frame)) if source.chosen is None else np.flatnonzero(source.chosen)
            frame = source.frame.take(positions if self.keep is None else positions[self.keep])
            frame = frame.set_crs(source.crs, allow_override=True)
        frame = with_columns(frame, table.select(list(names.values())))
        frame.attrs = {**frame.attrs, "toposhape": {"columns": names, "metres_per_unit": source.metres_per_unit}}
        return frame

    def _write_layer(self, path: Path, name: str) -> None:
        other_format = _other_format(path)
        for remark in self.source.layer.remarks:
            notice(remark)
        abilities = other_format and other_format.abilities
        with self._rows(abilities.name_bytes if abilities else None) as (rows, _):
            if other_format is None:
                write_parquet(rows, path)
            else:
                other_format.write(rows, path, name)

    @contextmanager
    def _rows(self, name_bytes: int | None = None) -> Iterator[tuple[Rows, dict[str, str]]]:
        """The finished rows, and the name that each added column got."""
        with closing(self._worked_batches()) as worked:
            first = next(worked)
            names = _names_for(first[1], self.source.schema.names, name_bytes)
            schema = pa.schema([*self.source.schema, *((names[name], new.type) for name, new in first[1].items())])
            batches = (
                pa.RecordBatch.from_arrays([*batch.columns, *(new[name] for name in names)], schema=schema)
                for batch, new in itertools.chain([first], worked)
            )
            by_class = self.class_column or next((name for name in ("pred_class", "cluster") if name in names), None)
            class_column = by_class and names.get(by_class, by_class)
            rows = replace(Rows.of(self.source), schema=schema, batches=batches, count=self.row_count)
            yield replace(rows, class_column=class_column), names

    def _worked_batches(self) -> Generator[tuple[pa.RecordBatch, Columns]]:
        """Each batch with its new columns; at least one, so that the columns are known. Threads work a little ahead."""
        schema = self.source.schema
        batches: Iterable[pa.RecordBatch] = self.source.batches()
        if not self.source.row_count:
            batches = [pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)]
        ahead: deque[Future[tuple[pa.RecordBatch, Columns]]] = deque()
        start, pool = 0, thread_pool()
        try:
            for batch in progress(batches, "Writing", -(-self.source.layer.row_count // BATCH_ROWS)):
                if len(batch) == self.source.row_count:  # the only batch, so `added` may use every thread itself
                    yield self._work(start, batch)
                elif start == 0 or self.keep is None or self.keep[start : start + len(batch)].any():
                    ahead.append(pool.submit(self._work, start, batch))
                start += len(batch)
                if len(ahead) > thread_count():
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _work(self, start: int, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Columns]:
        new = self.added(start, batch)
        if self.keep is None:
            return batch, new
        mask = to_arrow(self.keep[start : start + len(batch)])
        return batch.filter(mask), {name: column.filter(mask) for name, column in new.items()}


def _names_for(added: Iterable[str], taken: Sequence[str], max_bytes: int | None) -> dict[str, str]:
    """A name that must be numbered is cut to fit now, since cutting it later would take the number off."""
    names: dict[str, str] = {}
    for name in added:
        others = [*taken, *names.values()]
        names[name] = name if unused_name(name, others) == name else unused_name(name, others, max_bytes=max_bytes)
    if clashes := [f"{name!r} as {given!r}" for name, given in names.items() if given != name]:
        notice(f"The map's own columns keep their names. Adding {', '.join(clashes)}.")
    return names


def check_output(out: PathLike, inputs: Sequence[Source], *, overwrite: bool, extra_layers: Sequence[str] = ()) -> None:
    """Make every refusal that can be made before any work. The first input is the map whose rows will be written."""
    _check_paths(Path(out), inputs, extra_layers, overwrite)
    other_format = _other_format(Path(out))
    if other_format is not None and inputs:
        other_format.check(inputs[0])


def _check_paths(out: Path, inputs: Sequence[Source], extra_layers: Iterable[str], overwrite: bool) -> None:
    if out.is_dir():
        raise OutputError(f"{out} is a folder. Name a file to write, such as {out / 'coded.gpkg'}.")
    for path in [out, *(extra_path(out, name) for name in extra_layers)]:
        check_path(path, inputs, overwrite=overwrite)
    if inputs and (prj := shared_prj(out)) and not _is_crs_of(prj, inputs[0]):
        raise OutputError(f"{out.name} would share {prj.name} with a map in another CRS. Give the output another name.")
    if inputs and inputs[0].crs is not None and (twin := prj_twin(out)) and not shared_prj(out):
        is_input = any(twin.resolve() == path.resolve() for source in inputs for path in source.paths)
        if is_input or may_hold_maps(twin):
            raise OutputError(
                f"The .prj file of {out.name} would change the CRS of {twin.name} too. Give the output another name."
            )


def _is_crs_of(prj: Path, source: Source) -> bool:
    return source.crs is not None and source.crs.equals(prj.read_text("utf-8", "replace"), ignore_axis_order=True)


def extra_path(out: Path, layer: str) -> Path:
    """The file that holds an extra layer of `out`."""
    return out if out.suffix.lower() == ".gpkg" else out.with_stem(f"{out.stem}_{layer}")


def _other_format(path: Path) -> Format | None:
    """None for GeoParquet, which is spared the time that it takes to import the others."""
    if path.suffix.lower() in PARQUET:
        return None
    from toposhape.files.writing.formats import format_of

    return format_of(path)
