"""What a CAD program shows of a DXF file's model: its blocks expanded, and what is hidden left out."""

import codecs
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from ezdxf.document import Drawing
from ezdxf.filemanagement import read, readfile
from ezdxf.lldxf.const import DXFError

from toposhape.drawings.blocks import Block, Reference, Row
from toposhape.drawings.shapes import NOTHING, shape_of, text_of, unescaped
from toposhape.drawings.units import INSUNITS
from toposhape.errors import InputError
from toposhape.feedback import inform, notice
from toposhape.limits import MAX_BLOCK_DEPTH, MAX_DRAWING_ENTITIES, MAX_DRAWING_VERTICES
from toposhape.text import listed
from toposhape.units import UNITS

_SLOW_BYTES = 20_000_000
_SAGITTA = 0.005  # metres, so that a line which ends on a wide arc still meets its chords
_ANNOTATIONS = {
    *("DIMENSION", "ARC_DIMENSION", "LARGE_RADIAL_DIMENSION", "LEADER", "MULTILEADER", "MLEADER", "TOLERANCE"),
    *("ACAD_TABLE", "WIPEOUT", "IMAGE", "PDFUNDERLAY", "DWFUNDERLAY", "DGNUNDERLAY", "OLE2FRAME", "XLINE", "RAY"),
}
_TEXTS = {"TEXT", "MTEXT", "ATTRIB", "ATTDEF"}
# What ezdxf raises for a file that breaks the format, besides errors of its own.
_DAMAGE = (DXFError, ArithmeticError, LookupError, ValueError, TypeError, StopIteration, struct.error)


def read_dxf(
    path: Path, encoding: str | None, metres_per_unit: float | None, named_layers: Collection[str]
) -> tuple[pa.Table, str | None, dict[str, int]]:
    """The entities, the header's unit, and how many were left out on each hidden layer that is not named."""
    if (size := path.stat().st_size) > _SLOW_BYTES:
        inform(f"Reading {size / 1e6:,.0f} MB of DXF. Each 100 MB takes about half a minute.")
    try:
        document = _document(path, encoding)
        unit = INSUNITS.get(document.units)
        model = _Model(path.name, document, named_layers, _SAGITTA / (metres_per_unit or UNITS[unit or "m"]))
        rows = model.shown()
    except InputError:
        raise
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        reason = str(error).strip().rstrip(".") or "it ends too soon"
        raise InputError(f"{path.name} is cut short or damaged ({reason}). Copy or export it again.") from error
    model.tell_omissions(all_layers=not named_layers)

    columns = {name: [row[i] for row in rows] for i, name in enumerate(Row._fields)}
    shapes = np.array(columns["geometry"], object)
    xyz, row = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    is_flat = np.bincount(row, xyz[:, 2] != 0, len(rows)) == 0
    wkb = np.empty_like(shapes)
    for chosen, dimensions in (is_flat, 2), (~is_flat, 3):
        wkb[chosen] = shapely.to_wkb(shapes[chosen], output_dimension=dimensions, flavor="iso")
    types = dict.fromkeys(columns, pa.string()) | {"BlockReference": pa.int64(), "geometry": pa.large_binary()}
    return pa.table(columns | {"geometry": wkb}, pa.schema(types)), unit, dict(model.hidden)


def _document(path: Path, encoding: str | None) -> Drawing:
    with path.open("rb") as file:
        is_marked = file.read(3) == codecs.BOM_UTF8  # by a text editor, which `readfile` takes for no DXF
    if not is_marked:
        return readfile(path, encoding, errors="replace")
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return read(text)


class _Model:
    """A drawing's model space."""

    def __init__(self, name: str, document: Drawing, named_layers: Collection[str], sagitta: float) -> None:
        self._name, self._document, self._sagitta = name, document, sagitta
        layers = {unescaped(layer.dxf.name): layer for layer in document.layers}
        named = {name.casefold() for name in named_layers}
        unnamed = {name: layer for name, layer in layers.items() if name.casefold() not in named}
        self._frozen = {name for name, layer in unnamed.items() if layer.is_frozen()}
        self._off = {name for name, layer in unnamed.items() if layer.is_off()} | self._frozen
        spellings = {name.casefold(): name for name in layers}
        self._layer = cache(lambda name: spellings.setdefault(unescaped(name).casefold(), unescaped(name)))
        self._blocks: dict[str, Block] = {}
        self.hidden: Counter[str] = Counter()
        self._annotations: Counter[str] = Counter()
        self._unread: Counter[str] = Counter()

    def shown(self) -> list[Row]:
        model = self._block(self._document.modelspace(), ())
        if model.entities > MAX_DRAWING_ENTITIES or model.vertices > MAX_DRAWING_VERTICES:
            raise InputError(
                f"{self._name} has over {MAX_DRAWING_ENTITIES:,} entities or {MAX_DRAWING_VERTICES:,} vertices, once "
                "its blocks are expanded. Freeze the layers of its symbols, or split the drawing."
            )
        rows = model.expanded(count(1))
        self.hidden.update(row.Layer for row in rows if row.Layer in self._off)
        return [row for row in rows if row.Layer not in self._off]

    def tell_omissions(self, *, all_layers: bool) -> None:
        def counted(kinds: Counter[str]) -> str:
            return ", ".join(f"{kind} ({number:,})" for kind, number in kinds.most_common(8))

        if self.hidden and all_layers:
            notice(
                f"Left out of {self._name}, being on frozen or switched-off layers: {listed(sorted(self.hidden), 8)}. "
                "To read one, name it with `layer=`."
            )
        if self._annotations:
            notice(f"Left out of {self._name}, being annotation and not map: {counted(self._annotations)}.")
        if self._unread:
            notice(
                f"Parts of {self._name} cannot be read, and are left out: {counted(self._unread)}. If they belong to "
                "the map, explode or bind them in the CAD program."
            )

    def _block(self, entities: Iterable[Any], within: tuple[str, ...]) -> Block:
        return Block.of(list(self._items(entities, within)))

    def _items(self, entities: Iterable[Any], within: tuple[str, ...]) -> Iterator[Row | Reference]:
        """What is drawn by some entities, which are `within` these nested blocks."""
        for entity in entities:
            kind, dxf = entity.dxftype(), entity.dxf
            if kind in _ANNOTATIONS:
                self._annotations[kind] += 1
                continue
            if not dxf.is_supported("invisible"):  # of a kind that ezdxf does not know
                self._unread[kind] += 1
                continue
            if dxf.invisible or getattr(entity, "is_invisible", False) or (kind == "ATTDEF" and not entity.is_const):
                continue
            layer = self._layer(dxf.layer)
            if kind == "INSERT":
                # Freezing a layer hides the whole of a block on it. Switching it off hides only what takes that layer.
                if layer in self._frozen and (layer != "0" or not within):
                    self.hidden[layer] += 1
                else:
                    yield Reference(entity, layer, self._contents(entity, within), self._block(entity.attribs, within))
                continue
            text = text_of(entity) if kind in _TEXTS else None
            tag = unescaped(dxf.tag) if kind in ("ATTRIB", "ATTDEF") else None
            if (shape := shape_of(entity, self._sagitta)) is None:
                self._unread[kind] += 1
            elif shape is not NOTHING:
                yield Row(layer, kind, text, tag, dxf.get("linetype"), None, None, dxf.handle, shape)

    def _contents(self, insert: Any, within: tuple[str, ...]) -> Block:
        block = insert.block()
        if block is None or (block.block.is_xref and not len(block)):
            self._unread[f"the external or missing block {unescaped(insert.dxf.name)!r}"] += 1
            return Block.of([])
        if block.name in within:
            raise InputError(f"The block {block.name!r} of {self._name} contains itself. Repair it in the CAD program.")
        if len(within) >= MAX_BLOCK_DEPTH:
            raise InputError(f"{self._name} has blocks nested over {MAX_BLOCK_DEPTH} deep. Explode the outer ones.")
        if block.name not in self._blocks:
            self._blocks[block.name] = self._block(block, (*within, block.name))
        return self._blocks[block.name]
