"""The names of the columns that a job adds to a map, which may hold those of earlier jobs too."""

import itertools
import re
from collections.abc import Sequence

import pyarrow as pa

from toposhape.arrays import Bools
from toposhape.columns import shortened, to_numpy, unused_name
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.layer import Layer
from toposhape.text import listed


def added_names(added: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """The name that each of a run's columns gets. They share a suffix, by which `companion` finds them again.

    >>> added_names(["pred_class", "pred_from"], ["pred_class", "pred_conf"])
    {'pred_class': 'pred_class_1', 'pred_from': 'pred_from_1'}
    >>> added_names(["pred_class", "pred_note"], ["area", "pred_note"])
    {'pred_class': 'pred_class', 'pred_note': 'pred_note_1'}
    """
    folded, suffix = {name.casefold() for name in taken}, ""
    # Measures alone, such as an area beside the map's own, describe no other column and so are numbered one by one.
    # Nor does pred_note, which every job adds: after `describe`, the first classes are still plain pred_class.
    clashes = [name for name in added if name.casefold() in folded and name != "pred_note"]
    if clashes and ("pred_class" in added or any(name.startswith("pred_") for name in clashes)):
        suffixes = itertools.chain([""], map("_{}".format, itertools.count(1)))
        suffix = next(end for end in suffixes if all(folded.isdisjoint(_spellings(n.casefold(), end)) for n in added))
    names: dict[str, str] = {}
    for name in added:
        names[name] = unused_name(name + suffix, [*taken, *names.values()])
    if changed := [f"{name!r} as {given!r}" for name, given in names.items() if given != name]:
        notice(f"The map's own columns keep their names. Adding {listed(changed, 5, quoted=False)}.")
    return names


def latest(layer: Layer, name: str) -> str | None:
    """The column that was added last as `name`, such as ``sampled``."""
    return next((column for column in reversed(layer.attributes) if column in _spellings(name, _suffix(column))), None)


def latest_prediction(layer: Layer) -> str | None:
    return latest(layer, "pred_class")


def companion(layer: Layer, predicted: str, name: str) -> str | None:
    """The column that was added as `name` together with `predicted`, if that is a ``pred_class``."""
    suffix = _suffix(predicted)
    candidates = _spellings(name, suffix) if predicted in _spellings("pred_class", suffix) else []
    return next((column for column in candidates if column in layer.attributes), None)


def read_flags(layer: Layer, column: str) -> Bools:
    """A column of booleans, which some formats store as numbers or text. Null is false."""
    try:
        return to_numpy(layer.column(column).cast(pa.bool_()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {column!r} of {layer.name} must hold true or false. Rename it.") from error


def _suffix(column: str) -> str:
    return "".join(re.findall(r"_[0-9]+$", column))


def _spellings(name: str, suffix: str) -> list[str]:
    """In full, and as a shapefile cuts it."""
    return [name + suffix, shortened(name + suffix, 10)] if suffix else [name]
