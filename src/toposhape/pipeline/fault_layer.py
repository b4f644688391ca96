"""A map's faults as a layer of their own."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import shapely

from toposhape.arrays import Array, Ints
from toposhape.columns import text_array, to_arrow
from toposhape.files import Source, table_source
from toposhape.files.wkb import linearised
from toposhape.geometry import Note
from toposhape.geometry.reading import to_wkb
from toposhape.geometry.rings import NOTE_TEXT
from toposhape.labels import class_names
from toposhape.pipeline.map import Map
from toposhape.topology import Faults, Kind

_MARKER = 0.25  # metres round a geometry that has no area, so that the layer holds only polygons
_DETAILS = {
    Kind.INVALID: "{Row}: {remark}.",
    Kind.DUPLICATE: "{Row} is a copy of {other}.",
    Kind.OVERLAP: "{Row} overlaps {other} by {area:,.2f} square metres.",
    Kind.GAP: "A gap of {area:,.2f} square metres beside {row}.",
    Kind.SLIVER: "{Row} is a sliver, {width:.3f} m wide on average.",
    Kind.DUPLICATE_ID: "{Row} is there more than once.",
    Kind.MISSING_CODE: "{Row} has no code.",
    Kind.UNKNOWN_CODE: "{Row} has the code {remark}, which is not in the list.",
    Kind.SUSPECT_CODE: "{Row} probably has the wrong code. {remark}",
}


def fault_layer(map: Map, faults: Faults, id: str | None, remarks: Mapping[Kind, Mapping[int, str]]) -> Source:
    """A row for each fault, worst first, in the map's CRS. `remarks` say more about some rows, for some kinds."""
    places, own = faults.place.copy(), shapely.is_missing(faults.place)
    stored = _stored_geometry(map, faults.row[own])
    places[own] = _as_polygons(stored)
    scale = map.frame.scale_at(np.nan_to_num(shapely.bounds(places)[:, :2]))
    areas, lengths = shapely.area(places) * scale**2, shapely.length(places) * scale
    flaws = dict(zip(faults.row[own].tolist(), stored, strict=True))

    rows, others = np.maximum([faults.row, faults.other], 0)
    keys = to_arrow(np.append(rows, others)) if id is None else map.source.take(id, np.append(rows, others))
    names = [f"{'row' if id is None else 'polygon'} {key or 'with no id'}" for key in class_names(keys)]
    details = []
    for fault, (kind, row) in enumerate(zip(faults.kind.tolist(), faults.row.tolist(), strict=True)):
        name, other = names[fault], names[len(rows) + fault] if faults.other[fault] >= 0 else "many others"
        remark = _flaw(flaws[row]) if kind == Kind.INVALID else remarks.get(kind, {}).get(row, "")
        sizes = {"area": areas[fault], "width": 2 * areas[fault] / (lengths[fault] or 1)}
        details.append(
            _DETAILS[kind].format(Row=name[0].upper() + name[1:], row=name, other=other, remark=remark, **sizes)
        )

    key = "row" if id is None else "id"
    columns = {
        "fault": text_array([kind.word for kind in Kind]).take(to_arrow(faults.kind)),
        "detail": text_array(details),
        key: keys[: len(rows)],
        f"other_{key}": keys.take(to_arrow(len(rows) + np.arange(len(rows)), null=faults.other < 0)),
        "area": to_arrow(areas, null=np.isnan(areas)),
        "geometry": to_wkb(_multipolygons(shapely.transform(places, map.frame.from_metres))),
    }
    table = pa.table(columns).take(to_arrow(np.lexsort([faults.other, faults.row, -areas.round(2), faults.kind])))
    return table_source(table, "geometry", map.source.crs, metres_per_unit=map.source.metres_per_unit)


def _stored_geometry(map: Map, rows: Ints) -> Array:
    """Some rows' geometry on the metric plane, faults and all; None where there is none that can be read."""
    wkb = linearised(map.source.take(map.source.geometry_column, rows))
    with np.errstate(invalid="ignore"):
        stored: Array = shapely.from_wkb(np.array(wkb.to_pylist(), object), on_invalid="fix")
    stored = shapely.transform(stored, map.frame.to_metres)
    points, owners = shapely.get_coordinates(stored, return_index=True)
    stored[owners[~np.isfinite(points).all(axis=1)]] = stored[shapely.is_empty(stored)] = None
    return stored


def _flaw(geometry: shapely.Geometry | None) -> str:
    if geometry is None:
        return "no geometry, or none that can be read"
    if shapely.get_dimensions(geometry) < 2:
        return str(NOTE_TEXT[Note.NOT_A_POLYGON])
    reason: str = shapely.is_valid_reason(geometry).partition("[")[0].lower()
    return "a part has no area" if shapely.is_valid(geometry) else reason


def _as_polygons(geometries: Array) -> Array:
    polygons: Array = shapely.make_valid(geometries, method="structure")
    flat = shapely.area(polygons) == 0
    polygons[flat] = shapely.buffer(shapely.convex_hull(geometries[flat]), _MARKER, quad_segs=2)
    return polygons


def _multipolygons(geometries: Array) -> Array:
    parts, owners = shapely.get_parts(geometries, return_index=True)
    kept, gathered = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON, np.full(len(geometries), None)
    if kept.any():
        shapely.multipolygons(parts[kept], indices=owners[kept], out=gathered)
    return gathered
