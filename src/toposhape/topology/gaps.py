"""Empty ground between polygons, and which of it is a fault.

The bare edges of a map enclose its holes. A hole is a gap unless it is large enough to be unmapped land, or belongs to
the ragged edge of a map that was cut from a larger one. A crack that runs out to the edge encloses nothing, and is
found from the bare edges that face each other across it.
"""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.geometry.boxes import overlapping
from toposhape.linework.plane import as_xy, leaders
from toposhape.tiles.halo import grown
from toposhape.topology.edges import Edges, Lie, encounters
from toposhape.topology.faults import Faults, Kind, Limits, wider_than
from toposhape.topology.holes import find_holes

_CRACK_WIDTH = 1.0  # metres
_CRACK_POLYGONS = 12  # along one crack. A wall or a ditch that is missing from the edge of a map has fewer
_RAGGED = 2.0  # the length of a map's edge over that of its convex hull
_FRINGE = 25.0  # metres inside the outermost polygons of such a map, in which more may be missing


class Gaps(NamedTuple):
    faults: Faults
    unmapped: int  # how many holes are no gaps


def gaps(bare: Edges, boxes: Floats, limits: Limits) -> Gaps:
    """The gaps of a whole map, from all its bare edges and each row's box."""
    holes, hole_of = find_holes(bare, limits.reach)
    real = limits.exceeded_by(holes)
    narrow = real & ~wider_than(holes, _CRACK_WIDTH)
    is_gap = narrow | real & (shapely.area(holes) <= limits.gap_area)
    if is_gap.any():
        is_gap &= ~_on_ragged_edge(holes, real, narrow, bare, hole_of, boxes)

    in_gap = np.append(is_gap, False)[hole_of]
    neighbour = np.full(len(holes), len(boxes))
    np.minimum.at(neighbour, hole_of[in_gap], bare.row[in_gap])
    enclosed = Faults.of(Kind.GAP, neighbour[is_gap], place=holes[is_gap])
    return Gaps(
        Faults.join([enclosed, _cracks(bare.take(~in_gap), boxes, limits)]), int(np.count_nonzero(real & ~is_gap))
    )


def _on_ragged_edge(holes: Array, real: Bools, narrow: Bools, bare: Edges, hole_of: Ints, boxes: Floats) -> Bools:
    """The holes that cutting the map from a larger one may have left.

    Polygons that overhang the cut are kept whole, and the smaller ones inside or between them are dropped. The signs
    are a ragged outer edge, or holes that lie further out than any polygon with neighbours all round.
    """
    outer, inner, at_edge = bare.take(hole_of < 0), np.delete(boxes, bare.row, axis=0), np.zeros(len(holes), bool)
    core, centres = _hull((inner[:, :2] + inner[:, 2:])[~np.isnan(inner[:, 0])] / 2), shapely.centroid(holes)
    is_ragged = outer.lengths.sum() > _RAGGED * _hull(as_xy(outer.start)).length
    if is_ragged or not shapely.contains(core, centres[real]).all():
        overhanging = grown(boxes[np.unique(outer.row)], _FRINGE)
        at_edge[overlapping(shapely.bounds(holes), overhanging)[0]] = True

    # The box of a long road can take in the middle of a map. What a cut leaves there is wide, in one or two polygons.
    inland = ~np.isin(bare.row, outer.row)
    neighbours = np.bincount(np.unique([hole_of[inland], bare.row[inland]], axis=1)[0], minlength=len(holes))
    is_deep = shapely.contains(core.buffer(-2 * _FRINGE), centres)
    is_deep[overlapping(grown(shapely.bounds(holes), 2 * _FRINGE), outer.boxes())[0]] = False  # as between districts
    at_edge[is_deep & (narrow | (neighbours > 2))] = False
    at_edge[narrow & (shapely.get_num_interior_rings(holes) > 0)] = False  # a polygon that has shrunk
    return at_edge


def _hull(points: Floats) -> shapely.Geometry:
    return shapely.LineString(points if len(points) > 1 else None).convex_hull


def _cracks(bare: Edges, boxes: Floats, limits: Limits) -> Faults:
    """The narrow strips of empty ground that run between many polygons."""
    exposed, crowded = np.flatnonzero(np.bincount(bare.row)), np.zeros(len(boxes), bool)
    group = _groups(boxes[exposed], _CRACK_WIDTH)
    crowded[exposed] = np.bincount(group)[group] >= _CRACK_POLYGONS
    bare = bare.take(crowded[bare.row])  # which on a map of buildings alone leaves few

    met = encounters(bare, bare, _CRACK_WIDTH)
    met = met.take((met.lie == Lie.FACING) & (met.edge < met.other))
    near, far = bare.parts(met.edge, met.low, met.high), bare.take(met.other)
    across = [far.start + far.headings * ((end - far.start) / far.headings).real for end in (near.end, near.start)]
    is_empty = ((sum(across) - near.start - near.end) / bare.headings[met.edge]).imag < 0
    corners = as_xy(np.stack([near.start, near.end, *across], axis=1)[is_empty]).reshape(-1, 4, 2)
    strips = shapely.convex_hull(shapely.linestrings(corners))

    crack = _groups(shapely.bounds(strips), _CRACK_WIDTH / 2)
    cracks, rows = np.unique([np.tile(crack, 2), np.concatenate([near.row[is_empty], far.row[is_empty]])], axis=1)
    labels, firsts, counts = np.unique(cracks, return_index=True, return_counts=True)
    long = counts >= _CRACK_POLYGONS
    order = np.argsort(crack)
    spans = zip(*(np.searchsorted(crack[order], labels[long], side) for side in ("left", "right")), strict=True)
    places = np.fromiter((shapely.union_all(strips[order[start:stop]]) for start, stop in spans), object)
    return Faults.of(Kind.GAP, rows[firsts[long]], place=places).take(limits.exceeded_by(places))


def _groups(boxes: Floats, distance: float) -> Ints:
    """The connected components of boxes that are within a distance of one another."""
    return leaders(len(boxes), *overlapping(grown(boxes, distance), boxes))
