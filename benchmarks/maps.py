"""Large maps for timing, made of copies of real ones. They say nothing about accuracy.

Run ``python -m benchmarks.maps swindon 1000000 big.parquet``, with TOPOSHAPE_CORPUS set.
"""

import argparse
import itertools
import json
import math
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely

from benchmarks.corpus import corpus_map

SOURCES = {
    "swindon": (["os/swindon-test"], "class6"),
    "dutch": (["open/nl-otterlo", "open/nl-nieuwegein", "open/nl-hilversum", "open/nl-delft"], "general"),
}
_GAP = 20  # metres between copies


def tiled(towns: list[geopandas.GeoDataFrame], count: int, as_lines: bool) -> pa.Table:
    """Copies of the towns on a square grid, with `count` rows in random order, the hardest case for tiles."""
    cell = np.max([town.total_bounds[2:] - town.total_bounds[:2] for town in towns], axis=0) + _GAP
    copies = count * len(towns) / sum(map(len, towns))
    columns = math.ceil(math.sqrt(copies * cell[1] / cell[0]))
    pieces, missing = [], count
    for number, town in enumerate(itertools.cycle(towns)):
        if len(town) > missing:  # one district, so that its polygons keep their neighbours
            town = town.iloc[np.argsort(town.distance(town.centroid.iloc[0]).to_numpy())[:missing]]
        row, column = divmod(number, columns)
        shift = towns[0].total_bounds[:2] - town.total_bounds[:2] + cell * [column, row]
        shapes = shapely.transform(town.geometry.to_numpy(), lambda xy, shift=shift: xy + shift)
        wkb = pa.array(shapely.to_wkb(shapely.boundary(shapes) if as_lines else shapes), pa.large_binary())
        ids = np.arange(count - missing, count - missing + len(town))
        pieces.append(pa.table({"id": ids, "label": pa.array(town["label"], pa.large_string()), "geometry": wkb}))
        missing -= len(town)
        if not missing:
            break
    return pa.concat_tables(pieces).take(np.random.default_rng(0).permutation(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", choices=SOURCES)
    parser.add_argument("count", type=int)
    parser.add_argument("out", type=Path, help="GeoParquet or GeoPackage")
    parser.add_argument("--lines", action="store_true", help="write each polygon's outline in its place")
    arguments = parser.parse_args()

    names, label = SOURCES[arguments.map]
    towns = [geopandas.read_parquet(corpus_map(name)).rename(columns={label: "label"}) for name in names]
    table, crs = tiled(towns, arguments.count, arguments.lines), towns[0].crs
    draft = arguments.out.with_stem(f"unfinished-{arguments.out.stem}")
    if draft.suffix == ".gpkg":
        pyogrio.write_arrow(table, draft, geometry_name="geometry", geometry_type="Unknown", crs=crs.to_wkt())
    else:
        column = {"encoding": "WKB", "geometry_types": [], "crs": crs.to_json_dict()}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), draft)
    draft.replace(arguments.out)


if __name__ == "__main__":
    main()
