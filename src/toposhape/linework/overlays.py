"""Layers that lie over a map and ignore it, as grids, pipes, routes and contours do.

The lines of a map end on each other. Those of an overlay run on through them.
"""

from functools import cache

import numpy as np

from toposhape.arrays import Bools, Ints
from toposhape.geometry import MetricFrame
from toposhape.linework.behaviour import Behaviour
from toposhape.linework.faces import untangled
from toposhape.linework.mending import mend
from toposhape.linework.walking import partition

_FEWEST_CROSSINGS = 4
_CLEAR_MAJORITY = 3  # times


def overlays(drawn: Behaviour, is_kept: Bools) -> tuple[Bools, Bools]:
    """Which of the kept layers are grids, and which are other overlays.

    A crossing counts against both layers, so the worst is taken away before the rest are judged again.
    """

    def count(layers: Ints) -> Ints:
        return np.bincount(layers, minlength=drawn.layers)

    own, crossed = drawn.layer[drawn.crossings.segment], drawn.layer[drawn.crossings.other]
    joins, joined = drawn.junctions
    own_crossings, own_junctions = count(own[own == crossed]) // 2, count(joins[joins == joined])
    is_open_figure = np.bincount(drawn.figure, drawn.degree != 2) > 0
    rings = count(drawn.node_layer[np.unique(drawn.figure, return_index=True)[1]][~is_open_figure])
    has_free_ends = 2 * count(drawn.node_layer[drawn.is_free_end]) > count(drawn.node_layer[drawn.degree == 1])
    is_lattice = (drawn.squareness() > 0.98) & (2 * own_crossings >= np.maximum(own_junctions, 1))
    encloses = cache(lambda layer: encloses_areas(drawn, layer))

    is_left, is_grid = is_kept.copy(), np.zeros(drawn.layers, bool)
    while True:
        counts = (own != crossed) & is_left[own] & is_left[crossed]
        crossings, junctions = count(own[counts]), count(joins[(joins != joined) & is_left[joined]])
        support = junctions + own_junctions + rings
        for layer in sorted(np.flatnonzero(crossings > junctions), key=lambda each: support[each] / crossings[each]):
            # Only a layer that hangs together far better than this one can speak against it.
            is_ours = counts & (own == layer)
            ours = count(crossed[is_ours])
            is_map = (ours > 0) & (support * crossings[layer] > _CLEAR_MAJORITY * support[layer] * (crossings - ours))
            against = drawn.crossings.is_square[is_ours & is_map[crossed]]
            if len(against) < _FEWEST_CROSSINGS or support[is_map].sum() < _CLEAR_MAJORITY * junctions[layer]:
                continue
            is_grid[layer] = is_lattice[layer] and len(against) > own_crossings[layer]
            # A line that ends on others and crosses more of them squarely may be the fence behind a row of plots.
            is_askew = len(against) > _CLEAR_MAJORITY * junctions[layer] and against.mean() < 0.7
            is_adrift = len(against) > junctions[layer] and has_free_ends[layer]
            if is_grid[layer] or ((is_askew or is_adrift) and not encloses(layer)):
                is_left[layer] = False
                break
        else:
            return is_grid, is_kept & ~is_left & ~is_grid


def encloses_areas(drawn: Behaviour, layer: int) -> bool:
    """Whether most of a layer's length bounds faces of its own, which are not nested as contours round a hill are."""
    frame, alone = MetricFrame(), drawn.network._replace(ends=drawn.network.ends[drawn.layer == layer])
    network = mend(untangled(alone, frame, drawn.gap), frame, drawn.gap).network
    faces, length = partition(network), abs(np.diff(network.points[network.ends]).ravel())
    is_outermost = np.zeros(faces.faces + 1, bool)
    is_outermost[faces.sides[:, (faces.sides == faces.faces).any(axis=0)]] = True
    is_nested = ~is_outermost[faces.sides].any(axis=0) & ((network.degrees() > 2).sum() < faces.faces / 4)
    return bool(length[(faces.sides[0] != faces.sides[1]) & ~is_nested].sum() > length.sum() / 2)
