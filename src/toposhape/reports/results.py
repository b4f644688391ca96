"""A result that has been returned or written, read back for showing."""

import tempfile

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.files import MapLike, ReadOptions, Source, open_map, read_labels, to_numpy
from toposhape.files.added import companion, latest_prediction
from toposhape.files.class_map import class_names
from toposhape.files.columns import as_text, listed
from toposhape.pipeline import Map
from toposhape.pipeline.view import MapView


def view_of(result: MapLike, label: str | None, predicted: str | None, options: ReadOptions) -> MapView:
    """The latest prediction or the column `predicted`, with only the columns that were added together with it."""
    source = open_map(result, options)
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
    if label is not None:
        # The same alphabetical order as in a job's own page, and so the same colours.
        both = read_labels([source], label).against(classes)
        classes = both.classes.sort()
        codes, given = labels.against(classes).codes[0], both.against(classes).codes[0]
    if given is not None and (origin := companion(source, predicted, "pred_from")):
        # A code that was handed back unchanged would only agree with itself.
        origins = read_labels([source], origin)
        handed_back = np.flatnonzero([name == "given" for name in class_names(origins.classes)])
        given = np.where(np.isin(origins.codes[0], handed_back), -1, given)
    suspicion, reason = companion(source, predicted, "suspicion"), companion(source, predicted, "reason")
    return MapView(
        source,
        classes,
        _probabilities(source, predicted, classes, codes),
        codes,
        given,
        suspicion=np.concatenate([_numbers(batch[0]) for batch in source.batches([suspicion])]) if suspicion else None,
        reasons=pa.chunked_array(map(as_text, source.column(reason).chunks)) if suspicion and reason else None,
        keep=Map(source).area,
    )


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


def _numbers(column: pa.Array) -> Floats:
    try:
        return to_numpy(column.cast(pa.float32(), safe=False), null=np.nan)
    except pa.ArrowException as error:
        raise InputError(f"A column of confidence or suspicion holds something other than numbers: {error}") from error
