"""The rows outside an area that a run needs, for the area to get the results that it would in the whole map."""

from collections.abc import Callable, Iterable

import numpy as np

from toposhape.arrays import Bools, Floats
from toposhape.roughness import VOTING_RADIUS, reach_for
from toposhape.tiles import Program
from toposhape.tiles.sampling import with_surroundings
from toposhape.tiles.stages import is_spatial

_ROWS_BEYOND_AREA = 1_000


def rows_to_run(
    program: Program, area: Bools, read_boxes: Callable[[], Iterable[Floats]], tolerance: float | None
) -> tuple[Bools, Bools]:
    """The rows that the program must see, and those with the rows that help to judge their roughness."""
    measured = wanted = area
    if is_spatial(program, tolerance):
        boxes, reach = np.concatenate(list(read_boxes())), 0 if tolerance == 0 else 2 * reach_for(tolerance)
        # One step for the halo that `start` sees, and one for each round.
        measured = wanted = with_surroundings(boxes, area, program.rounds + bool(program.rounds), reach)
        # Then what may lie on those, the polygons that vote on them all, and what the voters touch.
        for step in () if tolerance == 0 else (0, VOTING_RADIUS, reach):
            wanted = with_surroundings(boxes, wanted, 1, step)
    if program.rounds:
        return measured, wanted
    scattered = np.arange(len(area)) % -(-len(area) // _ROWS_BEYOND_AREA) == 0  # to judge drift on the whole map
    return measured | scattered, wanted | scattered
