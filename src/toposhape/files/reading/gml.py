"""Reading GML. GDAL writes a .gfs file beside what it reads, so every path here is that of a private copy."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from toposhape.files.layer import Layer, Spool
from toposhape.files.reading.gdal_layer import GdalLayer
from toposhape.files.reading.retyping import with_exact_types, with_timestamps
from toposhape.files.reading.wholeness import cut_short


def read_gml_layer(path: Path, name: str, counts: Mapping[str, int], spool: Spool) -> Layer:
    """One layer, with its rows checked against the `counts` of the file's elements."""
    layer = spool.keep(GdalLayer(path, name).layer())
    if layer.row_count < counts.get(name, 0):
        raise cut_short(
            path, f"{name} number {layer.row_count + 1:,} of {counts[name]:,} has geometry that cannot be read"
        )
    return with_timestamps(layer)


def distrust_guesses(gfs: Path) -> None:
    """Make GDAL read every attribute as a list of text. Its own guesses turn 0101 into 101, and drop repeated dates."""
    tree = ElementTree.parse(gfs)
    for definition in tree.iter("PropertyDefn"):
        for detail in [*definition.findall("Subtype"), *definition.findall("Width")]:
            definition.remove(detail)
        for kind in definition.findall("Type"):
            kind.text = "StringList"
    tree.write(gfs, encoding="utf-8")


def with_own_guesses(layer: Layer) -> Layer:
    """Undo `distrust_guesses`: single values in place of lists, and types, wherever that loses nothing."""
    for field in layer.schema:
        if pa.types.is_list(field.type):
            lengths = (pc.max(lists.value_lengths()).as_py() or 0 for lists in layer.values(field.name))
            if max(lengths, default=0) <= 1:
                layer = layer.with_changed(pa.field(field.name, pa.string()), _only_items)
    return with_exact_types(layer)


def _only_items(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), "")
