"""Measuring the shape of each polygon."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.descriptors.resampling import DEFAULT_POINTS
from toposhape.descriptors.sets import families_of, measure_set
from toposhape.files import MapLike, ReadKeywords, ReadOptions, Result, Source, check_output, open_map, to_arrow
from toposhape.geometry import Rings, read_rings
from toposhape.pipeline.inputs import area_mask, frame_of
from toposhape.pipeline.running import announce_notes, deliver, note_column, run_on
from toposhape.tiles import Tiling

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def describe(
    map: MapLike,
    *,
    set: str = "shape",
    points: int | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    tile_size: int | None = None,
    work_dir: str | PathLike[str] | None = None,
    scheduler: Any = None,
    **options: Unpack[ReadKeywords],
) -> "GeoDataFrame | int":
    """Add a column for each descriptor of a `set` ("report", "shape" or "all"), in metres whatever the map's units.

    `points` is the number of points that the report's descriptors resample an outline to. Returns a GeoDataFrame or,
    with `out`, streams the rows to that file and returns their number.

    >>> import shapely
    >>> describe([shapely.box(0, 0, 4, 3)], units="m")[["area", "perimeter"]]
       area  perimeter
    0  12.0       14.0
    """
    measuring = _Measuring(set, DEFAULT_POINTS if points is None else points)
    tiling = Tiling(tile_size, work_dir, scheduler)
    source = open_map(map, ReadOptions(**options))
    if out is not None:
        check_output(out, [source], overwrite=overwrite)
    keep = area_mask(source)
    if tiling == Tiling():
        return _streamed(source, measuring, keep, out, overwrite)
    with run_on(source, measuring, keep=keep, out=out, tiling=tiling) as outputs:

        def added(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
            return _columns({name: outputs[name][first : first + len(batch)] for name in outputs})

        return deliver(Result(source, added, keep), out, overwrite)


@dataclass(frozen=True)
class _Measuring:
    """A program with no rounds: each polygon is measured alone."""

    set: str
    points: int
    rounds: int = 0

    def __post_init__(self) -> None:
        families_of(self.set, self.points)  # refuses bad values before any work

    def measure(self, rings: Rings) -> dict[str, Array]:
        return measure_set(rings, self.set, self.points)

    def start(self, rings: Rings, codes: Ints, own: int) -> tuple[dict[str, Array], Floats]:
        return self.measure(rings), np.empty((own, 0))

    def step(self, round: int, fixed: dict[str, Array], state: Floats) -> Floats:
        return state

    def finish(self, fixed: dict[str, Array], state: Floats) -> dict[str, Array]:
        return fixed


def _streamed(
    source: Source, measuring: _Measuring, keep: Bools | None, out: str | PathLike[str] | None, overwrite: bool
) -> "GeoDataFrame | int":
    """Measure each batch on its way to the output, which is quicker than tiles and needs no work folder."""
    frame, notes = frame_of(source), np.zeros(source.row_count, np.uint8)

    def added(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        rings = read_rings(source.wkb(batch), frame)
        notes[first : first + len(batch)] = rings.note
        return _columns(measuring.measure(rings) | {"note": rings.note})

    delivered = deliver(Result(source, added, keep), out, overwrite)
    announce_notes(notes, keep)
    return delivered


def _columns(outputs: Mapping[str, Array]) -> dict[str, pa.Array]:
    measures = ((name, np.ascontiguousarray(values)) for name, values in outputs.items() if name != "note")
    columns = {name: to_arrow(values, null=np.isnan(values)) for name, values in measures}
    return columns | {"pred_note": note_column(outputs["note"])}
