"""A result that has been returned or written, read back for showing."""

import re
import tempfile

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.errors import InputError
from toposhape.files import MapLike, ReadOptions, Source, open_map, read_labels, to_numpy
from toposhape.files.columns import as_text, listed
from toposhape.jobs.inputs import area_mask
from toposhape.jobs.view import MapView
from toposhape.reports.findings import class_names


def view_of(result: MapLike, label: str | None, predicted: str | None, options: ReadOptions) -> MapView:
    """With `predicted`, that column is shown alone: the confidences in the map belong to another."""
    source = open_map(result, options)
    own = predicted in (None, _added(source, "pred_class"))
    predicted = predicted or _added(source, "pred_class")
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
    if not own:
        unknown = np.broadcast_to(np.float32("nan"), (len(codes), len(classes)))
        return MapView(source, classes, unknown, codes, given, keep=area_mask(source))

    if given is not None and (origin := _added(source, "pred_from")):
        # A code that was handed back unchanged would only agree with itself.
        origins = read_labels([source], origin)
        handed_back = np.flatnonzero([name == "given" for name in class_names(origins.classes)])
        given = np.where(np.isin(origins.codes[0], handed_back), -1, given)
    suspicion, reason = _added(source, "suspicion"), _added(source, "reason")
    return MapView(
        source,
        classes,
        _probabilities(source, classes, codes),
        codes,
        given,
        suspicion=np.concatenate([_numbers(batch[0]) for batch in source.batches([suspicion])]) if suspicion else None,
        reasons=pa.chunked_array(map(as_text, source.column(reason).chunks)) if suspicion and reason else None,
        keep=area_mask(source),
    )


def _added(source: Source, name: str) -> str | None:
    """The column that the last run added under this name. It was given a number if the name was taken."""
    if source.frame is not None and (names := source.frame.attrs.get("toposhape", {}).get("columns")):
        return names[name] if names.get(name) in source.attributes else None
    numbered = re.compile(rf"{re.escape(name)}(_\d+)?|{re.escape(name[:8])}_\d")  # the latter in a shapefile
    return next(filter(numbered.fullmatch, reversed(source.attributes)), None)


def _probabilities(source: Source, classes: pa.Array, codes: Ints) -> Floats:
    """As much as the columns tell: all classes after ``--probabilities``, or else just the predicted one."""
    columns = {code: name for code, text in enumerate(class_names(classes)) if (name := _added(source, f"p_{text}"))}
    confidence = _added(source, "pred_conf")
    with tempfile.TemporaryFile() as file:  # on disk, since a national map's would not fit in memory
        table = np.memmap(file, np.float32, "w+", shape=(len(codes), len(classes)))
    first = 0
    for batch in source.batches([*columns.values(), *([confidence] if confidence else [])]):
        part, predicted = table[first : first + len(batch)], codes[first : first + len(batch)]
        part[:] = np.nan
        for code, name in columns.items():
            part[:, code] = _numbers(batch[name])
        if confidence:
            part[np.arange(len(part)), predicted] = _numbers(batch[confidence])
        first += len(batch)
    return table


def _numbers(column: pa.Array) -> Floats:
    try:
        return to_numpy(column.cast(pa.float32(), safe=False), null=np.nan)
    except pa.ArrowException as error:
        raise InputError(f"A column of confidence or suspicion holds something other than numbers: {error}") from error
