"""A column of labels as numbered classes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from toposhape.columns import plain_type, to_numpy
from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.labels.names import class_names, spelling_key, typed_labels
from toposhape.limits import MAX_CLASSES
from toposhape.text import listed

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


class LabelEncoder:
    """Numbers the labels of one map after another. Each spelling has a number of its own until all are counted."""

    def __init__(self, exact: bool) -> None:
        self.renamed_any = False
        self._exact, self._key = exact, spelling_key(exact)
        self._numbers: dict[str, int] = {}
        self._counts: Counter[str] = Counter()
        self._maps: list[NDArray[np.int32]] = []

    def add(self, column: str, batches: Iterable[pa.Array], class_map: dict[str, str]) -> None:
        """Take in one map's column of labels."""
        renamed = {self._key(old): new for old, new in class_map.items()} | class_map
        parts = [np.empty(0, np.int32)]
        for values in batches:
            if values.null_count == len(values):
                parts.append(np.full(len(values), NO_LABEL, np.int32))
                continue
            encoded = values.cast(plain_type(values.type)).dictionary_encode()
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
        self._maps.append(np.concatenate(parts))

    def labels(self, kind: pa.DataType) -> Labels:
        """The labels of all the maps, with stray spellings merged. The classes are sorted as values of `kind`."""
        class_of = self._merged()
        names = sorted(set(class_of))
        classes = typed_labels(names, kind)
        names = [name for _, name in sorted(zip(classes.to_pylist(), names, strict=True))]
        number = {name: code for code, name in enumerate(names)}
        codes = _renumbered(self._maps, [number[name] for name in class_of])
        return Labels(typed_labels(names, classes.type), codes, self._exact)

    def _number(self, label: str, count: int, renamed: dict[str, str]) -> int:
        new = renamed.get(label, renamed.get(self._key(label), label))
        self.renamed_any |= new != label
        if not new.strip():
            return NO_LABEL
        self._counts[new] += count
        return self._numbers.setdefault(new, len(self._numbers))

    def _merged(self) -> list[str]:
        """For each numbered spelling, the commonest of those that mean the same."""
        groups = defaultdict(list)
        for spelling in sorted(self._numbers, key=lambda text: (-self._counts[text], len(text), text)):
            groups[self._key(spelling)].append(spelling)
        if merges := [f"{listed(group[1:])} as {group[0]!r}" for group in groups.values() if len(group) > 1]:
            more = f"; and {len(merges) - 5} more" if len(merges) > 5 else ""
            notice(f"Reading {'; '.join(merges[:5])}{more}. Use `exact_labels=True` to keep such spellings apart.")
        return [groups[self._key(spelling)][0] for spelling in self._numbers]


def _renumbered(codes: Sequence[NDArray[np.int32]], numbers: Sequence[int]) -> list[NDArray[np.int32]]:
    table = np.array([*numbers, NO_LABEL], np.int32)  # so that -1 finds -1
    return [table[part] for part in codes]
