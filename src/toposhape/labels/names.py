"""The names of classes, by which labels of different types and spellings meet."""

import unicodedata
from collections.abc import Callable, Sequence

import pyarrow as pa

from toposhape.columns import is_text, text_array


def label_text(label: object) -> str:
    """A label as text, by which labels of different types can meet. No label is the empty string.

    >>> [label_text(label) for label in (10021.0, "0101", None, float("nan"))]
    ['10021', '0101', '', '']
    """
    if label is None or label != label:
        return ""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def class_names(classes: pa.Array) -> list[str]:
    """Each class as text."""
    return list(map(label_text, classes.to_pylist()))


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
