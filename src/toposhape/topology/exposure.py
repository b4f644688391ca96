"""The stretches of outline that no neighbour faces. Each borders empty ground, or lies inside another polygon."""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Bools, Floats, Ints
from toposhape.geometry.boxes import overlapping
from toposhape.geometry.rings import Rings, owners_of
from toposhape.linework.plane import ROUNDING, as_xy
from toposhape.topology.edges import Edges, Encounters, Lie, encounters, unshared_edges

SHORTEST = 2  # tolerances. Outlines that differ by the tolerance leave stretches up to this long at their corners


class Exposure(NamedTuple):
    bare: Edges  # with empty ground on their right
    may_overlap: Bools  # per row; true of at least one of any two polygons that overlap


def exposure(rings: Rings, own: int, tolerance: float) -> Exposure:
    """Examine the outlines of the first `own` rows, among all the rows."""
    everyones = unshared_edges(rings)
    edges = everyones.take(everyones.row < own)
    met = encounters(edges, everyones, tolerance)
    parts, facing, alongside = _cut_up(edges, met)
    unfaced = _long_runs(parts.take(facing == 0), SHORTEST * tolerance)
    buried = _inside_another(unfaced, rings)
    # A polygon that lies on others, outline to outline, is faced all round, but another outline runs beside its own.
    doubled = _long_runs(parts.take(alongside >= np.maximum(facing, 1)), SHORTEST * tolerance)
    may_overlap = np.zeros(own, bool)
    may_overlap[_long_runs(unfaced.take(buried), SHORTEST * tolerance).row] = may_overlap[doubled.row] = True
    return Exposure(unfaced.take(~buried), may_overlap)


def _cut_up(edges: Edges, met: Encounters) -> tuple[Edges, Ints, Ints]:
    """The parts of the edges between their encounters that lack a sole neighbour, and how many edges run along each.

    The counts are of those that face it and those alongside. A very thin neighbour adds one to both.
    """
    along, crossed, lengths = met.take(met.lie != Lie.APART), met.take(~np.isnan(met.crossing)), edges.lengths
    every = np.arange(len(lengths))
    edge = np.concatenate([along.edge, along.edge, crossed.edge, every, every])
    at = np.concatenate([along.low, along.high, crossed.crossing, np.zeros(len(every)), lengths])
    order = np.argsort(edge + at / (2 * lengths[edge]), kind="stable")
    edge, at = edge[order], at[order]

    def depth(lie: Lie) -> Ints:
        steps = (along.lie == lie).astype(np.int32)
        return np.cumsum(np.concatenate([steps, -steps, np.zeros(len(order) - 2 * len(steps), np.int32)])[order])[:-1]

    facing, alongside = depth(Lie.FACING), depth(Lie.ALONGSIDE)
    kept = np.flatnonzero((facing <= alongside) & (edge[:-1] == edge[1:]) & (np.diff(at) > ROUNDING))
    return edges.parts(edge[kept], at[kept], at[kept + 1]), facing[kept], alongside[kept]


def _long_runs(edges: Edges, shortest: float) -> Edges:
    run = owners_of(edges.run_starts())
    return edges.take(np.bincount(run, edges.lengths)[run] > shortest)


def beside(edges: Edges) -> Floats:
    """A point just to the right of the middle of each edge."""
    return as_xy((edges.start + edges.end) / 2 - 1j * ROUNDING * edges.headings)


def _inside_another(edges: Edges, rings: Rings) -> Bools:
    """Which edges have another polygon just to their right. None of them may cross an outline."""
    probes = beside(edges)
    probe, row = overlapping(np.hstack([probes, probes]), rings.boxes())
    probe, row = probe[edges.row[probe] != row], row[edges.row[probe] != row]
    rows, place = np.unique(row, return_inverse=True)
    polygons = rings.take(rows).to_shapely()
    shapely.prepare(polygons)
    inside = np.zeros(len(probes), bool)
    inside[probe[shapely.intersects_xy(polygons[place], probes[probe])]] = True
    return inside
