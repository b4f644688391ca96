"""Writing GeoParquet, with pyarrow alone."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from toposhape.files.columns import is_text, plain_type
from toposhape.files.layer import UNIT_KEY
from toposhape.files.writing.rows import Rows


def write_parquet(rows: Rows, path: Path) -> None:
    """Write each batch as a row group. Effort goes only to the columns where it pays."""
    geo = _geo_metadata(rows)
    kept = {key: value for key, value in (rows.source.schema.metadata or {}).items() if key != UNIT_KEY.encode()}
    schema = rows.schema.with_metadata({**kept, **rows.unit_record, b"geo": json.dumps(geo)})
    # Coordinates and measures are close to random bits: compressing them takes most of a run, and saves little.
    compact = [f.name for f in schema if f.name not in geo["columns"] and not pa.types.is_floating(f.type)]
    covering = [
        ".".join(path) for c in geo["columns"].values() for path in c.get("covering", {}).get("bbox", {}).values()
    ]
    with (
        pa.OSFile(bytes(path), "wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            compression=dict.fromkeys(compact, "snappy"),
            use_dictionary=[name for name in compact if is_text(plain_type(schema.field(name).type))],
            write_statistics=covering,
            write_batch_size=8192,
        ) as writer,
        ThreadPoolExecutor(1) as background,
    ):
        writing = background.submit(lambda: None)
        for batch in rows.without_arcs().batches:  # each is read while the one before is written
            writing.result()
            writing = background.submit(writer.write_batch, batch)
        writing.result()


def _geo_metadata(rows: Rows) -> dict[str, Any]:
    """The input's own GeoParquet metadata, as far as it is still true."""
    source = rows.source
    columns = json.loads((source.schema.metadata or {}).get(b"geo", b"{}")).get("columns", {})
    columns = {name: column for name, column in columns.items() if name in rows.schema.names}
    main = columns.setdefault(source.geometry_column, {})
    main.update(encoding="WKB", crs=source.crs and source.crs.to_json_dict())
    for column in columns.values():
        if rows.count != source.layer.row_count:
            column.pop("bbox", None)
            column.pop("geometry_types", None)
        column.setdefault("geometry_types", [])  # which stands for "any"
    return {"version": "1.1.0", "primary_column": source.geometry_column, "columns": columns}
