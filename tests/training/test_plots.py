import geopandas
import pytest
import shapely

from training.plots import redraw


@pytest.fixture(scope="module")
def village(corpus):
    return geopandas.read_parquet(corpus / "open" / "ch-hueniken.parquet")


def test_a_redrawn_map_is_a_partition_of_the_same_ground(village):
    polygons = redraw(village, 0).geometry.to_numpy()
    assert shapely.is_valid(polygons).all()
    assert shapely.coverage_is_valid(polygons)
    ground, original = shapely.union_all(polygons), village.union_all()
    assert ground.area / ground.envelope.area == pytest.approx(original.area / original.envelope.area, rel=0.002)


def test_nearly_every_building_gets_a_garden(village):
    redrawn = redraw(village, 1)
    gardens = redrawn[redrawn.source_class == "generated:garden"].union_all()
    assert redrawn[redrawn.general == "building"].touches(gardens).mean() > 0.9


def test_a_missing_carriageway_is_drawn(corpus):
    town = geopandas.read_parquet(corpus / "open" / "cz-opava.parquet")
    redrawn = redraw(town, 0)
    assert redrawn[redrawn.general == "road"].area.sum() > 20 * town[town.general == "road"].area.sum()
