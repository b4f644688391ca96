"""A map that is easy to code: squares and strips, in two streets far apart."""

import geopandas as gpd
import numpy as np
import shapely


def plots(count=60, crs=27700, seed=0):
    random = np.random.default_rng(seed)
    is_strip = np.arange(count) % 3 == 0
    width, depth = np.where(is_strip, 2, 10) + random.random(count), 10 + random.random(count)
    west, south = 400_000 + np.cumsum(width) - width, 180_000 + 500.0 * (np.arange(count) >= count // 2)
    columns = {"kind": np.where(is_strip, "strip", "square"), "code": np.where(is_strip, 10172, 10021)}
    polygons = shapely.box(west, south, west + width, south + depth)
    return gpd.GeoDataFrame(columns, geometry=polygons, crs=crs, index=[f"p{row}" for row in range(count)])
