"""What can be told from WKB without parsing it, and the linearising of arcs."""

import struct
import uuid
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Ints
from toposhape.files.columns import to_arrow, to_numpy

# ISO type codes. Z adds 1000, M adds 2000.
POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(1, 8)
ARC, COMPOUND_CURVE = 8, 9
CURVED = (ARC, COMPOUND_CURVE, 10, 11, 12)
POINTS = (POINT, MULTIPOINT)
LINES = (LINE, MULTILINE, ARC, COMPOUND_CURVE, 11)
_FLATTENED = {15: MULTIPOLYGON, 16: MULTIPOLYGON, 17: POLYGON}  # a polyhedral surface, a TIN and a triangle
AREAS = (POLYGON, MULTIPOLYGON, 10, 12, *_FLATTENED)


def type_codes(wkb: pa.Array) -> Ints:
    """Each geometry's ISO type code; 0 for a null.

    >>> import shapely
    >>> type_codes(pa.array([shapely.box(0, 0, 1, 1).wkb, None, shapely.Point(1, 2, 3).wkb])).tolist()
    [3, 0, 1001]
    """
    codes = np.zeros(len(wkb), np.int64)
    if wkb.null_count == len(wkb):
        return codes
    _, offsets, data = wkb.buffers()
    starts: Ints = np.frombuffer(offsets, np.int64 if wkb.type == pa.large_binary() else np.int32)
    starts = starts[wkb.offset : wkb.offset + len(wkb) + 1]
    present = np.diff(starts) >= 5
    if wkb.null_count:
        present &= to_numpy(wkb.is_valid())
    headers = np.frombuffer(data, np.uint8)[starts[:-1][present, None] + np.arange(5)]
    words = np.ascontiguousarray(headers[:, 1:])
    raw = np.where(headers[:, 0], words.view("<u4")[:, 0], words.view(">u4")[:, 0]).astype(np.int64)
    codes[present] = (raw & 0xFFFF) + 1000 * (raw >> 31) + 2000 * (raw >> 30 & 1)  # extended WKB flags Z and M
    return codes


def to_shapely(wkb: pa.Array) -> Array:
    """The geometries as shapely objects, with arcs linearised; None for any that is beyond repair."""
    import shapely

    with np.errstate(invalid="ignore"):  # NaN coordinates are noted when they are measured
        return np.asarray(shapely.from_wkb(linearised(wkb).to_numpy(zero_copy_only=False), on_invalid="fix"))


def linearised(wkb: pa.Array) -> pa.Array:
    """The geometries with arcs as chords of 4 degrees, and surfaces as multipolygons; else the same array."""
    changed, curved = {}, {}
    for row, stored in unusual_rows(wkb).items():
        plain, has_arcs = mended(stored, flatten=True)
        if has_arcs:
            curved[row] = plain
        elif plain not in (None, stored):
            changed[row] = plain
    if curved:
        straight = _through_gdal(pa.array(curved.values(), wkb.type))
        changed |= {row: chords for row, chords in zip(curved, straight, strict=True) if chords}
    return with_rows(wkb, changed)


def unusual_rows(wkb: pa.Array) -> dict[int, bytes]:
    """The collections, curves and surfaces, by row."""
    return {row: wkb[row].as_py() for row in np.flatnonzero(type_codes(wkb) % 1000 >= COLLECTION).tolist()}


def with_rows(wkb: pa.Array, changed: Mapping[int, bytes | None]) -> pa.Array:
    """The column with some rows replaced; the same array if there are none."""
    if not changed:
        return wkb
    rows = np.arange(len(wkb))
    rows[list(changed)] = len(wkb) + np.arange(len(changed))
    return pa.concat_arrays([wkb, pa.array(changed.values(), wkb.type)]).take(to_arrow(rows))


def mended(stored: bytes, *, flatten: bool = False) -> tuple[bytes | None, bool]:
    """One geometry as GDAL can take it, and whether it has arcs. None if it is cut short, which would crash GDAL.

    A gap between two pieces of a curve is closed, or GDAL would drop the whole geometry.
    """
    data, at, pending, has_arcs, pieces, joint = bytearray(stored), 0, 1, False, 0, b""
    try:
        while pending:  # the members of a collection follow one another, so a count replaces recursion
            word = struct.Struct("<I" if data[at] else ">I")
            (code,) = word.unpack_from(data, at + 1)
            dimensions, kind = divmod(code & 0xFFFF, 1000)
            stride = 8 * (2 + (dimensions + 1) // 2 + (code >> 31) + (code >> 30 & 1))
            if flatten and kind in _FLATTENED:
                word.pack_into(data, at + 1, code - kind + _FLATTENED[kind])
            at += 9 if code >> 29 & 1 else 5  # extended WKB may have an SRID here
            count, at = (1, at) if kind == POINT else (word.unpack_from(data, at)[0], at + 4)
            pending, has_arcs = pending - 1, has_arcs or kind in CURVED
            if kind in (POINT, LINE, ARC):
                if pieces and joint and count:
                    data[at : at + stride] = joint
                at += count * stride
                pieces, joint = max(pieces - 1, 0), bytes(data[at - stride : at]) if count else b""
            elif kind in (POLYGON, 17):
                for _ in range(count):
                    at += 4 + word.unpack_from(data, at)[0] * stride
            else:
                pending, pieces, joint = pending + count, count * (kind == COMPOUND_CURVE), b""
    except (IndexError, struct.error):
        return None, False
    return (bytes(data), has_arcs) if at <= len(stored) else (None, False)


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
