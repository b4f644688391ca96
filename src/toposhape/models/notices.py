"""Saying where a model does not fit a map."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.feedback import notice
from toposhape.labels import class_names
from toposhape.text import listed
from toposhape.tiles import Bundle

MATCH_CODES = "Match them with `class_map=`, or leave out `model=`."

_ROWS_TO_JUDGE = 100_000


def announce_unknown_codes(known: pa.Array, classes: pa.Array, fate: str) -> None:
    """Name any of `classes` that come after those `known` to a model, and say what becomes of them."""
    if unknown := class_names(classes[len(known) :]):
        notice(
            f"The model does not know these codes, so they {fate}: {listed(unknown, 10)}. "
            f"It knows {listed(class_names(known), 10)}. {MATCH_CODES}"
        )


def announce_drift(warnings_about: Callable[[Bundle], list[str]], outputs: Bundle, area: Bools | None = None) -> None:
    """Say how a map is unlike the training data, if it is, by a model's `warnings`."""

    def judge(rows: range | Ints) -> list[str]:
        sample = np.asarray(rows[:: -(-len(rows) // _ROWS_TO_JUDGE)])
        return warnings_about({name: outputs[name][sample] for name in outputs})

    warnings = judge(range(len(outputs["probabilities"])) if area is None else np.flatnonzero(area))
    if warnings and area is not None:
        # A few fields are unlike a whole map of any kind, so the other rows that were worked on have the last word.
        warnings = judge(np.flatnonzero(area | ~np.isnan(outputs["probabilities"][:, 0])))
    for warning in warnings:
        notice(warning)
