"""A town: a bent grid of streets among fields, with a river to the south and a railway to the north."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import geopandas
import numpy as np
import shapely
from shapely import affinity

from toposhape.errors import InputError
from toposhape.synthetic.housing import Feature, row_of_houses
from toposhape.synthetic.painting import flatten

CRS = "EPSG:32629"
ORIGIN = (400_000.0, 5_200_000.0)  # in the open Atlantic, where nobody can take the town for a real one

# In metres.
KERB = 3.2  # from the middle of the street
FENCE = 5.2
COUNTRYSIDE = 110.0


@dataclass(frozen=True)
class Plan:
    """Where the streets run on a square grid, and how that grid is bent."""

    xs: list[float]
    ys: list[float]
    phases: tuple[float, float]

    def line(self, *points: tuple[float, float]) -> shapely.LineString:
        """A line through points of the square grid, as it lies on the ground."""
        x, y = shapely.get_coordinates(shapely.LineString(points).segmentize(12)).T
        return shapely.LineString(
            np.column_stack([x + 9 * np.sin(y / 70 + self.phases[0]), y + 13 * np.sin(x / 75 + self.phases[1])])
        )

    def area(self, west: float, south: float, east: float, north: float) -> shapely.Polygon:
        """A rectangle of the square grid, as it lies on the ground."""
        return shapely.Polygon(self.line(*shapely.box(west, south, east, north).exterior.coords))


def synthetic_town(seed: int = 0, blocks: int = 3) -> geopandas.GeoDataFrame:
    """A generated town, whose polygons neither overlap nor leave gaps. A score on it says nothing about real maps.

    Parameters
    ----------
    seed : int
        The same seed gives the same town.
    blocks : int
        The town has this many street blocks each way, each of about a hundred polygons.

    Returns
    -------
    GeoDataFrame
        Its columns are ``id``, ``class`` and ``source``, which is always "synthetic".

    Examples
    --------
    >>> sorted(set(synthetic_town(blocks=1)["class"]))
    ['building', 'field', 'garden', 'rail', 'road', 'roadside', 'water']
    """
    if blocks < 1:
        raise InputError(f"A town needs 1 block or more, not {blocks}.")
    rng = np.random.default_rng(seed)
    plan = Plan(
        xs=[0.0, *np.cumsum(rng.uniform(105, 145, blocks))],
        ys=[0.0, *np.cumsum(rng.uniform(72, 88, blocks))],
        phases=(rng.uniform(0, 2 * np.pi), rng.uniform(0, 2 * np.pi)),
    )
    kinds, shapes = zip(*_countryside(plan, rng), *_blocks(plan, rng), *_streets(plan), strict=True)
    polygons, origin = flatten(shapes)
    return geopandas.GeoDataFrame(
        {"id": np.arange(1, len(polygons) + 1), "class": np.array(kinds)[origin], "source": "synthetic"},
        geometry=shapely.transform(polygons, lambda xy: np.round(xy + ORIGIN, 3)),
        crs=CRS,
    )


def _countryside(plan: Plan, rng: np.random.Generator) -> Iterator[Feature]:
    """Fields under the whole town, then the river and the railway, each in several reaches."""
    west, south, east, north = -COUNTRYSIDE, -COUNTRYSIDE, plan.xs[-1] + COUNTRYSIDE, plan.ys[-1] + COUNTRYSIDE
    extent = shapely.box(west, south, east, north)
    middles = rng.uniform((west, south), (east, north), (round(extent.area / 6000), 2))
    for field in shapely.voronoi_polygons(shapely.multipoints(middles), extend_to=extent).geoms:
        yield "field", field & extent

    x = np.arange(west - 20, east + 30, 7.0)
    river = south + 45 + 16 * np.sin(x / 38 + rng.uniform(0, 6)) + 8 * np.sin(x / 90)
    banks = [np.column_stack([x, river + side * rng.uniform(3.5, 5.5, len(x))])[::side] for side in (1, -1)]
    track = shapely.LineString(np.column_stack([x, north - 45 + 12 * np.sin(x / 300 + rng.uniform(0, 6))])[::2])
    for start, end in pairwise(np.linspace(west, east, 2 * len(plan.xs))):
        reach = shapely.box(start, south, end, north)
        yield "water", shapely.Polygon(np.concatenate(banks)) & reach
        yield "rail", track.buffer(5) & reach


def _blocks(plan: Plan, rng: np.random.Generator) -> Iterator[Feature]:
    """Two rows of houses back to back in each block, or now and then a park with a pond."""
    for number, ((west, east), (south, north)) in enumerate(product(pairwise(plan.xs), pairwise(plan.ys))):
        if number % 7 == 4:
            park = plan.area(west, south, east, north)
            pond = affinity.scale(park.centroid.buffer(1, quad_segs=5), rng.uniform(14, 26), rng.uniform(8, 14))
            yield "field", park
            yield "water", affinity.rotate(pond, rng.uniform(-30, 30))
            continue
        middle, left, right = (south + north) / 2, west + FENCE + 2, east - FENCE - 2
        yield from row_of_houses(
            plan.line((left, south + FENCE), (right, south + FENCE)), plan.area(west, south, east, middle), rng
        )
        yield from row_of_houses(
            plan.line((right, north - FENCE), (left, north - FENCE)), plan.area(west, middle, east, north), rng
        )


def _streets(plan: Plan) -> Iterator[Feature]:
    """Pavements, then carriageways cut into sections between junctions."""
    sections = [plan.line((a, y), (b, y)) for y in plan.ys for a, b in pairwise(plan.xs)]
    sections += [plan.line((x, a), (x, b)) for x in plan.xs for a, b in pairwise(plan.ys)]
    network = shapely.union_all(shapely.buffer(sections, KERB, quad_segs=4))
    carriageway = network.buffer(5, quad_segs=4).buffer(-5, quad_segs=4).simplify(0.03)  # rounds the kerbs' corners
    street = carriageway.buffer(FENCE - KERB, quad_segs=4).simplify(0.03)
    yield "roadside", street
    yield "road", carriageway
    for section in sections:
        between_junctions = shapely.LineString(section.coords[1:-1]).buffer(FENCE + 1, cap_style="flat")
        yield "roadside", between_junctions & street
        yield "road", between_junctions & carriageway
