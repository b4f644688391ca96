"""What can be told from WKB without parsing it, and the linearising of arcs."""

import io

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.files.columns import to_arrow, to_numpy

# ISO type codes. Z adds 1000, M adds 2000.
POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(1, 8)
_CURVED = (8, 9, 10, 11, 12)
DIMENSIONS = {1: 0, 4: 0, 2: 1, 5: 1, 8: 1, 9: 1, 11: 1, 3: 2, 6: 2, 10: 2, 12: 2, 15: 2, 16: 2, 17: 2}
"""Whether each type is made of points (0), lines (1) or areas (2)."""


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
    starts = np.frombuffer(offsets, np.int64 if wkb.type == pa.large_binary() else np.int32)
    starts = starts[wkb.offset : wkb.offset + len(wkb) + 1]
    present = np.diff(starts) >= 5
    if wkb.null_count:
        present &= to_numpy(wkb.is_valid())
    headers = np.frombuffer(data, np.uint8)[starts[:-1][present, None] + np.arange(5)]
    words = np.ascontiguousarray(headers[:, 1:])
    raw = np.where(headers[:, 0], words.view("<u4")[:, 0], words.view(">u4")[:, 0]).astype(np.int64)
    codes[present] = (raw & 0xFFFF) + 1000 * (raw >> 31) + 2000 * (raw >> 30 & 1)  # extended WKB flags Z and M
    return codes


def linearised(wkb: pa.Array) -> pa.Array:
    """The geometries with their arcs cut into chords of 4 degrees. Where there is no arc, the same array."""
    kinds = type_codes(wkb) % 1000
    if not (kinds >= COLLECTION).any():
        return wkb
    import shapely

    curved = np.isin(kinds, _CURVED)
    for row in np.flatnonzero(kinds == COLLECTION):  # rare, and only parsing tells what is inside
        try:
            curved[row] = shapely.from_wkb(wkb[row].as_py(), on_invalid="ignore") is None
        except NotImplementedError:
            curved[row] = True
    if not curved.any():
        return wkb
    from pyogrio import raw

    from toposhape.files.gdal import gdal_calls

    # pyogrio has no call for this, but linearises whatever it reads without Arrow.
    file = io.BytesIO()
    with gdal_calls("A curved geometry cannot be read"):
        curves = pa.table({"wkb": wkb.filter(to_arrow(curved))})
        raw.write_arrow(curves, file, driver="GPKG", geometry_name="wkb", geometry_type="Unknown", SPATIAL_INDEX="NO")
        straight = pa.array(raw.read(file)[2], wkb.type)
    rows = np.where(curved, len(wkb) + np.cumsum(curved) - 1, np.arange(len(wkb)))
    return pa.concat_arrays([wkb, straight]).take(to_arrow(rows))
