"""Reading a drawing as one table."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.columns import not_found
from toposhape.files.drawings.units import believable_unit
from toposhape.files.options import UNITS, ReadOptions

_DGN_UNIT = slice(1120, 1122)  # the name of the master unit, in the design file's header


class Drawing(NamedTuple):
    table: pa.Table
    """A row for each entity, with WKB in the column ``geometry``."""
    metres_per_unit: float | None
    hidden_layers: Mapping[str, int]
    """How many entities were left out on each layer that is frozen or switched off."""


def read_drawing(path: Path, options: ReadOptions) -> Drawing:
    """What a CAD program shows of the model, or else the layers that `options` names, hidden or not."""
    if path.suffix.lower() == ".dxf":
        from toposhape.files.drawings.dxf import read_dxf

        column, (table, unit, hidden) = "Layer", read_dxf(path, options)
    else:
        column, (table, unit), hidden = "Level", _read_dgn(path, options.encoding), {}
    if options.crs is None and options.units is None:
        stated, unit = unit, believable_unit(path.name, unit, table["geometry"])
        if unit == stated and unit not in (None, "m"):
            notice(f"{path.name} says that it is drawn in {unit}. If it is not, give `units=`.")
    if options.layer is not None:
        names = table[column].cast(pa.string())
        present = sorted({*names.unique().drop_null().to_pylist(), *hidden})
        spelling = {name.casefold(): name for name in present}  # CAD ignores the case of names
        chosen = [spelling.get(name.casefold(), name) for name in options.layers_among(present)]
        if missing := [name for name in chosen if name not in present]:
            raise not_found(path.name, "layer", missing[0], present)
        table, hidden = table.filter(pc.is_in(names, pa.array(chosen))), {}
    return Drawing(table, UNITS.get(unit or ""), hidden)


def _read_dgn(path: Path, encoding: str | None) -> tuple[pa.Table, str | None]:
    import pyogrio

    try:
        _, table = pyogrio.read_arrow(path, ENCODING=(encoding or "cp1252").upper())
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"{path.name} is damaged, or is not DGN version 7. Save it as version 7 or as DXF.") from error
    with path.open("rb") as file:
        unit = file.read(_DGN_UNIT.stop)[_DGN_UNIT].decode("latin-1").strip("\0 ").lower()
    unit = {"'": "ft", '"': "in"}.get(unit, unit)
    geometry = table["wkb_geometry"].cast(pa.large_binary())
    return table.drop_columns("wkb_geometry").append_column("geometry", geometry), unit if unit in UNITS else None
