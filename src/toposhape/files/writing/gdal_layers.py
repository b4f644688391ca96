"""Writing a layer through GDAL."""

from pathlib import Path

import pyarrow as pa
import pyogrio

from toposhape.errors import OutputError
from toposhape.files.gdal import gdal_calls
from toposhape.files.writing.rows import Rows


def write_layer(rows: Rows, path: Path, name: str) -> None:
    """Write the rows as a layer of the file."""
    source = rows.source
    options = {"SPATIAL_INDEX": "NO"} if path.suffix == ".fgb" else {}
    with gdal_calls(f"{path.name} cannot be written", error=OutputError):
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(rows.schema, rows.batches),
            path,
            layer=name,
            geometry_name=source.geometry_column,
            geometry_type="Unknown",
            crs=source.crs and source.crs.to_wkt(),
            layer_options=options,
        )
