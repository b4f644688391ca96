"""Writing DXF: each polygon as a solid hatch, on a coloured layer named after its class."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from toposhape.errors import InputError
from toposhape.feedback import notice
from toposhape.files.columns import as_text, unused_name
from toposhape.files.options import UNITS
from toposhape.files.reading.drawings import INSUNITS
from toposhape.files.reading.wholeness import check_dxf
from toposhape.files.source import Source
from toposhape.files.wkb import to_shapely
from toposhape.files.writing.gdal_layer import incomplete, writing
from toposhape.files.writing.rows import Rows
from toposhape.palette import class_colours

_NOT_IN_NAMES = re.compile(r'[<>/\\":;?*|=,`\'\x00-\x1f]')
_NO_CLASS = "0"  # the layer that every drawing has
_FIRST_HANDLE = 0x1000  # past those of GDAL's template, and before those of its entities


def write_dxf(rows: Rows, path: Path, name: str) -> None:
    """Write a drawing. Unlike the other formats, it is held in memory first: GDAL cannot stream layer names to it."""
    from pyogrio import raw

    table = pa.Table.from_batches(rows.without_arcs().batches, rows.schema)
    geometry = table[rows.geometry_column].cast(pa.large_binary()).combine_chunks()
    column = rows.class_column or ("Layer" if "Layer" in rows.schema.names else None)
    labels = as_text(table[column].combine_chunks()).to_pylist() if column else [None] * len(table)
    layers = _layer_names(sorted({label for label in labels if label}))
    geometries = to_shapely(geometry)
    drawn = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    kept = f"the geometry and, as layers, {column!r}" if column else "the geometry"
    left_out = "" if drawn.all() else f" Rows without geometry ({(~drawn).sum():,}) are left out."
    notice(f"{path.name}, being DXF, keeps {kept}; no other attribute, and no CRS.{left_out}")

    # GDAL mangles layer names that are not ASCII, so it is given numbers, which are replaced afterwards.
    stand_ins = {label: f"~{number}~" for number, label in enumerate(layers) if layers[label] != _NO_CLASS}
    names = [_encoded(name) for name in layers.values()]
    with tempfile.TemporaryDirectory() as folder, writing(path):
        header = Path(folder, "header.dxf")
        header.write_text(_header(stand_ins), encoding="ascii")
        raw.write(
            path,
            geometry.to_numpy(zero_copy_only=False)[drawn],
            [np.array([stand_ins.get(label or "", _NO_CLASS) for label in labels], np.object_)[drawn]],
            ["Layer"],
            driver="DXF",
            geometry_type="Unknown",
            promote_to_multi=False,
            dataset_options={"HEADER": str(header), "INSUNITS": str(_insunits(rows.source))},
        )
    try:
        check_dxf(path)
    except InputError as error:
        raise incomplete(path) from error
    path.write_bytes(re.sub(rb"~(\d+)~", lambda stand_in: names[int(stand_in[1])], path.read_bytes()))


def _layer_names(classes: list[str]) -> dict[str, str]:
    """A distinct legal name for each class."""
    names: dict[str, str] = {}
    for label in classes:
        names[label] = unused_name(_NOT_IN_NAMES.sub("_", label).strip() or "_", names.values(), max_bytes=255)
    if changed := [f"{label!r} as {name!r}" for label, name in names.items() if label != name]:
        notice(f"Some classes cannot be the name of a DXF layer. Writing {', '.join(changed)}.")
    return names


def _encoded(name: str) -> bytes:
    """In the template's code page, with DXF's escapes for the characters outside it."""

    def escape(character: re.Match[str]) -> str:
        return "".join(f"\\U+{unit}" for unit in character[0].encode("utf-16-be").hex(" ", 2).upper().split())

    return re.sub(r"[^ -~\xa0-\xff]", escape, name).encode("cp1252")


def _header(layers: Mapping[str, str]) -> str:
    """GDAL's own template, with a layer of the given name for each class."""
    import pyogrio

    template = Path(pyogrio.get_gdal_data_path(), "header.dxf").read_text("ascii")
    records = ""
    for number, (name, colour) in enumerate(zip(layers.values(), class_colours(list(layers)), strict=True)):
        groups = [
            (0, "LAYER"), (5, f"{_FIRST_HANDLE + number:X}"), (330, 2), (100, "AcDbSymbolTableRecord"),
            (100, "AcDbLayerTableRecord"), (2, name), (70, 0), (62, 1 + number % 6), (420, int(colour[1:], 16)),
            (6, "Continuous"), (370, -3), (390, "F"),
        ]  # fmt: skip
        records += "".join(f"{code:3}\n{value}\n" for code, value in groups)
    end = template.index("  0\nENDTAB", template.index("TABLE\n  2\nLAYER"))
    return template[:end] + records + template[end:]


def _insunits(source: Source) -> int:
    """The header's code for the map's unit; 0 for none."""
    metres = source.metres_per_unit
    if metres is None and source.crs is not None and source.crs.is_projected:
        metres = source.crs.axis_info[0].unit_conversion_factor
    return next((code for code, unit in INSUNITS.items() if np.isclose(UNITS[unit], metres or 0, rtol=1e-7)), 0)
