"""Saying which rows were repaired, and which can have no result."""

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.columns import text_array, to_arrow
from toposhape.feedback import notice
from toposhape.geometry import Note
from toposhape.geometry.rings import NOTE_TEXT

_NOTE_TEXTS = text_array([NOTE_TEXT[note] for note in Note])


def note_column(notes: Ints) -> pa.Array:
    """``pred_note``: each row's note in words, null where there is nothing to say."""
    return _NOTE_TEXTS.take(to_arrow(notes))


def announce_notes(notes: Ints, area: Bools | None = None) -> None:
    """Count the notes of the rows in the area, in a notice."""
    notes = notes if area is None else notes[area]
    repaired = np.count_nonzero(notes == Note.REPAIRED)
    if repaired:
        notice(f"Invalid polygons, repaired for measuring only: {repaired:,}.")
    if unusable := np.count_nonzero(notes) - repaired:
        notice(f"Rows with no usable polygon, and so no result: {unusable:,}.")
