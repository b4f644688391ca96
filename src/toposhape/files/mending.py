"""Checking WKB before GDAL sees it. A damaged collection can crash GDAL, and it drops a curve that has a gap."""

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.compiled import inlined, kernel
from toposhape.files.wkb import COLLECTION, LINE, MULTIPOLYGON, POINT, POLYGON, spans

_ARC, _COMPOUND, _SURFACE, _TRIANGLE = 8, 9, 15, 17  # further ISO type codes
_MEMBERS = {4: [1], 5: [2], 6: [3], 7: [*range(1, 13), 15, 16, 17], 9: [2, 8], 10: [2, 8, 9], 11: [2, 8, 9]}
_MEMBERS |= {12: [3, 10], 15: [3], 16: [17]}
_MAY_HOLD = np.array([[member in _MEMBERS.get(kind, []) for member in range(18)] for kind in range(18)])
_DEEPEST = 16


def mended(wkb: pa.Array, *, flatten: bool = False) -> tuple[dict[int, bytes | None], Bools]:
    """The rows that have to change, with None for a damaged one, and which of the others have arcs.

    Gaps in curves are closed. With `flatten`, polyhedral surfaces and TINs become multipolygons.
    """
    content, starts, stops = spans(wkb)
    data = content[starts[0] : stops.max()].copy()
    starts, stops = starts - starts[0], stops - starts[0]
    damaged, changed, curved = _mend(data, starts, stops, flatten)
    rows = np.flatnonzero(damaged | changed).tolist()
    return {row: None if damaged[row] else data[starts[row] : stops[row]].tobytes() for row in rows}, curved & ~damaged


@inlined
def _word(data: Ints, at: int, order: int) -> int:
    value = 0
    for byte in range(4):
        value = value << 8 | int(data[at + (3 - byte if order else byte)])
    return value


@kernel
def _mend(data: Ints, starts: Ints, stops: Ints, flatten: bool) -> tuple[Bools, Bools, Bools]:
    damaged = np.zeros(len(starts), np.bool_)
    changed, curved = damaged.copy(), damaged.copy()
    parents, left = np.full(_DEEPEST + 1, COLLECTION), np.zeros(_DEEPEST + 1, np.int64)  # a stack of open collections
    for row in range(len(starts)):
        at, stop, depth, joint, left[0] = starts[row], stops[row], 0, 0, starts[row] < stops[row]
        while depth >= 0 and at <= stop:
            if not left[depth]:
                depth -= 1
                continue
            if at + 9 > stop or data[at] > 1 or depth == _DEEPEST:
                break
            order, code = data[at], _word(data, at + 1, data[at])
            dimensions, kind = divmod(code & 0x1FFFFFFF, 1000)
            stride = 8 * (2 + (dimensions + 1) // 2 + (code >> 31) + (code >> 30 & 1))
            body = at + (9 if code >> 29 & 1 else 5)  # extended WKB may have an SRID
            if dimensions > 3 or kind > _TRIANGLE or not _MAY_HOLD[parents[depth], kind] or body + 4 > stop:
                break
            if flatten and kind >= _SURFACE:
                flat, changed[row] = code - kind + (POLYGON if kind == _TRIANGLE else MULTIPOLYGON), True
                data[at + (1 if order else 4)], data[at + (2 if order else 3)] = flat & 255, flat >> 8 & 255
            count, at = (1, body) if kind == POINT else (_word(data, body, order), body + 4)
            if kind == _ARC and count and (count < 3 or count % 2 == 0):
                break
            left[depth] -= 1
            curved[row] |= _ARC <= kind < _SURFACE
            if kind in (POINT, LINE, _ARC):
                if joint and parents[depth] == _COMPOUND and count and at + stride <= stop:
                    for byte in range(16):
                        changed[row] |= data[at + byte] != data[joint + byte]
                        data[at + byte] = data[joint + byte]
                at += count * stride
                joint = at - stride if count else 0
            elif kind in (POLYGON, _TRIANGLE):
                while count and at + 4 <= stop:
                    at, count = at + 4 + _word(data, at, order) * stride, count - 1
                if count:
                    break
            else:
                depth, joint = depth + 1, 0
                parents[depth], left[depth] = kind, count
        damaged[row] = depth >= 0
    return damaged, changed, curved
