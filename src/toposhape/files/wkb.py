"""What can be told from WKB without parsing it, and the linearising of arcs."""

import uuid
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Ints
from toposhape.columns import to_arrow

# ISO type codes. Z adds 1000, M adds 2000.
POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(1, 8)
POINTS = (POINT, MULTIPOINT)
LINES = (LINE, MULTILINE, 8, 9, 11)  # and their curved forms
AREAS = (POLYGON, MULTIPOLYGON, 10, 12, 15, 16, 17)  # with curved ones, polyhedral surfaces, TINs and triangles


def spans(wkb: pa.Array) -> tuple[Ints, Ints, Ints]:
    """A column's bytes, and where each row starts and stops in them. A null row has none."""
    if wkb.type not in (pa.binary(), pa.large_binary()):
        wkb = wkb.cast(pa.large_binary())
    valid, offsets, data = wkb.buffers()
    first, last = wkb.offset, wkb.offset + len(wkb)
    offset_type = np.int32 if wkb.type == pa.binary() else np.int64
    bounds = np.frombuffer(offsets, offset_type, last + 1)[first:] if len(wkb) else np.zeros(1)
    starts, stops = bounds[:-1].astype(np.int64), bounds[1:].astype(np.int64)
    if wkb.null_count:
        is_null = np.unpackbits(np.frombuffer(valid, np.uint8), count=last, bitorder="little")[first:] == 0
        stops[is_null] = starts[is_null]
    content = np.frombuffer(data or b"", np.uint8)
    content.flags.writeable = False  # one array type, so one compilation
    return content, starts, stops


def type_codes(wkb: pa.Array) -> Ints:
    """Each geometry's ISO type code; 0 for a null.

    >>> import shapely
    >>> type_codes(pa.array([shapely.box(0, 0, 1, 1).wkb, None, shapely.Point(1, 2, 3).wkb])).tolist()
    [3, 0, 1001]
    """
    content, starts, stops = spans(wkb)
    codes, present = np.zeros(len(wkb), np.int64), stops - starts >= 5
    words = np.ndarray(max(len(content) - 3, 0), "<u4", content, strides=1)[starts[present] + 1]  # at every byte
    raw = np.where(content[starts[present]], words, words.byteswap()).astype(np.int64)
    codes[present] = (raw & 0xFFFF) + 1000 * (raw >> 31) + 2000 * (raw >> 30 & 1)  # extended WKB flags Z and M
    return codes


def to_shapely(wkb: pa.Array) -> Array:
    """The geometries as shapely objects, with arcs linearised; None for any that is beyond repair."""
    return parsed(linearised(wkb).to_numpy(zero_copy_only=False))


def parsed(rows: Array) -> Array:
    """Each row's bytes as a shapely object, or None."""
    import shapely

    try:
        with np.errstate(invalid="ignore"):  # NaN coordinates are noted when they are measured
            return np.asarray(shapely.from_wkb(rows, on_invalid="fix"))
    except NotImplementedError:  # one is a curve that was too damaged to linearise
        return np.concatenate([*map(parsed, np.array_split(rows, 2))]) if len(rows) > 1 else np.full(1, None)


def linearised(wkb: pa.Array) -> pa.Array:
    """The geometries with arcs as chords of 4 degrees, and surfaces as multipolygons; else the same array."""
    if not (type_codes(wkb) % 1000 >= COLLECTION).any():
        return wkb
    from toposhape.files.mending import mended

    changed, is_curved = mended(wkb, flatten=True)
    flat = with_rows(wkb, {row: plain for row, plain in changed.items() if plain})  # a damaged row stays as it came
    chords = _through_gdal(flat.filter(to_arrow(is_curved))) if is_curved.any() else ()
    rows = np.flatnonzero(is_curved).tolist()
    return with_rows(flat, {row: plain for row, plain in zip(rows, chords, strict=True) if plain})


def with_rows(wkb: pa.Array, changed: Mapping[int, bytes | None]) -> pa.Array:
    """The column with some rows replaced; the same array if there are none."""
    if not changed:
        return wkb
    rows = np.arange(len(wkb))
    rows[list(changed)] = len(wkb) + np.arange(len(changed))
    return pa.concat_arrays([wkb, pa.array(changed.values(), wkb.type)]).take(to_arrow(rows))


def _through_gdal(curves: pa.Array) -> Array:
    """pyogrio has no call that linearises, but it does so to whatever it reads without Arrow.

    This runs on worker threads, where warning filters cannot be changed safely, so it is written to raise no warning.
    """
    from pyogrio import raw, vsi_rmtree

    folder = f"/vsimem/{uuid.uuid4()}"
    layer = {"driver": "GPKG", "geometry_name": "wkb", "geometry_type": "Unknown", "crs": "EPSG:3857"}
    try:
        raw.write_arrow(pa.table({"wkb": curves}), f"{folder}/a.gpkg", layer_options={"SPATIAL_INDEX": "NO"}, **layer)
        return np.asarray(raw.read(f"{folder}/a.gpkg")[2])
    finally:
        vsi_rmtree(folder)
