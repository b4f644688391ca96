import numpy as np
import pytest
import shapely

from benchmarks import roughening
from toposhape.geometry import rings_of
from toposhape.geometry.boxes import hilbert_order
from toposhape.roughness import may_be_rough


def plots(side):
    """Squares of 12 m, in the order of the curve."""
    x, y = 12 * np.indices((side, side)).reshape(2, -1)
    squares = shapely.box(x, y, x + 12, y + 12)
    return squares[hilbert_order(shapely.bounds(squares))]


SPOILERS = {
    "steps": lambda polygons: roughening.scanned(polygons, 0, 0, 0.25, turn=12),
    "gaps": lambda polygons: shapely.buffer(polygons, -0.15, join_style="mitre"),
    "overlaps": lambda polygons: shapely.buffer(polygons, 0.1, join_style="mitre"),
}


@pytest.mark.parametrize("side", [17, 30, 120])
@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_rough_patch_is_noticed_on_a_map_of_any_size(side, spoil):
    polygons = plots(side)
    assert not may_be_rough(rings_of(polygons))
    polygons[-256:] = spoil(polygons[-256:])
    assert may_be_rough(rings_of(polygons))


def test_a_few_faults_that_the_sample_happens_to_hit_do_not_make_a_large_map_rough():
    polygons, sampled = plots(120), slice(4800, 5000, 48)
    polygons[sampled] = SPOILERS["gaps"](polygons[sampled])
    assert not may_be_rough(rings_of(polygons))
