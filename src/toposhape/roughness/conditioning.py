"""From signs to redrawn polygons: the steps that a tile and a map in memory share."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Ints
from toposhape.geometry import Rings
from toposhape.geometry.boxes import hilbert_order
from toposhape.limits import MAX_CUT_OUT
from toposhape.roughness.repair import repair
from toposhape.roughness.signs import may_be_rough, signs_of
from toposhape.roughness.verdicts import VERDICT, judge, reach_for


class Stacks(NamedTuple):
    """Pairs of polygons that may be stacked, sorted by the lower one."""

    uppers: Ints
    lowers: Ints


def conditioned(rings: Rings, tolerance: float | None = None) -> tuple[Rings, Array]:
    """A whole map as it should be measured, and the verdict on each row. With no `tolerance`, the map is judged.

    >>> import shapely
    >>> from toposhape.geometry import rings_of
    >>> plots = [shapely.box(x, y, x + 9.5, y + 9.5) for x in range(0, 50, 10) for y in range(0, 50, 10)]
    >>> conditioned(rings_of(plots))[0].boxes()[0]
    array([-0.25, -0.25,  9.75,  9.75])
    """
    untouched = rings, np.zeros(rings.rows, VERDICT)
    if tolerance == 0:
        return untouched
    order = hilbert_order(rings.boxes())
    ordered, rows = rings.take(order), np.arange(rings.rows)
    if tolerance is None and not may_be_rough(ordered):
        return untouched
    signs = signs_of(ordered, rows, rows, reach_for(tolerance))
    uppers, lowers = stacks_of(signs, signs)
    redrawn, verdicts = condition(ordered, signs, ordered.take(uppers), signs[uppers], lowers, signs, tolerance)
    return redrawn.take(np.argsort(order)), verdicts[np.argsort(order)]


def stacks_of(upper: Array, lower: Array) -> Stacks:
    """The places in two lots of signs where a polygon of the first lies on one of the second."""
    uppers, probes = np.nonzero(np.isin(upper["under"], lower["number"]))
    order = np.argsort(lower["number"])
    lowers = order[np.searchsorted(lower["number"], upper["under"][uppers, probes], sorter=order)]
    lowers, uppers = np.divmod(np.unique(lowers * len(upper) + uppers), max(len(upper), 1))
    # Where each covers the other's outline, as a plot and the building round its court do, the smaller is on top.
    on_top = ~lower["upper"][lowers] | (upper["area"][uppers] < lower["area"][lowers])
    kept = on_top & (np.bincount(lowers)[lowers] <= MAX_CUT_OUT)
    return Stacks(uppers[kept], lowers[kept])


def condition(
    rings: Rings, signs: Array, uppers: Rings, upper_signs: Array, lowers: Ints, voters: Array, tolerance: float | None
) -> tuple[Rings, Array]:
    """Judge and redraw some polygons. Each of `uppers` lies on the row of `rings` that `lowers` gives for it."""
    verdicts, upper_verdicts = np.split(judge(np.concatenate([signs, upper_signs]), voters, tolerance), [len(signs)])
    cuts = np.flatnonzero(upper_verdicts["upper"])
    return repair(rings, verdicts, uppers.take(cuts), lowers[cuts]), verdicts
