"""One space-filling curve for the whole plane, so that rows can be placed on it before the map's extent is known."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.geometry.boxes import curve_positions

_SIDE = 2.0**24  # metres; the plane wraps round beyond this, which costs only speed
_CORNERS = np.array([[0, 0, _SIDE, _SIDE]])


def places_of(boxes: Floats) -> Ints:
    """Each box's place on the curve, to about a metre. NaN boxes come last."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    centres -= np.floor(centres / _SIDE) * _SIDE
    return curve_positions(np.vstack([np.hstack([centres, centres]), _CORNERS]))[:-1]
