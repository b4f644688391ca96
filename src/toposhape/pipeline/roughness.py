"""Telling the user how rough their map was found to be."""

from numbers import Real

from toposhape.arrays import Array
from toposhape.errors import InputError
from toposhape.feedback import inform, notice
from toposhape.limits import MAX_TOLERANCE
from toposhape.roughness import in_words, roughness_facts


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
