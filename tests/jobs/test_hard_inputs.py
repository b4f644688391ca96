"""Inputs that have broken other tools, taken through whole jobs. Each layer's own tests have the rest."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import toposhape
from tests.geometry.moves import MOVES, L, regular
from tests.jobs.plots import plots

FEET = "+proj=tmerc +lat_0=47 +lon_0=7.6 +units=ft +ellps=bessel"


@pytest.fixture(scope="module")
def village(corpus):
    return gpd.read_parquet(corpus / "open/ch-hueniken.parquet")


def test_every_descriptor_is_the_same_for_every_form_of_a_polygon():
    measured = shapely.from_wkt("POLYGON M ((0 0 1, 10 0 2, 10 4 3, 4 4 4, 4 7 5, 0 7 6, 0 0 1))")
    moved = [MOVES[name](L) for name in ("rotated and shifted", "next start", "reversed", "doubled vertices")]
    forms = [L, measured, shapely.force_3d(L, 5), shapely.MultiPolygon([L]), *moved]
    table = toposhape.describe(forms, set="all", units="m").drop(columns=["geometry", "pred_note"])
    assert table.notna().all(axis=None)
    np.testing.assert_allclose(table, table.iloc[[0] * len(forms)], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("winding", [1, -1])
def test_a_hole_is_subtracted_and_what_fills_it_is_a_neighbour(winding):
    island = shapely.box(4, 4, 6, 6)
    polygons = [shapely.Polygon(shapely.box(0, 0, 10, 10).exterior, [island.exterior.coords[::winding]]), island]
    assert toposhape.describe(polygons, units="m")["area"].tolist() == pytest.approx([96, 4])
    assert toposhape.neighbour_graph(polygons, units="m")["length"].tolist() == pytest.approx([8, 8])


def test_bad_rows_among_polygons_are_kept_with_a_note():
    shapes = ["0 0, 2 2, 2 0, 0 2, 0 0", "0 0, 4 0, 9 0, 4 0, 4 4, 0 4, 0 0", "0 0, 1 1, 2 2, 0 0"]
    others = [None, "POLYGON EMPTY", "POINT (1 1)", "LINESTRING (0 0, 1 1)"]
    rows = [*shapely.from_wkt([*(f"POLYGON (({ring}))" for ring in shapes), *others]), *plots().geometry]
    result = toposhape.classify(rows, units="m")
    assert result["pred_class"].notna().tolist() == [True] * 2 + [False] * 5 + [True] * 60
    assert result["pred_note"].notna().tolist() == [True] * 7 + [False] * 60


@pytest.mark.parametrize("crs", [4326, 3857, FEET])
def test_sizes_and_classes_do_not_depend_on_the_crs(village, crs):
    moved = village.to_crs(crs)
    np.testing.assert_allclose(toposhape.describe(moved)["area"], village.area, rtol=0.005)
    assert (toposhape.classify(moved)["pred_class"] != toposhape.classify(village)["pred_class"]).sum() <= 2


def test_a_polygon_with_a_million_vertices():
    disc = regular(1_000_000, radius=500)
    polygons = [disc, shapely.Polygon(shapely.box(-600, -600, 600, 600).exterior, [disc.exterior])]
    assert toposhape.describe(polygons, set="all", units="m")["area"][0] == pytest.approx(np.pi * 500**2)
    assert toposhape.neighbour_graph(polygons, units="m")["length"].tolist() == pytest.approx([np.pi * 1000] * 2, 1e-3)
    assert toposhape.classify(polygons, units="m")["pred_class"].notna().all()


def test_a_map_of_buildings_only_is_classified_with_a_notice(village, caplog):
    assert toposhape.classify(village, where="general = 'building'")["pred_class"].notna().all()
    assert "Context is missing" in caplog.text


def test_a_map_drawn_twice_gets_the_same_classes(village):
    twice = toposhape.classify(pd.concat([village, village]))["pred_class"]
    assert twice.tolist() == toposhape.classify(village)["pred_class"].tolist() * 2


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "shp", "geojson", "fgb", "csv"])
@pytest.mark.parametrize("codes", [["0101", "0102"], [2**53, 2**53 + 1]])
def test_codes_keep_their_type_and_spelling_from_training_to_scoring(tmp_path, suffix, codes):
    frame, out = plots().reset_index(drop=True), tmp_path / f"out.{suffix}"
    truth = [codes[kind == "strip"] for kind in frame["kind"]]
    frame["code"] = pd.array([None, *truth[1:]])
    toposhape.classify(frame, toposhape.train(frame, "code", method="bayes"), out=out)
    assert toposhape.describe(out)["pred_class"].tolist() == truth
    assert toposhape.evaluate(out, "code", predicted="pred_class").accuracy == 1


def test_stray_spellings_are_one_class_and_the_users_column_is_untouched():
    frame = plots()
    frame.loc[["p1", "p2", "p4"], "kind"] = ["Square", "square ", ""]
    result = toposhape.classify(frame, toposhape.train(frame, "kind", method="bayes"), label="kind")
    assert result["kind"].equals(frame["kind"])
    assert result["pred_class"].tolist() == plots()["kind"].tolist()
    assert result["pred_from"][["p1", "p2", "p4"]].tolist() == ["given", "given", "predicted"]
