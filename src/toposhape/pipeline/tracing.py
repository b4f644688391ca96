"""From an open drawing to maps of its faces and loose ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from toposhape.arrays import Array, Bools
from toposhape.errors import InputError
from toposhape.feedback import inform
from toposhape.files import Labels, Source, read_labels, table_source, text_array, to_arrow, unused_name
from toposhape.files.columns import listed
from toposhape.files.wkb import to_shapely
from toposhape.limits import MAX_GAP
from toposhape.linework import CONFLICTING, UNLABELLED, FaceCodes, find_faces, label_faces
from toposhape.pipeline.area import nothing_in_area
from toposhape.pipeline.map import Map

_SLOW_ROWS = 200_000


@dataclass(frozen=True)
class Tally:
    """What was found in a drawing. Printing it gives a summary."""

    polygons: int
    gap: float
    gaps_closed: int
    slivers_dropped: int
    dangles: int
    unlabelled: int = 0
    conflicting: int = 0
    stray_labels: int = 0

    def problems(self) -> list[str]:
        """A line for each kind of thing that a person should look at."""
        counts = {
            "Ends still loose": self.dangles,
            "Polygons with no label": self.unlabelled,
            "Polygons with conflicting labels": self.conflicting,
            "Labels in no polygon": self.stray_labels,
        }
        return [f"{what}: {count:,}." for what, count in counts.items() if count]

    def __str__(self) -> str:
        done = f"Gaps of up to {self.gap:g} m closed: {self.gaps_closed:,}. Slivers dropped: {self.slivers_dropped:,}."
        return "\n".join([f"Polygons: {self.polygons:,}. {done}", *self.problems()])


class Traced(NamedTuple):
    faces: Source
    dangles: Source
    label: str | None  # the column of `faces` that holds the labels
    tally: Tally


def trace(drawing: Source, gap: float, points: Source | None, label: str | None, *, whole: bool = False) -> Traced:
    """Build and label the faces that meet the ``bbox`` option or, with `whole`, all of them."""
    if not 0 <= gap <= MAX_GAP:
        raise InputError(f"`gap=` is in metres, whatever the drawing's units: give 0 to {MAX_GAP:g}, not {gap:g}.")
    carriers = points or drawing
    label = carriers.label_column(label)
    labels = read_labels([carriers], label) if points or label else None

    if drawing.row_count > _SLOW_ROWS:
        inform(f"Building polygons from {drawing.row_count:,} rows. This can take a few minutes.")
    geometries = _geometries(drawing)
    found = find_faces(geometries, Map(drawing, needs_polygons=False).frame, gap)
    if found.slivers_dropped and not len(found.polygons):
        raise InputError(
            f"{drawing.name} encloses nothing as wide as {gap:g} m. Check `units=`, or try a smaller `gap=`."
        )
    if not len(found.polygons):
        raise InputError(
            f"{drawing.name} has no lines that enclose anything, with gaps of up to {gap:g} m closed and "
            f"{len(found.dangles):,} ends left loose. Check `layer=`, `where=` and `units=`, or try a larger `gap=`."
        )
    bbox = None if whole else drawing.options.bbox
    rows, dangles = np.flatnonzero(_meets(found.polygons, bbox)), found.dangles[_meets(found.dangles, bbox)]
    if not len(rows):
        raise nothing_in_area(drawing)
    tally = Tally(len(rows), gap, found.gaps_closed, found.slivers_dropped, len(dangles))

    columns = {}
    if label and labels:
        placed = _in_crs_of(drawing, points) if points else geometries
        coded = label_faces(found.polygons, placed, labels.codes[0])
        _check_some_fit(coded, carriers.name, label)
        codes = coded.codes[rows]
        columns[label] = labels.classes.take(to_arrow(codes, null=codes < 0))
        columns[unused_name("label_note", columns)] = _notes(coded, labels).take(to_arrow(rows))
        unlabelled, conflicting = int((codes == UNLABELLED).sum()), int((codes == CONFLICTING).sum())
        tally = replace(tally, unlabelled=unlabelled, conflicting=conflicting, stray_labels=coded.strays)
    faces = _numbered_map(drawing, "face", found.polygons[rows], columns)
    return Traced(faces, _numbered_map(drawing, "dangle", dangles, {}), label, tally)


def blank_map(drawing: Source) -> Source:
    """A map like the drawing's faces, before there are any."""
    return _numbered_map(drawing, "face", np.empty(0, object), {})


def _geometries(source: Source) -> Array:
    return np.concatenate([np.empty(0, object), *map(to_shapely, Map(source).geometry())])


def _meets(geometries: Array, bbox: Sequence[float] | None) -> Bools:
    return np.ones(len(geometries), bool) if bbox is None else shapely.intersects(shapely.box(*bbox), geometries)


def _in_crs_of(drawing: Source, points: Source) -> Array:
    geometries = _geometries(points)
    if drawing.crs is None or points.crs is None or drawing.crs.equals(points.crs, ignore_axis_order=True):
        return geometries
    to_drawing = pyproj.Transformer.from_crs(points.crs, drawing.crs, always_xy=True)
    return np.asarray(shapely.transform(geometries, lambda xy: np.column_stack(to_drawing.transform(*xy.T))))


def _check_some_fit(coded: FaceCodes, name: str, label: str) -> None:
    if not coded.carriers:
        raise InputError(
            f"{name} has no point, text or closed outline with a value in {label!r}. Name another column with "
            "`label=`, add the labels' layer to any `layer=`, or give `toposhape.polygonize` a file of `points=`."
        )
    if coded.strays == coded.carriers:
        raise InputError(
            f"None of the {coded.carriers:,} labels in {name} falls in a polygon. Check that the labels and the lines "
            "have the same CRS and units."
        )


def _notes(coded: FaceCodes, labels: Labels) -> pa.Array:
    """For each face, why it has no label."""
    names = labels.classes.to_pylist()
    notes = np.where(coded.codes == UNLABELLED, np.array("no label", object), np.array(None))
    for face, codes in coded.conflicts.items():
        notes[face] = f"conflicting labels: {listed((names[code] for code in codes), most=4)}"
    return text_array(notes.tolist())


def _numbered_map(drawing: Source, number: str, geometries: Array, columns: dict[str, pa.Array]) -> Source:
    geometry = unused_name("geometry", columns)
    numbers = {unused_name(number, columns): to_arrow(np.arange(1, len(geometries) + 1, dtype=np.int32))}
    table = pa.table({**numbers, **columns, geometry: pa.array(shapely.to_wkb(geometries), pa.large_binary())})
    return table_source(table, geometry, drawing.crs, metres_per_unit=drawing.metres_per_unit, like=drawing)
