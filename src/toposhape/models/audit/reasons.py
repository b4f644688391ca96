"""An audit's findings in plain words."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toposhape.arrays import Array, Floats, Ints
from toposhape.files import text_array, to_arrow
from toposhape.files.class_map import class_names

_STRIP = 4  # times as long as wide


def reasons_for(outputs: Mapping[str, Array], codes: Ints, classes: pa.Array, rows: slice) -> pa.Array:
    """A sentence for each coded row, such as "Looks like path, not road: 2 m wide and 60 m long, between ..."."""
    chances, given = outputs["probabilities"][rows], codes[rows]
    suggested, (first, second) = chances.argmax(axis=1), outputs["neighbours"][rows, :2].T
    names = class_names(classes)
    # One list of endings serves all the rows: those that agree, then each class that is known, then each that is not.
    verdicts = [", as coded"] + [
        f", not {name}" if code < chances.shape[1] else f" (the model does not know {name})"
        for code, name in enumerate(names)
    ]
    settings = [
        ", with no coded neighbour",
        *(f", next to {name}" for name in names),
        *(f", between {name}" for name in names),
    ]
    pieces = [
        _pick([f"Looks like {name}" for name in names], np.where((given < 0) | np.isnan(chances[:, 0]), -1, suggested)),
        _pick([f"{verdict}: " for verdict in verdicts], np.where(suggested == given, 0, given + 1)),
        *_size_in_words(*outputs["size"][rows].T),
        _pick(settings, first + 1 + len(names) * (second >= 0)),
        _pick(["", *(f" and {name}" for name in names)], second + 1),
    ]
    return pc.binary_join_element_wise(*pieces, text_array([""])[0])


def _pick(texts: list[str], choices: Ints) -> pa.Array:
    return text_array(texts).take(to_arrow(choices, null=choices < 0))


def _size_in_words(area: Floats, perimeter: Floats) -> list[pa.Array]:
    """A strip is as wide and long as the rectangle with its area and perimeter, however it winds."""
    length = perimeter / 4 + np.sqrt(np.maximum(perimeter**2 / 16 - area, 0))
    width = area / np.maximum(length, 1e-9)
    is_strip = length > _STRIP * width
    kind = is_strip.astype(np.int8)
    return [
        _number(np.where(is_strip, width, area)),
        _pick([" m²", " m wide and "], kind),
        pc.if_else(to_arrow(is_strip), _number(length), text_array([""])[0]),
        _pick(["", " m long"], kind),
    ]


def _number(values: Floats) -> pa.Array:
    """Whole numbers, or tenths below three."""
    tenths = np.maximum(np.round(np.minimum(values, 1e17) * 10), 1).astype(np.int64)
    wholes = to_arrow(np.where(tenths < 30, tenths // 10, (tenths + 5) // 10)).cast(pa.string())
    fractions = _pick(["", *(f".{digit}" for digit in range(1, 10))], np.where(tenths < 30, tenths % 10, 0))
    return pc.binary_join_element_wise(wholes, fractions, text_array([""])[0])
