"""A column of labels as numbered classes."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.class_map import class_names
from toposhape.files.columns import is_bytes, is_text, listed, plain_type, text_array, to_numpy
from toposhape.files.source import Source
from toposhape.limits import MAX_CLASSES

NO_LABEL = -1


@dataclass(frozen=True)
class Labels:
    """The classes of one or more maps, and each row's number among them."""

    classes: pa.Array
    """In the column's own type, wherever that can hold them."""
    codes: list[NDArray[np.int32]]
    """One array for each map; -1 where a row has no label."""
    exact: bool = False
    """Whether labels that differ only in case or spacing are different classes."""

    def against(self, classes: pa.Array) -> Labels:
        """The labels renumbered so that a model's classes come first, and any others after them.

        >>> labels = Labels(pa.array(["Road", "water"]), [np.array([0, 1, -1], np.int32)])
        >>> met = labels.against(pa.array(["building", "road"]))
        >>> met.classes.to_pylist(), met.codes[0].tolist()
        (['building', 'road', 'water'], [1, 2, -1])
        """
        names = class_names(classes)
        key = spelling_key(self.exact)
        known = {key(name): code for code, name in enumerate(names)} | {name: code for code, name in enumerate(names)}
        numbers = []
        for name in class_names(self.classes):
            numbers.append(known.get(name, known.get(key(name), len(names))))
            if numbers[-1] == len(names):
                names.append(name)
        every = classes if len(names) == len(classes) else typed_labels(names, classes.type)
        return Labels(every, _renumbered(self.codes, numbers), self.exact)


def read_labels(sources: Sequence[Source], column: str | None) -> Labels:
    """The labels in a column of some maps, renamed by their class map, with stray spellings merged."""
    spellings = _Spellings(sources[0].options.exact_labels)
    columns = [_label_field(source, column) for source in sources]
    provisional = [spellings.read(source, field.name) for source, field in zip(sources, columns, strict=True)]
    if sources[0].class_map and not spellings.renamed_any:
        notice(
            f"The class map changes nothing: column {columns[0].name!r} has none of {listed(sources[0].class_map, 5)}."
        )

    class_of = spellings.merged()
    names = sorted(set(class_of))
    classes = typed_labels(names, plain_type(columns[0].type))
    values = classes.to_pylist()
    order = sorted(range(len(names)), key=values.__getitem__)
    names = [names[position] for position in order]
    number = {name: code for code, name in enumerate(names)}
    return Labels(
        typed_labels(names, classes.type),
        _renumbered(provisional, [number[name] for name in class_of]),
        spellings.exact,
    )


def _label_field(source: Source, column: str | None) -> pa.Field:
    name = source.label_column(column)
    if name is None:
        raise InputError(f"Name the column of labels with `label=`. {source.name} has: {listed(source.attributes)}.")
    field = source.schema.field(name)
    if pa.types.is_nested(plain_type(field.type)) or is_bytes(plain_type(field.type)):
        raise InputError(f"Column {name!r} holds {field.type}, not labels. Give `label=` a column of text or numbers.")
    return field


class _Spellings:
    """Numbers each spelling of a label as it first appears, and counts it."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.renamed_any = False
        self._key = spelling_key(exact)
        self._numbers: dict[str, int] = {}
        self._counts: Counter[str] = Counter()

    def read(self, source: Source, column: str) -> NDArray[np.int32]:
        """The number of each row's spelling."""
        renamed = {self._key(old): new for old, new in source.class_map.items()} | source.class_map
        parts = [np.empty(0, np.int32)]
        for batch in source.batches([column]):
            if batch[0].null_count == len(batch):
                parts.append(np.full(len(batch), NO_LABEL, np.int32))
                continue
            encoded = batch[0].cast(plain_type(batch[0].type)).dictionary_encode()
            indices = to_numpy(encoded.indices, null=NO_LABEL)
            counts = np.bincount(indices[indices >= 0]).tolist()
            labels = class_names(encoded.dictionary)
            numbers = [self._number(label, count, renamed) for label, count in zip(labels, counts, strict=True)]
            parts += _renumbered([indices], numbers)
            if len(self._numbers) > MAX_CLASSES and len(set(map(self._key, self._numbers))) > MAX_CLASSES:
                raise InputError(
                    f"Column {column!r} has more than {MAX_CLASSES:,} different labels, which is the limit. "
                    "Check that it holds classes and not ids, or merge some with `class_map=`."
                )
        return np.concatenate(parts)

    def _number(self, label: str, count: int, renamed: dict[str, str]) -> int:
        new = renamed.get(label, renamed.get(self._key(label), label))
        self.renamed_any |= new != label
        if not new.strip():
            return NO_LABEL
        self._counts[new] += count
        return self._numbers.setdefault(new, len(self._numbers))

    def merged(self) -> list[str]:
        """For each numbered spelling, the commonest of those that mean the same."""
        groups = defaultdict(list)
        for spelling in sorted(self._numbers, key=lambda text: (-self._counts[text], len(text), text)):
            groups[self._key(spelling)].append(spelling)
        if merges := [f"{listed(group[1:])} as {group[0]!r}" for group in groups.values() if len(group) > 1]:
            more = f"; and {len(merges) - 5} more" if len(merges) > 5 else ""
            notice(f"Reading {'; '.join(merges[:5])}{more}. Use `exact_labels=True` to keep such spellings apart.")
        return [groups[self._key(spelling)][0] for spelling in self._numbers]


def spelling_key(exact: bool) -> Callable[[str], str]:
    """What two spellings of one class have in common."""
    return str if exact else lambda label: " ".join(unicodedata.normalize("NFC", label).casefold().split())


def typed_labels(names: Sequence[str], kind: pa.DataType) -> pa.Array:
    """The labels in a type, if that keeps the spelling of every one; otherwise as text."""
    texts = text_array(names)
    try:
        values = texts.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return texts
    return values if is_text(kind) or class_names(values) == list(names) else texts


def _renumbered(codes: Sequence[NDArray[np.int32]], numbers: Sequence[int]) -> list[NDArray[np.int32]]:
    table = np.array([*numbers, NO_LABEL], np.int32)  # so that -1 finds -1
    return [table[part] for part in codes]
