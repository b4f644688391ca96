"""The codes that a change-only update puts in doubt without changing them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.columns import text_array, to_arrow
from toposhape.labels import class_names
from toposhape.models.audit.judging import SUSPECT, Judgement, SuspectNeighbour
from toposhape.pipeline.updates import Update

# Polygons of the base map to fit the label noise on. The changes are too few, and all of a large base takes too long.
NOISE_SAMPLE = 65_536


class SideEffects(NamedTuple):
    neighbours: list[SuspectNeighbour]  # worst first
    by_change: pa.Array  # their ids as text, or null


def newly_suspect(update: Update, after: Judgement) -> SideEffects:
    """The neighbours of the changes that are suspect now, and were not when the same judge saw the base alone."""
    rows = np.unique(update.neighbour[after.suspicion[update.neighbour] > SUSPECT])
    if len(rows):
        update.before.selection = np.isin(np.arange(update.before.rows), rows)
        with update.before.run(after.inspection, out=None, **after.columns) as outputs:
            earlier = {name: outputs[name][rows] for name in outputs}
        rows = rows[~(after.noise.suspicion(earlier, after.codes[rows], slice(None)) > SUSPECT)]
    rows = rows[np.argsort(-after.suspicion[rows], kind="stable")]

    ids, classes = update.ids.take(to_arrow(rows)), after.classes.to_pylist()
    looks_like = after.outputs["probabilities"][rows].argmax(axis=1)
    neighbours = [
        SuspectNeighbour(id, classes[after.codes[row]], classes[likeliest], float(after.suspicion[row]))
        for id, row, likeliest in zip(ids.to_pylist(), rows, looks_like, strict=True)
    ]
    names, beside = dict(zip(rows.tolist(), class_names(ids), strict=True)), defaultdict(list)
    for change, neighbour in zip(update.change.tolist(), update.neighbour.tolist(), strict=True):
        if neighbour in names:
            beside[change].append(names[neighbour])
    return SideEffects(neighbours, text_array([", ".join(beside[change]) or None for change in range(update.changes)]))
