"""Polygon coordinates straight from Arrow's WKB buffers, without making an object for each row."""

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.compiled import inlined, kernel
from toposhape.errors import InputError
from toposhape.files.wkb import spans
from toposhape.geometry.rings import Note, Rings
from toposhape.limits import MAX_VERTICES

_POINT, _LINE, _POLYGON, _COLLECTION = 1, 2, 3, 7
_HAS_Z, _HAS_M, _HAS_SRID = 0x80000000, 0x40000000, 0x20000000  # the flags of extended WKB
_LARGEST_COORDINATE = 1e15  # refuses NaN and infinity too


def parse(wkb: pa.Array) -> Rings:
    """The rings of each row as they were stored: closed, in any winding, and in the file's own coordinates."""
    rings, too_many = _parse(*spans(wkb))
    if too_many:
        raise InputError(f"A polygon has more than {MAX_VERTICES:,} vertices, the limit. Simplify it or leave it out.")
    return rings


@inlined
def _read_number(data: Ints, at: int, size: int, little_endian: bool) -> np.uint64:
    value = np.uint64(0)
    if little_endian:
        for byte in range(size):
            value |= np.uint64(data[np.uint64(at + byte)]) << np.uint64(8 * byte)
    else:
        for byte in range(size):
            value = value << np.uint64(8) | np.uint64(data[np.uint64(at + byte)])
    return value


@inlined
def _copy_points(data: Ints, at: int, count: int, stride: int, little_endian: bool, xy: Floats, first: int) -> bool:
    """Copy x and y of each point, and say whether all are usable numbers."""
    usable = True
    for point in range(count):
        for axis in range(2):
            value = np.uint64(_read_number(data, at + point * stride + 8 * axis, 8, little_endian)).view(np.float64)
            xy[first + point, axis] = value
            usable &= bool(abs(value) < _LARGEST_COORDINATE)
    return usable


@kernel
def _parse(data: Ints, starts: Ints, stops: Ints) -> tuple[Rings, bool]:
    """The rings, and whether a row has too many vertices. Those are not copied, so they never take any memory."""
    rows, most_points, too_many = len(stops), (stops - starts).sum() // 16, False
    xy, is_hole = np.empty((most_points, 2)), np.empty(most_points, np.bool_)
    ring_starts, row_starts = np.empty(most_points + 1, np.int64), np.zeros(rows + 1, np.int64)
    notes = np.empty(rows, np.uint8)
    ring_starts[0] = ring_count = 0
    for row in range(rows):
        at, stop, note = starts[row], stops[row], Note.MISSING
        # Members of collections follow one another, so a count of those still to come replaces recursion.
        pending, sound = int(at < stop), True
        while pending and sound and at + 9 <= stop:
            little_endian = data[at] == 1
            code = int(np.int64(_read_number(data, at + 1, 4, little_endian)))
            kind, extra_axes = (code & 0xFFFF) % 1000, ((code & 0xFFFF) // 1000 + 1) // 2
            stride = 8 * (2 + extra_axes + (code & _HAS_Z > 0) + (code & _HAS_M > 0))
            at += 9 if code & _HAS_SRID else 5
            sound = _POINT <= kind <= _COLLECTION and at + 4 <= stop
            if not sound:
                break
            count = int(np.int64(_read_number(data, at, 4, little_endian)))
            pending -= 1
            if kind <= _LINE:
                at += stride if kind == _POINT else 4 + count * stride
                note = Note.NOT_A_POLYGON
                continue
            at += 4
            if kind != _POLYGON:
                pending += count
                continue
            for ring in range(count):
                points = int(np.int64(_read_number(data, at, 4, little_endian))) if at + 4 <= stop else 0
                first, end = ring_starts[ring_count], at + 4 + points * stride
                too_many |= end <= stop and first + points - ring_starts[row_starts[row]] > MAX_VERTICES
                sound = end <= stop and not too_many
                sound = sound and _copy_points(data, at + 4, points, stride, little_endian, xy, first)
                if not sound:
                    break
                at = end
                if points:
                    is_hole[ring_count] = ring > 0 and ring_count > row_starts[row]
                    ring_count += 1
                    ring_starts[ring_count] = first + points
        if pending or not sound or at > stop:
            ring_count, note = row_starts[row], Note.UNREADABLE
        notes[row] = Note.NONE.value if ring_count > row_starts[row] else note.value
        row_starts[row + 1] = ring_count
    xy, ring_starts = xy[: ring_starts[ring_count]], ring_starts[: ring_count + 1]
    return Rings(xy, ring_starts, row_starts, is_hole[:ring_count], np.ones(rows), notes), too_many
