"""Applying a program or a model to a map of any size."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Bools, Floats, Ints
from toposhape.errors import ModelError
from toposhape.feedback import notice
from toposhape.files import Result, Source, check_spares, text_array, to_arrow
from toposhape.files.class_map import class_names
from toposhape.files.columns import listed
from toposhape.geometry import Note
from toposhape.geometry.rings import NOTE_TEXT
from toposhape.models import Model, Program, load
from toposhape.pipeline.inputs import boxes_in, frame_of, wkb_batches
from toposhape.tiles import Tiling, run_in_tiles
from toposhape.tiles.sampling import with_surroundings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

ModelLike: TypeAlias = Model | str | PathLike[str]
Outputs: TypeAlias = Mapping[str, Array]

MATCH_CODES = "Match them with `class_map=`, or leave out `model=`."

_ROWS_TO_JUDGE = 100_000
_ROWS_BEYOND_AREA = 1_000
_NOTE_TEXTS = text_array([NOTE_TEXT[note] for note in Note])


def as_model(model: ModelLike) -> Model:
    if not isinstance(model, Model | str | PathLike):
        raise ModelError(
            f"This {type(model).__name__} is not a model. Give a model's path, or what `toposhape.train` returns."
        )
    return model if isinstance(model, Model) else load(model)


def chosen_model(model: ModelLike | None, out: str | PathLike[str] | None = None) -> Model | None:
    """The model that a job was given, if any. Its file must not be the job's `out`."""
    if out is not None and isinstance(model, str | PathLike):
        check_spares(out, model, "the model")
    return None if model is None else as_model(model)


@contextmanager
def run_on(
    source: Source,
    program: Program,
    codes: Ints | None = None,
    *,
    keep: Bools | None = None,
    out: str | PathLike[str] | None = None,
    tiling: Tiling,
) -> Iterator[Outputs]:
    """Give the program's outputs and the ``note`` of every row, in the map's order, until the block ends.

    With `keep`, only those rows' outputs mean anything. With `out`, a run that is stopped can be resumed.
    """
    wanted = keep
    if keep is not None and program.rounds:
        # One step for the halo that `start` sees, and one for each round.
        wanted = with_surroundings(np.concatenate(list(boxes_in(source))), keep, 1 + program.rounds)
    elif keep is not None:
        wanted = keep.copy()
        wanted[:: -(-len(keep) // _ROWS_BEYOND_AREA)] = True  # for `announce_unlikeness`
    resume = None if out is None else (Path(out), source.fingerprint)
    batches, rows, frame = wkb_batches(source), source.row_count, frame_of(source)
    with run_in_tiles(program, batches, rows, frame, tiling, codes=codes, wanted=wanted, resume=resume) as outputs:
        announce_notes(outputs["note"], keep)
        yield outputs


def likeliest(probabilities: Floats) -> tuple[Ints, Floats]:
    """Each row's most probable code and its probability; -1 and NaN for a row with no result."""
    codes = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(codes)), codes]
    return np.where(np.isnan(confidence), -1, codes), confidence


def widened(probabilities: Floats, classes: int) -> Floats:
    """The probabilities, with a column of zeros for each class that the model does not know."""
    unknown = classes - probabilities.shape[1]
    return (
        np.hstack([probabilities, np.repeat(probabilities[:, :1] * 0, unknown, axis=1)]) if unknown else probabilities
    )


def deliver(result: Result, out: str | PathLike[str] | None, overwrite: bool) -> "GeoDataFrame | int":
    """The result as a GeoDataFrame or, once it is written to `out`, the number of rows."""
    return result.to_frame() if out is None else result.write(out, overwrite=overwrite)


def note_column(notes: Ints) -> pa.Array:
    """``pred_note``: each row's note in words, null where there is nothing to say."""
    return _NOTE_TEXTS.take(to_arrow(notes))


def announce_notes(notes: Ints, keep: Bools | None = None) -> None:
    """Say how many rows were repaired, and how many can have no result."""
    notes = notes if keep is None else notes[keep]
    repaired = np.count_nonzero(notes == Note.REPAIRED)
    if repaired:
        notice(f"Invalid polygons, repaired for measuring only: {repaired:,}.")
    if unusable := np.count_nonzero(notes) - repaired:
        notice(f"Rows with no usable polygon, and so no result: {unusable:,}.")


def announce_unknown_codes(model: Model, classes: pa.Array, fate: str) -> None:
    """Name any of `classes`, which begin with the model's own, that the model lacks, and say what becomes of them."""
    if unknown := class_names(classes[len(model.classes) :]):
        notice(
            f"The model does not know these codes, so they {fate}: {listed(unknown, 10)}. "
            f"It knows {listed(class_names(model.classes), 10)}. {MATCH_CODES}"
        )


def announce_unlikeness(model: Model, outputs: Outputs, keep: Bools | None = None) -> None:
    """Say how the map is unlike those that the model learnt from, if it is."""

    def warnings_about(rows: range | Ints) -> list[str]:
        sample = np.asarray(rows[:: -(-len(rows) // _ROWS_TO_JUDGE)])
        return model.warnings({name: outputs[name][sample] for name in outputs})

    warnings = warnings_about(range(len(outputs["probabilities"])) if keep is None else np.flatnonzero(keep))
    if warnings and keep is not None:
        # A few fields are unlike a whole map of any kind, so the other rows that were worked on have the last word.
        warnings = warnings_about(np.flatnonzero(keep | ~np.isnan(outputs["probabilities"][:, 0])))
    for warning in warnings:
        notice(warning)
