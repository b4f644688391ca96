"""A CAD drawing as a layer."""

from dataclasses import replace
from pathlib import Path

from toposhape.files import drawings
from toposhape.files.layer import Layer, Spool, table_reader
from toposhape.files.options import ReadOptions, Wanted


def read_drawing(path: Path, options: ReadOptions, wanted: Wanted, spool: Spool) -> Layer:
    """Every entity of the model, on the layers that `options` names."""
    table, unit, hidden = drawings.read_drawing(path, options)
    layer = Layer(path.stem, table.schema, "geometry", None, len(table), table_reader(table))
    return replace(layer, metres_per_unit=unit, is_drawing=True, hidden_layers=tuple(hidden.items()))


def layer_column(drawing: Layer) -> str:
    """The attribute that holds each entity's layer."""
    return "Layer" if "Layer" in drawing.schema.names else "Level"
