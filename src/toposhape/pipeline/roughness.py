"""Finding out how rough a map is, and telling the user."""

from numbers import Real

import numpy as np

from toposhape.arrays import Array, Floats
from toposhape.errors import InputError
from toposhape.feedback import inform, notice
from toposhape.limits import MAX_TOLERANCE
from toposhape.roughness import in_words, roughness_facts
from toposhape.tiles import Bundle, Polygons, Program


class VerdictsOnly(Program):
    """Measures nothing, so that a run gives only the verdicts on roughness."""

    @property
    def sees_through_roughness(self) -> bool:
        return True

    def start(self, tile: Polygons, own: int) -> tuple[Bundle, Floats]:
        return {}, np.empty((own, 0))


def check_tolerance(tolerance: object) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) <= MAX_TOLERANCE):
        raise InputError(f"`tolerance=` must be from 0 to {MAX_TOLERANCE:g} metres, not {tolerance!r}.")


def announce_roughness(name: str, verdicts: Array, tolerance: float | None) -> bool:
    """Say what is rough, and return whether anything is."""
    found = in_words(roughness_facts(verdicts))
    if found and tolerance is None:
        notice(
            f"{name} is roughly drawn: {found}. That is allowed for in measuring, and the geometry is not changed. "
            "Give `tolerance=0` to measure it as drawn."
        )
    elif found:
        inform(f"Measuring with a tolerance of {tolerance:g} m. The geometry is not changed.")
    return bool(found)
