"""Which polygons lie in the area that a job was asked to work on."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import shapely

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.files import Source
from toposhape.geometry import read_boxes
from toposhape.tiles.halo import meeting


def meets_box(wkb: pa.Array, bbox: Sequence[float]) -> Bools:
    """Which rows have a polygon that meets the box, in the map's own coordinates."""
    boxes = read_boxes(wkb)
    meets = meeting(boxes, np.array(bbox))
    # A box that crosses the edge may belong to a polygon that bends round the area.
    crossing = np.flatnonzero(meets & ((boxes[:, :2] < bbox[:2]) | (boxes[:, 2:] > bbox[2:])).any(axis=1))
    polygons = shapely.from_wkb([wkb[int(row)].as_py() for row in crossing], on_invalid="fix")
    meets[crossing] = shapely.intersects(shapely.box(*bbox), polygons)
    return meets


def area_keywords(source: Source) -> str:
    """The keywords that chose a map's area, for a message."""
    given = {"`bbox=`": source.options.bbox is not None, "`select=`": bool(source.options.select)}
    return " and ".join(keyword for keyword, is_given in given.items() if is_given)


def nothing_in_area(*sources: Source) -> InputError:
    """The error for a ``bbox`` or ``select`` that misses every map."""
    subject = f"{sources[0].name} has" if len(sources) == 1 else f"The {len(sources):,} maps have"
    if sources[0].options.select:
        within = "" if sources[0].options.bbox is None else " within the `bbox=`"
        return InputError(f"{subject} no row{within} that meets `select=`. Check the spelling and case of its values.")
    return InputError(
        f"{subject} no polygon that meets the `bbox=`. Give XMIN,YMIN,XMAX,YMAX in the map's own coordinates."
    )
