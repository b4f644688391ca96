import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import affinity, box

import toposhape
from toposhape.cli import main

TOWN = toposhape.synthetic_town(blocks=2)
MIDDLE = box(40, 40, 50, 50)


def grid(*extra, without=()):
    """Nine by nine squares of 10 m."""
    squares = [box(x, y, x + 10, y + 10) for x in range(0, 90, 10) for y in range(0, 90, 10)]
    polygons = [square for square in squares if square not in without] + list(extra)
    return gpd.GeoDataFrame(geometry=gpd.GeoSeries(polygons, crs=27700).translate(415000, 185000))


def found(map, **options):
    faults = toposhape.check(map, **options).faults
    return sorted(zip(faults["fault"], faults["area"].round(1), strict=True))


def instead(*polygons):
    return grid(*polygons, without=[MIDDLE])


CASES = {
    "sound": (grid(), []),
    "a hairline gap": (instead(box(40.1, 40, 50, 50)), []),
    "a hairline overlap": (instead(box(39.9, 40, 50, 50)), []),
    "T-junctions": (instead(box(40, 40, 43, 50), box(43, 40, 50, 50)), []),
    "a kerb thinner than the tolerance": (instead(box(40, 40, 40.1, 50), box(40.1, 40, 50, 50)), []),
    "a notch in the edge": (grid(without=[box(0, 40, 10, 50)]), []),
    "an island": (grid(box(200, 0, 210, 10)), []),
    "one side short": (instead(box(40.3, 40, 50, 50)), [("gap", 3)]),
    "shrunk": (instead(box(40.5, 40.5, 49.5, 49.5)), [("gap", 19)]),
    "missing": (instead(), [("gap", 100)]),
    "a hole in one polygon": (instead(MIDDLE - box(44, 44, 45, 45)), [("gap", 1)]),
    "one side long": (instead(box(39.7, 40, 50, 50)), [("overlap", 3)]),
    "shifted": (instead(box(41, 40, 51, 50)), [("gap", 10), ("overlap", 10)]),
    "inside another": (grid(box(44, 44, 46, 46)), [("overlap", 4)]),
    "with a courtyard, on top": (grid(box(41, 41, 49, 49) - box(44, 44, 46, 46)), [("overlap", 60)]),
    "exactly on two others": (grid(box(40, 40, 60, 50)), [("overlap", 100)] * 2),
    "on nine others": (grid(box(30, 30, 60, 60)), [("overlap", 100)] * 9),
    "over the edge": (grid(box(-5, 42, 2, 44)), [("overlap", 4)]),
    "crossing, with no corner inside": (grid(box(200, 10, 250, 12), box(210, 0, 212, 50)), [("overlap", 4)]),
    "a copy": (grid(MIDDLE.reverse()), [("duplicate", 100)]),
    "a copy at the edge": (grid(box(0, 0, 10, 10)), [("duplicate", 100)]),
    "nearly a copy": (grid(affinity.translate(MIDDLE, 0.03, 0.02)), [("duplicate", 100)]),
    "a sliver": (instead(box(40, 40, 40.02, 50), box(40.02, 40, 50, 50)), [("sliver", 0.2)]),
    "a bow-tie": (grid(shapely.Polygon([(200, 0), (210, 10), (210, 0), (200, 10)])), [("invalid", 50)]),
    "a point": (grid(shapely.Point(45, 45)), [("invalid", 0.2)]),
}


@pytest.mark.parametrize(("map", "expected"), CASES.values(), ids=CASES)
def test_faults_worked_out_by_hand(map, expected):
    assert found(map) == expected
    assert found(map, tile_size=16) == expected
    assert bool(toposhape.check(map)) == (not expected)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_faults_are_measured_in_metres_and_placed_in_the_maps_own_crs(crs):
    faults = toposhape.check(CASES["shifted"][0].to_crs(crs)).faults
    np.testing.assert_allclose(faults["area"], 10, rtol=0.005)
    places = faults.to_crs(27700).translate(-415000, -185000).bounds
    np.testing.assert_allclose(places, [[50, 40, 51, 50], [40, 40, 41, 50]], atol=0.02)


def test_two_sheets_that_do_not_meet_have_a_gap_though_it_is_open_at_both_ends():
    map = grid()
    east = map.centroid.x > 415040
    map.loc[east, "geometry"] = map[east].translate(0.5)
    assert found(map) == [("gap", 45)]


def test_the_limits_are_options():
    assert found(CASES["a hairline gap"][0], tolerance=0.01) == [("gap", 1)]
    assert found(CASES["a hairline overlap"][0], tolerance=0) == [("overlap", 1)]
    assert found(CASES["one side long"][0], tolerance=0.5) == []
    assert found(CASES["a sliver"][0], sliver_width=0.01) == []
    assert found(CASES["shifted"][0], ignore="gap") == [("overlap", 10)]
    assert toposhape.check(instead(), gap_area=50).unmapped_holes == 1
    assert [toposhape.check(CASES["shifted"][0], max_faults=most).passed for most in (1, 2)] == [False, True]
    assert found(instead(), bbox=(415000, 185000, 415015, 185015)) == []
    assert found(instead(), bbox=(415031, 185041, 415032, 185042)) == [("gap", 100)]


@pytest.mark.parametrize("options", [{"tolerance": -1}, {"tolerance": 200}, {"ignore": "gaps"}, {"codes": "a,b"}])
def test_bad_limits_are_refused(options):
    with pytest.raises(toposhape.InputError):
        toposhape.check(grid(), **options)


@settings(max_examples=15)
@given(st.sampled_from(range(len(TOWN))), st.floats(0, 6.28), st.floats(1, 20))
def test_a_moved_polygon_overlaps_what_geos_says(row, heading, distance):
    polygons = np.array(TOWN.geometry)
    polygons[row] = affinity.translate(polygons[row], distance * np.cos(heading), distance * np.sin(heading))
    parts, others = shapely.get_parts(shapely.intersection(polygons[row], polygons), return_index=True)
    wide = ~shapely.is_empty(shapely.buffer(parts, -0.1, quad_segs=2)) & (shapely.area(parts) > 0.25)
    faults = toposhape.check(TOWN.set_geometry(polygons, crs=TOWN.crs), tile_size=150, ignore="gap").faults
    assert {*faults["row"], *faults["other_row"]} | {row} == {*others[wide], row}


def test_a_heap_is_listed_once_for_each_polygon():
    heap = [box(200 + shift, 0, 210 + shift, 10) for shift in np.linspace(0, 1, 300)]
    assert toposhape.check(grid(*heap, *[MIDDLE] * 500)).counts == {
        "invalid": 0, "duplicate": 500, "overlap": 300, "gap": 0, "sliver": 0
    }  # fmt: skip


def test_codes_and_ids(tmp_path):
    map = TOWN.copy()
    map.loc[3, "class"], map.loc[5, "class"], map.loc[8, "id"] = None, "=moat", map.loc[7, "id"]
    (tmp_path / "codes.txt").write_text("\r\n".join(TOWN["class"].unique()).upper(), encoding="utf-8-sig")
    faults = toposhape.check(map, "class", codes=tmp_path / "codes.txt", id="id", ignore="suspect_code").faults
    assert faults[["fault", "id"]].to_numpy().tolist() == [
        ["duplicate_id", TOWN["id"][7]],
        ["missing_code", TOWN["id"][3]],
        ["unknown_code", TOWN["id"][5]],
    ]
    assert "'=moat'" in faults["detail"][2]


def test_too_many_wrong_codes_fail_a_map():
    model, map = toposhape.train(toposhape.synthetic_town(1, blocks=2), "class"), TOWN.copy()
    miscoded = np.flatnonzero(map["class"] == "building")[::4]
    map.loc[miscoded, "class"] = "garden"
    assert toposhape.check(TOWN, "class", model=model, max_wrong=0.03)
    verdict = toposhape.check(map, "class", model=model, max_wrong=0.03, max_faults=1000)
    assert not verdict
    assert verdict.estimated_wrong == pytest.approx(len(miscoded) / len(map), rel=0.3)
    assert np.isin(miscoded, verdict.faults["row"]).mean() > 0.9


@pytest.mark.parametrize("name", ["faults.gpkg", "faults.shp", "faults.parquet"])
@pytest.mark.parametrize(("map", "status"), [(grid(), 0), (grid(MIDDLE, None), 1)])
def test_the_command(tmp_path, name, map, status):
    map.to_parquet(tmp_path / "map.parquet")
    run = CliRunner().invoke(main, ["check", str(tmp_path / "map.parquet"), "-o", str(tmp_path / name), "--json"])
    assert (run.exit_code, json.loads(run.stdout)["passed"]) == (status, not status)
    faults = gpd.read_parquet(tmp_path / name) if "parquet" in name else gpd.read_file(tmp_path / name, layer="faults")
    assert (faults["fault"].tolist(), faults.crs) == (["invalid", "duplicate"] * status, map.crs)


@pytest.mark.parametrize("name", ["os/swindon-test", "open/cz-opava", "open/nl-nieuwegein", "open/ch-halten"])
def test_sound_surveys_pass(corpus, name):
    assert toposhape.check(corpus / f"{name}.parquet")


def test_the_cut_edges_of_districts_that_face_each_other_are_no_gaps(corpus):
    district = gpd.read_parquet(corpus / "os/swindon-test.parquet").cx[412900:, :].geometry
    districts = [district.translate(x, y) for x, y in [(0, 0), (0, 2000), (3500, 1000)]]
    assert toposhape.check(gpd.GeoSeries(np.concatenate(districts), crs=district.crs))


def test_rows_are_numbered_from_0_as_on_the_pages():
    square = shapely.box(0, 0, 10, 10)
    (fault,) = toposhape.check([square, square], units="m").faults.itertuples()
    assert {fault.row, fault.other_row} == {0, 1}
    assert fault.detail == f"Row {fault.row} is a copy of row {fault.other_row}."
