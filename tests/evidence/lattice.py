"""A map whose geometry says nothing: equal squares with classes drawn at random, which only evidence can tell."""

import ezdxf
import geopandas as gpd
import numpy as np
import shapely

CRS, WEST, SOUTH, SIDE = "EPSG:27700", 410_000, 180_000, 10


def lattice(seed=0, size=18):
    random = np.random.default_rng(seed)
    x, y = np.indices((size, size)).reshape(2, -1) * SIDE + [[WEST], [SOUTH]]
    classes = random.choice(["house", "lawn", "orchard"], size**2, p=[0.2, 0.5, 0.3])
    heights = np.where(classes == "house", 6, 0) + random.normal(0, 3, size**2)
    return gpd.GeoDataFrame(
        {"class": classes, "height": heights}, geometry=shapely.box(x, y, x + SIDE, y + SIDE), crs=CRS
    )


def walls(map):
    outlines = map.boundary[map["class"] == "house"]
    return gpd.GeoDataFrame({"kind": "wall"}, geometry=outlines, index=outlines.index)


def trees(map):
    middles = map.centroid[map["class"] == "orchard"].translate(1, 2)
    return gpd.GeoDataFrame({"kind": "tree"}, geometry=middles, index=middles.index)


def noise(map, seed=0, count=1000):
    random = np.random.default_rng(seed)
    points = shapely.points(random.uniform(map.total_bounds[:2], map.total_bounds[2:], (count, 2)))
    return gpd.GeoDataFrame({"kind": random.choice(list("abcdefgh"), count)}, geometry=points, crs=map.crs)


def draw(map, path, coded, *, telling=True, heights=False):
    """The map as a layered drawing, with the classes of the `coded` rows as text."""
    drawing = ezdxf.new(units=6)
    space, symbol = drawing.modelspace(), drawing.blocks.new("TREE")
    symbol.add_line((-1, 0), (1, 0))
    symbol.add_line((0, -1), (0, 1))
    for row, (square, name) in enumerate(zip(map.geometry, map["class"], strict=True)):
        layer, (x, y) = "WALL" if telling and name == "house" else "FENCE", square.centroid.coords[0]
        space.add_lwpolyline(square.exterior.coords[:-1], close=True, dxfattribs={"layer": layer})
        if telling and name == "orchard":
            space.add_blockref("TREE", (x + 1, y + 2), dxfattribs={"layer": "SYMBOLS"})
        if heights and name == "lawn":
            space.add_text(f"{100 + row / 7:.2f}", dxfattribs={"layer": "HEIGHTS", "insert": (x - 2, y - 2)})
        if row in coded:
            space.add_text(name, dxfattribs={"layer": f"CODE {name}", "insert": (x, y)})
    drawing.saveas(path)
    return path
