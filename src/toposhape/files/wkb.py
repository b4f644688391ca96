"""What can be told from WKB without parsing it, and the linearising of arcs."""

import uuid

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Ints
from toposhape.errors import InputError
from toposhape.files.columns import to_arrow, to_numpy

# ISO type codes. Z adds 1000, M adds 2000.
POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(1, 8)
CURVED = (8, 9, 10, 11, 12)
POINTS = (POINT, MULTIPOINT)
LINES = (LINE, MULTILINE, 8, 9, 11)
AREAS = (POLYGON, MULTIPOLYGON, 10, 12)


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
    """The geometries with their arcs cut into chords of 4 degrees. Where there is no arc, the same array."""
    kinds = type_codes(wkb) % 1000
    if not (kinds >= COLLECTION).any():
        return wkb
    import shapely

    curved = np.isin(kinds, CURVED)
    for row in np.flatnonzero(kinds == COLLECTION):  # rare, and only parsing tells what is inside
        try:
            curved[row] = shapely.from_wkb(wkb[row].as_py(), on_invalid="ignore") is None
        except NotImplementedError:
            curved[row] = True
    if not curved.any():
        return wkb
    straight = _through_gdal(wkb.filter(to_arrow(curved)))
    rows = np.where(curved, len(wkb) + np.cumsum(curved) - 1, np.arange(len(wkb)))
    return pa.concat_arrays([wkb, straight]).take(to_arrow(rows))


def _through_gdal(curves: pa.Array) -> pa.Array:
    """pyogrio has no call that linearises, but it does so to whatever it reads without Arrow.

    This runs on worker threads, where warning filters cannot be changed safely, so it is written to raise no warning.
    """
    from pyogrio import errors, raw, vsi_rmtree

    folder = f"/vsimem/{uuid.uuid4()}"
    file = f"{folder}/curves.gpkg"
    try:
        layer = {"driver": "GPKG", "geometry_name": "wkb", "geometry_type": "Unknown", "crs": "EPSG:3857"}
        raw.write_arrow(pa.table({"wkb": curves}), file, layer_options={"SPATIAL_INDEX": "NO"}, **layer)
        return pa.array(raw.read(file)[2], curves.type)
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise InputError(f"A curved geometry is damaged ({error}). Export the map again.") from error
    finally:
        vsi_rmtree(folder)
