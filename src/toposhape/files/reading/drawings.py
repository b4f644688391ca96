"""A CAD drawing as one layer, in which the drawing's own layers are a column."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from toposhape.feedback import notice
from toposhape.files.layer import Layer, table_layer
from toposhape.files.options import ReadOptions
from toposhape.text import not_found
from toposhape.units import UNITS, metres_in


def read_drawing(path: Path, options: ReadOptions) -> Layer:
    """What a CAD program shows of the model, or else the layers that `options` names, hidden or not."""
    from toposhape.drawings.units import believable_unit

    if path.suffix.lower() == ".dxf":
        from toposhape.drawings.dxf import read_dxf

        named = [options.layer, *options.layers_among([])] if options.layer else []
        table, unit, hidden = read_dxf(path, options.encoding, metres_in(options.units), named)
    else:
        from toposhape.drawings.dgn import read_dgn

        (table, unit), hidden = read_dgn(path, options.encoding), {}
    if options.crs is None and options.units is None:
        stated, unit = unit, believable_unit(path.name, unit, table["geometry"])
        if unit == stated and unit not in (None, "m"):
            notice(f"{path.name} says that it is drawn in {unit}. If it is not, give `units=`.")
    drawing = table_layer(path.stem, table, "geometry", None, metres_per_unit=UNITS.get(unit or ""), is_drawing=True)
    if options.layer is None:
        return replace(drawing, hidden_layers=tuple(hidden.items()))
    names = table[layer_column(drawing)].cast(pa.string()).to_pylist()
    present = sorted({*names, *hidden} - {None})
    spelling = {name.casefold(): name for name in present}  # CAD ignores the case of names
    chosen = {spelling.get(name.casefold(), name) for name in options.layers_among(present)}
    if missing := chosen.difference(present):
        raise not_found(path.name, "layer", min(missing), present)
    return drawing.filtered(np.array([name in chosen for name in names], bool))


def layer_column(drawing: Layer) -> str:
    """The attribute that holds each entity's layer."""
    return "Layer" if "Layer" in drawing.schema.names else "Level"
