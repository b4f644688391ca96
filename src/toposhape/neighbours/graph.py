"""How much boundary each pair of polygons shares."""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.geometry.boxes import box_tree
from toposhape.geometry.rings import Rings
from toposhape.limits import MAX_OVERLAP_DEPTH
from toposhape.neighbours.contacts import find_contacts
from toposhape.neighbours.heaps import heaped
from toposhape.neighbours.outlines import outlines_of
from toposhape.threads import in_chunks


def shared_lengths(rings: Rings, slack: Floats | float = 0.0) -> tuple[Ints, Ints, Floats]:
    """Every pair of neighbouring rows, in both orders, with the metres of boundary that they share."""
    outlines = outlines_of(rings, slack)
    if count := np.count_nonzero(heaped(rings.boxes(), outlines.polygons["area"])):
        raise InputError(
            f"{count:,} polygons lie on top of one another, more than {MAX_OVERLAP_DEPTH} deep, so they have no "
            "neighbours to list. Drop the duplicates, or choose one layer of the map."
        )
    tree = box_tree(outlines.chain_boxes)
    contacts = np.concatenate(in_chunks(lambda start, stop: find_contacts(outlines, tree, start, stop), rings.rows))
    rows, others = contacts["row"].astype(np.int64), contacts["other"].astype(np.int64)
    pairs, pair_of = np.unique([rows * rings.rows + others, others * rings.rows + rows], return_inverse=True)
    halves = np.tile(contacts["length"] * rings.scale[rows] / 2, 2)  # each side's measure counts for half
    return pairs // rings.rows, pairs % rings.rows, np.bincount(pair_of.ravel(), halves).astype(float)
