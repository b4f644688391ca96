"""The smallest closed polygons that a set of lines encloses."""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Array
from toposhape.geometry import MetricFrame
from toposhape.geometry.boxes import hilbert_order
from toposhape.linework.mending import mend
from toposhape.linework.network import Network, segments_of
from toposhape.linework.noding import noded
from toposhape.linework.slivers import are_slivers, without_slivers
from toposhape.linework.walking import partition


class Faces(NamedTuple):
    polygons: Array
    dangles: Array  # a point at each end that is still loose
    gaps_closed: int
    slivers_dropped: int


def find_faces(geometries: Array, frame: MetricFrame, gap: float) -> Faces:
    """The faces between the lines and the outlines of any polygons, once gaps of up to `gap` metres are closed.

    >>> nearly_closed = shapely.LineString([(0, 0), (4, 0), (4, 3), (0, 3), (0, 0.05)])
    >>> shapely.area(find_faces(np.array([nearly_closed]), MetricFrame(), gap=0.1).polygons)
    array([12.])
    """
    lines = _lines_of(geometries)
    if not len(lines):
        return Faces(lines, lines, 0, 0)
    mended = mend(noded(Network.of(segments_of(lines))).without_specks(frame), frame, gap)
    faces, sides = partition(mended.network)
    is_sliver = are_slivers(faces, frame, gap)
    if is_sliver.any():
        faces = partition(without_slivers(mended.network, sides, is_sliver, frame)).faces
    faces = faces[hilbert_order(shapely.bounds(faces))]
    return Faces(faces, shapely.points(mended.open_ends), mended.links, int(is_sliver.sum()))


def single_parts(geometries: Array) -> tuple[Array, Array]:
    """The points, lines and polygons inside the geometries, however deeply nested, and the row of each."""
    rows = np.arange(len(geometries))
    while (shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOINT).any():
        geometries, index = shapely.get_parts(geometries, return_index=True)
        rows = rows[index]
    return geometries, rows


def _lines_of(geometries: Array) -> Array:
    parts, _ = single_parts(geometries)
    lines = np.concatenate([parts[shapely.get_dimensions(parts) == 1], shapely.get_rings(parts)])
    length = shapely.length(lines)
    return np.asarray(lines[np.isfinite(length) & (length > 0)])
