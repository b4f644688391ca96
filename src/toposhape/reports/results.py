"""A result that has been returned or written, read back for showing."""

import tempfile

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.columns import as_text, to_numpy
from toposhape.errors import InputError
from toposhape.files import Source, read_labels
from toposhape.files.added import companion, latest_prediction
from toposhape.labels import class_names
from toposhape.pipeline import Map
from toposhape.pipeline.predictions import GIVEN, read_origins
from toposhape.pipeline.view import MapView
from toposhape.text import listed


def view_of(map: Map, predicted: str | None = None) -> tuple[MapView, str]:
    """The latest prediction or the column `predicted`, with only the columns that were added together with it.

    Returns also the name of that column.
    """
    source = map.source
    predicted = predicted or latest_prediction(source)
    if predicted is None:
        raise InputError(
            f"{source.name} has no column 'pred_class'. Give the result of classify, audit or review, or name a column "
            f"of classes with predicted=. It has: {listed(source.attributes)}."
        )
    labels = read_labels([source], source.checked(predicted))
    classes, codes, given = labels.classes, labels.codes[0], None
    if not len(classes):
        raise InputError(f"Column {predicted!r} of {source.name} is empty. Name a column of classes with predicted=.")
    if map.label is not None:
        # The same alphabetical order as in a job's own page, and so the same colours.
        both = map.labels.against(classes)
        classes = both.classes.sort()
        codes, given = labels.against(classes).codes[0], both.against(classes).codes[0]
    origins = read_origins(source, predicted)
    if given is not None and origins is not None:
        given = np.where(origins == GIVEN, -1, given)  # a code that was handed back would only agree with itself
    suspicion, reason = companion(source, predicted, "suspicion"), companion(source, predicted, "reason")
    view = MapView(
        map,
        classes,
        _probabilities(source, predicted, classes, codes),
        codes,
        given,
        suspicion=np.concatenate([_numbers(batch[0]) for batch in source.batches([suspicion])]) if suspicion else None,
        reasons=_texts(source.column(reason)) if suspicion and reason else None,
        keep=map.area,
        origins=origins,
    )
    return view, predicted


def _probabilities(source: Source, predicted: str, classes: pa.Array, codes: Ints) -> Floats:
    """As much as the columns tell: all classes after `probabilities=True`, or else just the predicted one."""
    names = [companion(source, predicted, f"p_{text}") for text in class_names(classes)]
    columns = {code: name for code, name in enumerate(names) if name}
    confidence = companion(source, predicted, "pred_conf")
    if not columns and not confidence:
        return np.broadcast_to(np.float32("nan"), (len(codes), len(classes)))
    with tempfile.TemporaryFile() as file:  # on disk, since a national map's would not fit in memory
        table = np.memmap(file, np.float32, "w+", shape=(len(codes), len(classes)))
    first = 0
    for batch in source.batches([*columns.values(), *([confidence] if confidence else [])]):
        part, chosen = table[first : first + len(batch)], codes[first : first + len(batch)]
        part[:] = np.nan
        for code, name in columns.items():
            part[:, code] = _numbers(batch[name])
        if confidence:
            part[np.arange(len(part)), chosen] = _numbers(batch[confidence])
        first += len(batch)
    return table


def _texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([as_text(chunk) for chunk in column.chunks])


def _numbers(column: pa.Array) -> Floats:
    try:
        return to_numpy(column.cast(pa.float32(), safe=False), null=np.nan)
    except pa.ArrowException as error:
        raise InputError(f"A column of confidence or suspicion holds something other than numbers: {error}") from error
