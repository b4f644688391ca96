"""Columns, compressed to travel inside JSON. ``web/unpack.js`` restores them."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from toposhape.arrays import Array

Packed: TypeAlias = dict[str, str]


def pack_numbers(values: Array, kind: Literal["uint8", "int16", "int32", "float32"]) -> Packed:
    """All the first bytes, then all the second and so on: the high bytes of small numbers then compress to little."""
    stored = np.ascontiguousarray(values, np.dtype(kind).newbyteorder("<"))
    return _packed(kind, stored.view(np.uint8).reshape(-1, stored.itemsize).T.tobytes())


def pack_text(values: Sequence[str | None]) -> Packed:
    return _packed("text", json.dumps(values).encode())


def _packed(kind: str, data: bytes) -> Packed:
    return {"packed": kind, "data": base64.b64encode(zlib.compress(data, level=3)).decode()}
