"""A drawing's unit. Its header often has whatever the CAD template had, so that is checked against what is drawn."""

import numpy as np
import pyarrow as pa
import shapely

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.units import UNITS

INSUNITS = {1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 7: "km", 10: "yd", 21: "us-ft"}
"""The units that a DXF header can name."""

# In metres. Each is far outside what any large-scale map has, so that a true header is never doubted.
_SMALLEST_FEATURE, _LONGEST_SEGMENT = 1.5, 500
_GRID_COORDINATES = 1e5, 1e7  # of national grids, in metres or feet
_SHORT_SEGMENT = 0.3  # metres; doubtful only where the coordinates are those of a grid too
_SAMPLE_ROWS = 20_000


def believable_unit(name: str, stated: str | None, wkb: pa.ChunkedArray) -> str | None:
    """The stated unit, unless no map could be drawn in it. Then the one that fits, or a refusal if several do."""
    sample = wkb.take(np.arange(0, len(wkb), 1 + len(wkb) // _SAMPLE_ROWS))
    lines = shapely.from_wkb(sample.to_numpy(), on_invalid="ignore")
    lines = lines[np.isfinite(shapely.length(lines)) & (shapely.length(lines) > 0)]
    if not len(lines):
        return stated
    boxes, lengths = shapely.bounds(lines), shapely.length(lines)
    # Symbols cannot shrink a size that is weighted by length, nor can contours and frames stretch a plain median.
    feature = np.quantile(np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T), 0.5, weights=lengths, method="inverted_cdf")
    segment = np.median(lengths / (shapely.get_num_coordinates(lines) - 1))
    metres = UNITS[stated or "m"]

    if stated and feature < 0.01 and (abs(boxes) <= [360, 90, 360, 90]).all():
        return None  # degrees, which are refused with the advice to give a CRS
    if segment * metres > _LONGEST_SEGMENT:
        fitting = "m" if segment <= _LONGEST_SEGMENT else "mm"
    elif metres < UNITS["ft"] and feature >= _SMALLEST_FEATURE:
        is_on_grid = _GRID_COORDINATES[0] < np.median(abs(boxes).max(axis=1)) < _GRID_COORDINATES[1]
        is_doubtful = is_on_grid and (stated == "in" or segment * metres < _SHORT_SEGMENT)
        if feature * metres >= _SMALLEST_FEATURE and not is_doubtful:
            return stated
        if stated == "in":  # AutoCAD's default, left in drawings of metres and of feet alike
            raise InputError(
                f"{name} says that it is drawn in inches, which does not fit its coordinates or the size of its "
                f"features ({feature:.3g} units across). Give the true unit, as in `units='m'` or `units='ft'`."
            )
        fitting = "m"
    else:
        return stated
    claim = f"says that it is drawn in {stated}" if stated else "names no unit, and in metres it would be too large"
    notice(
        f"{name} {claim}: its features would be about {feature * metres:.3g} m across. It is read in {fitting} "
        "instead. If that is wrong, give `units=`."
    )
    return fitting
