"""Finding the columns that a job added to a map, which may hold those of earlier jobs too."""

import re
from collections.abc import Iterable
from itertools import takewhile

import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.files.columns import to_numpy
from toposhape.files.source import Source


def latest_prediction(source: Source) -> str | None:
    """The ``pred_class`` that was added last."""
    recorded = _recorded(source).get("pred_class")
    return recorded if recorded in source.attributes else _first("pred_class", reversed(source.attributes))


def latest(source: Source, name: str) -> str | None:
    """The column that was added last as `name`, such as ``sampled``."""
    return _first(name, reversed(source.attributes))


def read_flags(source: Source, column: str) -> Bools:
    """A column of booleans, which some formats store as numbers or text. Null is false."""
    try:
        return to_numpy(source.column(column).cast(pa.bool_()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {column!r} of {source.name} must hold true or false. Rename it.") from error


def companion(source: Source, predicted: str, name: str) -> str | None:
    """The column that was added as `name` together with `predicted`, if that is a ``pred_class``."""
    columns, recorded = source.attributes, _recorded(source)
    if recorded.get("pred_class") == predicted:
        return recorded[name] if recorded.get(name) in columns else None
    if predicted not in columns or not _stands_for("pred_class", predicted):
        return None
    # Each job's columns start with its pred_class. Their numbers need not agree, as each is numbered only if taken.
    following = columns[columns.index(predicted) + 1 :]
    found = _first(name, takewhile(lambda column: not _stands_for("pred_class", column), following))
    if found is None and name == "pred_conf":  # every job adds one, so the columns have been put in another order
        namesake = predicted.replace("pred_class", name).replace("pred_cla", "pred_con")
        return namesake if namesake in columns else None
    return found


def _recorded(source: Source) -> dict[str, str]:
    """The names that the last job's columns got, which only a GeoDataFrame remembers."""
    return {} if source.frame is None else dict(source.frame.attrs.get("toposhape", {}).get("columns", {}))


def _first(name: str, columns: Iterable[str]) -> str | None:
    return next((column for column in columns if _stands_for(name, column)), None)


def _stands_for(name: str, column: str) -> bool:
    """A name is numbered if it was taken, and then shortened in a shapefile."""
    return bool(re.fullmatch(rf"{re.escape(name)}(_\d+)?|{re.escape(name[:8])}_\d", column))
