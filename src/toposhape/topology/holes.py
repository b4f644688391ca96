"""Joining a map's bare edges into the holes that they enclose."""

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry.boxes import overlapping
from toposhape.geometry.rings import owners_of
from toposhape.linework.plane import as_xy, leaders
from toposhape.tiles.halo import grown
from toposhape.topology.edges import Edges
from toposhape.topology.exposure import SHORTEST, beside


def find_holes(bare: Edges, reach: float) -> tuple[Array, Ints]:
    """The empty ground that bare edges enclose, and for each edge the hole that it borders, or -1 for the outside."""
    runs = bare.run_starts()
    starts, ends = bare.start[runs[:-1]], bare.end[runs[1:] - 1]
    # A run stops where a neighbour comes within reach, and one too short to count may lie before the next.
    before, after = overlapping(grown(np.tile(as_xy(ends), 2), (SHORTEST + 2) * reach), np.tile(as_xy(starts), 2))
    meet = ends[before] == starts[after]
    loose = ~(np.isin(before, before[meet]) & np.isin(after, after[meet]))
    joints = Edges(ends[before], starts[after], bare.row[runs[before]]).take(loose)

    outline = leaders(len(starts), before[meet | loose], after[meet | loose])
    links = [np.bincount(run[meet | loose], minlength=len(starts)) for run in (before, after)]
    outlines = np.append(outline[owners_of(runs)], outline[before[loose]])
    edges = Edges(*map(np.concatenate, zip(bare, joints, strict=True)))
    wanted = _may_bound_holes(edges, outlines, starts, tangled=outline[(links[0] != 1) | (links[1] != 1)])
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(edges.take(wanted).to_lines())]))

    # A joint may cut across a narrow hole, so the empty faces are dissolved.
    examined = np.flatnonzero(wanted[: len(bare.row)])
    probes, hole_of = beside(bare.take(examined)), np.full(len(bare.row), -1)
    empty = np.setdiff1d(_face_at(faces, probes), [-1])
    holes = shapely.get_parts(shapely.union_all(faces[empty]))
    hole_of[examined] = _face_at(holes, probes)
    return holes, hole_of


def _may_bound_holes(edges: Edges, outline: Ints, origins: Array, tangled: Ints) -> Bools:
    """Which edges GEOS must see. A plain anticlockwise loop is the shore of an island, and matters only inside a hole.

    `outline` numbers each edge's connected group, and `origins` has a point of each.
    """
    start, end = edges.start - origins[outline], edges.end - origins[outline]
    doubtful = np.bincount(outline, (start.conjugate() * end).imag, len(origins)) < 0
    doubtful[tangled] = True
    low, high = np.full((len(origins), 2), np.inf), np.full((len(origins), 2), -np.inf)
    np.minimum.at(low, outline, as_xy(edges.start))
    np.maximum.at(high, outline, as_xy(edges.start))
    boxes = np.where(np.isfinite(low[:, :1]), np.hstack([low, high]), np.nan)
    doubtful[overlapping(boxes, boxes[doubtful])[0]] = True
    return doubtful[outline]


def _face_at(faces: Array, points: Floats) -> Ints:
    """The face that each point is in, or -1."""
    point, face = overlapping(np.tile(points, 2), shapely.bounds(faces))
    shapely.prepare(faces)
    inside, found = shapely.contains_xy(faces[face], points[point]), np.full(len(points), -1)
    found[point[inside]] = face[inside]
    return found
