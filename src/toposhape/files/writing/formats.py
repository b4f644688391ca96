"""The output formats other than GeoParquet, which holds everything. To add one, add it to `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toposhape.errors import OutputError
from toposhape.feedback import notice
from toposhape.files.source import Source
from toposhape.files.writing.dxf import write_dxf
from toposhape.files.writing.fitting import Abilities, check_attributes, fitted
from toposhape.files.writing.gdal_layer import flatgeobuf_types, shapefile_type, write_flatgeobuf, write_shapefile
from toposhape.files.writing.geopackage import write_geopackage
from toposhape.files.writing.rows import Rows
from toposhape.files.writing.text_formats import check_geojson, write_geojson, write_wkt_csv


@dataclass(frozen=True)
class Format:
    """How rows become a layer of a file."""

    writer: Callable[[Rows, Path, str], None]
    abilities: Abilities | None = None
    """None for a format without attributes."""
    check_geometry: Callable[[Source], object] | None = None
    records_unit: bool = False

    def check(self, source: Source) -> None:
        """Refuse a map that cannot be written faithfully."""
        if self.check_geometry:
            self.check_geometry(source)
        if self.abilities:
            check_attributes(Rows.of(source), self.abilities)

    def write(self, rows: Rows, path: Path, name: str) -> None:
        """Write the rows as the layer `name`."""
        if self.check_geometry:
            self.check_geometry(rows.source)
        if rows.unit_record and not self.records_unit and (unit := rows.source.metres_per_unit) != 1:
            notice(f"This format cannot record the map's unit. Give `units={unit:.10g}` when you read it again.")
        if self.abilities:
            # Fixed widths must suit the added columns too.
            rows = fitted(rows.held() if self.abilities.fixed_width else rows, self.abilities)
        self.writer(rows, path, name)


_GDAL_ID = "OGC_FID"  # GDAL takes a column of this name for row numbers, and leaves it out
_GEOJSON = Format(
    write_geojson,
    Abilities("GeoJSON", lists=True, json=True, nan=False, infinity=False, nul=True, case_matters=True),
    check_geojson,
)

FORMATS = {
    ".gpkg": Format(write_geopackage, Abilities("a GeoPackage", json=True, bytes=True, nan=False), records_unit=True),
    ".shp": Format(
        write_shapefile,
        Abilities("a shapefile", reserved=_GDAL_ID, date_times=False, infinity=False, name_bytes=10, fixed_width=True),
        shapefile_type,
    ),
    ".geojson": _GEOJSON,
    ".json": _GEOJSON,
    ".fgb": Format(
        write_flatgeobuf,
        Abilities("FlatGeobuf", reserved=_GDAL_ID, bytes=True, dates=False),
        flatgeobuf_types,
        records_unit=True,
    ),
    ".csv": Format(write_wkt_csv, Abilities("CSV", nul=True, case_matters=True)),
    ".dxf": Format(write_dxf, records_unit=True),
}


def format_of(path: Path) -> Format:
    """The format that a file's extension names."""
    if path.suffix.lower() not in FORMATS:
        raise OutputError(
            f"{path.name} is not in a format that can be written. End its name with .parquet, {', '.join(FORMATS)}."
        )
    return FORMATS[path.suffix.lower()]
