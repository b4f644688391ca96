"""Reading `class_map=`."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from toposhape.address import is_address, local_path
from toposhape.errors import InputError
from toposhape.labels.names import label_text

ClassMap: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any]

_FORMS = "Give `class_map=` pairs such as house=building,shed=building, a JSON object, or a CSV file of two columns."


def read_class_map(given: ClassMap | None) -> dict[str, str]:
    """Each old label's new name, both as text. An empty new name takes the label away.

    >>> read_class_map('house=building, 10021=building,"ditch, dry=water",unknown=')
    {'house': 'building', '10021': 'building', 'ditch, dry': 'water', 'unknown': ''}
    """
    pairs: Iterable[Any]
    if (path := class_map_file(given)) is not None:
        pairs = _pairs_in_file(path)
    elif isinstance(given, str):
        pairs = [
            [side.strip() for side in pair.rsplit("=", 1)]
            for pair in next(csv.reader([given.replace("\n", ",")]))
            if pair
        ]
    else:
        pairs = given.items() if isinstance(given, Mapping) else ()
    renamed: dict[str, str] = {}
    for pair in pairs:
        if len(pair) != 2 or any(isinstance(side, list | tuple | dict | set) for side in pair):
            raise InputError(f"{list(pair)} in the class map is not one old label and one new one. {_FORMS}")
        old, new = map(label_text, pair)
        if renamed.setdefault(old, new) != new:
            raise InputError(f"The class map renames {old!r} to both {renamed[old]!r} and {new!r}. Remove one of them.")
    return renamed


def class_map_file(given: ClassMap | None) -> Path | None:
    """The file that holds the class map, if it is given as one."""
    if given is None or isinstance(given, Mapping):
        return None
    is_pairs = isinstance(given, str) and "=" in given and not os.path.isfile(given)  # noqa: PTH113 - text may be too long for Path
    return None if is_pairs and not is_address(given) else local_path(given)


def _pairs_in_file(path: Path) -> list[Any]:
    """A CSV header needs no special care: it renames a label that does not occur."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            pairs = json.loads(text, object_pairs_hook=list)
            return [
                pair if isinstance(pair, tuple | list) else [pair]
                for pair in (pairs if isinstance(pairs, list) else [pairs])
            ]
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        return [
            [cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter) if any(row)
        ]
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(
            f"The class map {path} cannot be read: {getattr(error, 'strerror', error)}. {_FORMS}"
        ) from error
