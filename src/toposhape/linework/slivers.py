"""Removing faces too thin to be real, such as those between two tracings of one line."""

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry import MetricFrame
from toposhape.linework.network import ROUNDING, as_complex, groups_of


def mean_width(polygons: Array) -> Floats:
    """The width of the long strip that has each polygon's area and perimeter."""
    return np.asarray(2 * shapely.area(polygons) / shapely.length(polygons))


def dissolve(polygons: Array, group: Ints) -> tuple[Array, Ints]:
    """Join touching polygons of the same group, and give the group of each result."""
    order = np.argsort(group, kind="stable")
    groups, starts, counts = np.unique(group[order], return_index=True, return_counts=True)
    joined = polygons[order[starts]]
    for i in np.flatnonzero(counts > 1):
        joined[i] = shapely.union_all(polygons[order[starts[i] : starts[i] + counts[i]]])
    parts, index = shapely.get_parts(joined, return_index=True)
    return parts, groups[index]


def without_slivers(faces: Array, frame: MetricFrame, width: float) -> Array:
    """Give each face that is nowhere `width` metres wide to its main neighbour, which may be the outside."""
    is_sliver = _is_thin(faces, frame, width)
    while is_sliver.any():  # slivers that chose one another make a larger one for the next round
        slivers, outside = np.flatnonzero(is_sliver), len(faces)
        group = groups_of(outside + 1, slivers, _main_neighbours(faces, slivers, frame))
        is_inside = group[:outside] != group[outside]
        has_sound_face = np.bincount(group[:outside], ~is_sliver) > 0
        faces, group = dissolve(faces[is_inside], group[:outside][is_inside])
        is_sliver = ~has_sound_face[group]
        is_sliver[is_sliver] = _is_thin(faces[is_sliver], frame, width)
    return faces


def _is_thin(faces: Array, frame: MetricFrame, width: float) -> Bools:
    width = max(width - ROUNDING, ROUNDING)
    in_metres = shapely.transform(faces, frame.to_metres)
    is_thin = mean_width(in_metres) < width  # a quick test that every thin face passes
    # The buffer's own rounding must not cost a wall that is drawn exactly `width` thick.
    is_thin[is_thin] = shapely.is_empty(shapely.buffer(in_metres[is_thin], -0.49 * width))
    return is_thin


def _main_neighbours(faces: Array, chosen: Ints, frame: MetricFrame) -> Ints:
    """The face with which each chosen one shares most boundary, or ``len(faces)`` for the outside."""
    near = np.unique(shapely.STRtree(faces[chosen]).query(faces)[0])
    rings, face_of_ring = shapely.get_rings(faces[near], return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring[:-1] == ring[1:])
    face = near[face_of_ring[ring[starts]]]

    # Faces of one network share whole segments, so each segment occurs once or twice.
    node = np.unique(as_complex(xy), return_inverse=True)[1]
    ends = np.sort([node[starts], node[starts + 1]], axis=0)
    _, segment, sides = np.unique(ends[0] * len(xy) + ends[1], return_inverse=True, return_counts=True)
    other = np.where(sides[segment] == 2, np.bincount(segment, face).astype(np.int64)[segment] - face, len(faces))

    wanted = np.isin(face, chosen)
    length = abs(as_complex(frame.to_metres(xy[starts[wanted]]) - frame.to_metres(xy[starts[wanted] + 1])))
    pairs, pair = np.unique(np.column_stack([face, other])[wanted], axis=0, return_inverse=True)
    longest_last = pairs[np.argsort(np.bincount(pair, length), kind="stable")]
    main = np.empty(len(faces), np.int64)
    main[longest_last[:, 0]] = longest_last[:, 1]
    return main[chosen]
