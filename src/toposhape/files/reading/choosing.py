"""Which of the layers in some files make up the map."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.columns import listed, not_found
from toposhape.files.layer import Layer, Spool
from toposhape.files.options import ReadOptions, Wanted
from toposhape.files.reading.datasets import open_dataset
from toposhape.files.reading.finding import MapFile
from toposhape.files.wkb import AREAS, LINES, POINTS, type_codes

_CODES = {"polygons": AREAS, "lines": LINES, "points": POINTS}
_DECLARED = {"polygons": "Polygon", "lines": "LineString", "points": "Point"}


@dataclass(frozen=True)
class _Found:
    file: MapFile
    layer: Layer
    declared: str
    """The geometry type that the file states, as pyogrio spells it."""

    def holds(self, wanted: Wanted) -> bool:
        if _is_declared(self.declared):
            return _DECLARED[wanted] in self.declared
        geometry = self.layer.values(self.layer.geometry_column)
        return any(np.isin(type_codes(wkb) % 1000, _CODES[wanted]).any() for wkb in geometry)


def choose_layers(name: str, files: Iterable[MapFile], options: ReadOptions, wanted: Wanted) -> list[Layer]:
    """The layers that `options` names, or else those with the wanted kind of geometry."""
    found, names = _read_candidates(files, options, wanted)
    if not names:
        raise InputError(f"{name} holds no map. Give a GeoPackage, GeoParquet, Shapefile, GeoJSON or other map file.")
    if not any(each.layer.is_drawing for each in found):
        for asked in options.layers_among(names):
            if asked not in names:
                raise not_found(name, "layer", asked, list(dict.fromkeys(names)))
    found = [each for each in found if each.layer.row_count] or found[:1]
    if len(found) > 1 and options.layer is None:
        suitable = [each for each in found if each.holds(wanted)]
        if wanted == "polygons" and not options.label_from_layer:
            _refuse_ambiguity(suitable)
        # Lines can be made into polygons, and polygons have lines for edges.
        found = suitable or [each for each in found if not each.holds("points") or each.holds("lines")] or found
        if len(found) > 1:
            notice(f"Reading {len(found):,} layers as one map: {_names(found, 8)}.")
    return [each.layer for each in found]


def _read_candidates(files: Iterable[MapFile], options: ReadOptions, wanted: Wanted) -> tuple[list[_Found], list[str]]:
    """The layers that may be needed, and the names of all. An unpacked file has to be read before the next is found."""
    found, names, spool = list[_Found](), list[str](), Spool()
    for file in files:
        with open_dataset(file, options, wanted, spool) as dataset:
            declared = dataset.layers
            names += declared
            if options.layer is not None and not dataset.is_drawing:
                chosen = [name for name in declared if name in options.layers_among(list(declared))]
            elif any(_DECLARED[wanted] in kind for kind in declared.values()):
                chosen = [
                    name for name, kind in declared.items() if _DECLARED[wanted] in kind or not _is_declared(kind)
                ]
            else:
                chosen = list(declared)
            found += [_Found(file, dataset.read(name), declared[name]) for name in chosen]
    return found, names


def _names(found: Sequence[_Found], most: int = 40) -> str:
    return listed(dict.fromkeys(each.layer.name for each in found), most)


def _is_declared(kind: str) -> bool:
    return any(word in kind for word in _DECLARED.values())


def _refuse_ambiguity(found: Sequence[_Found]) -> None:
    """Files in one folder are parts of one map if they have the same columns. Anything else may overlap."""
    by_given: dict[Path, list[_Found]] = defaultdict(list)
    for each in found:
        by_given[each.file.given].append(each)
    for given, together in by_given.items():
        one_each = len({each.file.path for each in together}) == len(together)
        if not one_each or len({frozenset(each.layer.schema.names) for each in together}) > 1:
            raise InputError(
                f"{given.resolve().name} has several polygon layers: {_names(together)}. "
                "Choose one with `layer='NAME'`, merge some with `layer='NAME,NAME'`, or use "
                "`label_from_layer=True` to merge all of them with their names as labels."
            )
