"""Redrawing a topographic map as a cadastre, which shows who owns the ground and not what covers it."""

import geopandas
import numpy as np
import shapely

from training.canvas import Canvas, polygons_of
from training.fields import parcels
from training.redrawing import gardens, houses
from training.redrawing.edits import cut_at_junctions, generalised
from training.redrawing.plots import BUILDING, GROUND, KEPT, STREET, between_fences


def as_cadastre(rows: geopandas.GeoDataFrame, rng: np.random.Generator) -> geopandas.GeoDataFrame:
    """The map's buildings and water, among new parcels. A road is a legal parcel, with its pavements and verges."""
    rows = between_fences(rows)
    streets = polygons_of(shapely.union_all(rows.geometry[rows.general.isin(["road", "roadside"])]))
    street = shapely.union_all(streets[shapely.area(streets) > 200]).buffer(1, join_style="mitre")
    street = street.buffer(-1, join_style="mitre").simplify(rng.uniform(0.3, 1))
    land = shapely.union_all(rows.geometry) - street
    built = rows[rows.general == "building"]

    canvas = Canvas()
    canvas.paint("road", "generated:road parcel", (STREET, street))
    size = rng.uniform(1, 3) * max(2500, land.area / 1500)
    for block in polygons_of(land):
        for parcel in parcels(block, size, rng):
            canvas.paint("land", "generated:parcel", (GROUND, parcel))
    canvas.paint_rows(rows[(rows.general == "water") & (rows.area > 150)], KEPT)
    homes = houses.facing_the_street(built.geometry.to_numpy(), built.source_class.to_numpy(), street)
    gardens.paint_plots(canvas, list(homes), land, gardens.Custom.cadastral, rng)
    canvas.paint_rows(built, BUILDING)
    rows = generalised(canvas.to_frame(), rng.uniform(0.2, 0.8))
    return cut_at_junctions(rows, rng) if rng.random() < 0.5 else rows
