"""The report in real Chromium, opened from a file with the network off."""

import re
from contextlib import ExitStack

import geopandas as gpd
import pytest
import shapely
from click.testing import CliRunner

import toposhape
from tests.browser import chromium, click_map, colour_at, open_tab, settle
from toposhape.cli import main
from toposhape.palette import class_colours
from toposhape.synthetic import town

BUILDING, GARDEN, ROAD, WATER = class_colours(["building", "garden", "road", "water"])
PIXELS_PER_METRE = 0.9 * 800 / 100  # the map opens with its 100 m filling nine tenths of 800 pixels


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    def visit(page):
        (tmp_path / "page.html").write_text(page if isinstance(page, str) else page.html, encoding="utf-8")
        return stack.enter_context(open_tab(browser, (tmp_path / "page.html").as_uri(), offline=True))

    with ExitStack() as stack:
        yield visit


@pytest.fixture
def plot():
    """A house in the hole of a garden, with a road to the north and a pond to the south."""
    house = shapely.box(40, 45, 60, 55)
    shapes = [house, shapely.box(0, 10, 100, 90) - house, shapely.box(0, 90, 100, 100), shapely.box(0, 0, 100, 10)]
    columns = {
        "id": [2**53 + 1, 2, 3, 4],
        "code": ["building", "garden", "water", "water"],
        "pred_class": ["building", "garden", "road", "water"],
        "pred_conf": [0.75, 0.995, 0.6, 0.4],
        "p_garden": [0.25, 0.995, 0.0, 0.3],
    }
    return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(shapes, crs=32631).translate(500_000, 6_600_000))


def metres_per_pixel(tab):
    settle(tab)
    length, unit = tab.inner_text("#scale-end").split()
    return float(length) * {"m": 1, "km": 1000}[unit] / tab.locator("#scale").bounding_box()["width"]


def test_the_map_is_drawn_north_up_in_class_colours(visit, plot):
    tab = visit(toposhape.report(plot))
    assert [colour_at(tab, 0, down) for down in (-324, -150, 0, 324)] == [ROAD, GARDEN, BUILDING, WATER]


def test_the_page_asks_for_nothing_outside_itself(visit, plot):
    tab = visit(toposhape.report(plot, "code"))
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.reload()
    settle(tab)
    assert (requests, complaints) == ([tab.url], [])


@pytest.mark.parametrize("crs", [32631, 4326, 3857])
def test_the_scale_bar_is_in_true_metres(visit, plot, crs):
    assert metres_per_pixel(visit(toposhape.report(plot.to_crs(crs)))) == pytest.approx(1 / PIXELS_PER_METRE, rel=0.01)


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(visit, plot):
    tab = visit(toposhape.report(plot))
    settle(tab)
    tab.mouse.move(800, 76)
    tab.mouse.down()
    tab.mouse.move(800, 400)
    tab.mouse.up()
    assert colour_at(tab) == ROAD
    assert tab.is_hidden("#card")
    tab.mouse.wheel(0, -250)
    tab.wait_for_selector("#scale-end:text-is('10 m')")
    assert metres_per_pixel(tab) == pytest.approx(0.5 / PIXELS_PER_METRE, rel=0.01)
    assert colour_at(tab) == ROAD
    tab.click("#zoom-home")
    assert colour_at(tab) == BUILDING


def test_a_click_shows_id_probabilities_and_measures(visit, plot):
    tab = visit(toposhape.report(plot, "code"))
    click_map(tab)
    text = " ".join(tab.inner_text("#details").split())
    assert text.startswith(f"id {2**53 + 1} Given building Predicted building building 75.0% garden 25.0%")
    assert "Area 200 m² Length 20 m Width 10 m Perimeter 60 m" in text
    click_map(tab, 100, 0)
    assert tab.inner_text(".identity") == "id 2"
    click_map(tab, 390, 0)
    assert tab.is_hidden("#card")


def test_each_theme_recolours_the_map_as_its_legend_says(visit, plot):
    tab = visit(toposhape.report(plot.assign(suspicion=[0, 0, 0.9, 0.1]), "code"))
    for theme, entry in {
        "Suspicion": "0.8 or more",
        "Given": "water",
        "Confidence": "50 to 70%",
        "Error": "differs",
    }.items():
        tab.click(f"#themes button:text-is('{theme}')")
        swatch = tab.eval_on_selector(f"#legend [title='{entry}'] .swatch", "swatch => swatch.style.background")
        assert colour_at(tab, 0, -324) == "#" + bytes(map(int, re.findall(r"\d+", swatch))).hex()


def test_the_list_flies_to_each_doubtful_polygon(visit, plot):
    tab = visit(toposhape.report(plot, "code"))
    tab.click("#list button")
    assert (tab.inner_text(".identity"), colour_at(tab)) == ("id 3", ROAD)
    tab.keyboard.press("ArrowDown")
    assert (tab.inner_text(".identity"), colour_at(tab)) == ("id 4", WATER)


def test_a_cell_of_the_matrix_shows_its_polygons(visit, plot):
    tab = visit(toposhape.report(plot, "code"))
    tab.get_by_label("Given water, predicted road: 1").click()
    assert tab.locator("#list .note").all_inner_texts() == ["id 3"]
    assert colour_at(tab) == ROAD
    faded = colour_at(tab, 0, 100)
    tab.click("#filter")
    assert faded != colour_at(tab, 0, 100) == GARDEN
    assert tab.locator("#list button").count() == 3


def test_a_suspect_too_small_to_see_gets_a_dot(visit, plot):
    speck = plot[:2].set_geometry([plot.centroid[0].buffer(0.05), plot.envelope[1]], crs=plot.crs)
    tab = visit(toposhape.report(speck.assign(suspicion=[0.9, 0])))
    assert colour_at(tab, -1, -1) == colour_at(tab, 1, 1) != colour_at(tab, 8, 8)


def test_hostile_text_stays_text(visit, plot):
    hostile = "</script><img src=x onerror=\"document.title='run'\"><!-- {{ 1 }}"
    result = plot.assign(id=hostile, code=hostile, pred_class=hostile, reason=hostile, suspicion=0.5)
    tab = visit(toposhape.report(result, "code", title=hostile, credit=hostile))
    tab.click("#themes button:text-is('Class')")
    tab.click("#confusion button")
    tab.click("#list button")
    for place in "h1", "#credit", "#legend", "#list", "#confusion", "#filter", ".identity", ".reason", ".verdicts":
        assert hostile in tab.text_content(place)
    assert (tab.title(), tab.locator("img").count()) == (hostile, 0)


def test_the_page_works_in_a_notebook_cell_that_is_shown_late(visit, plot):
    tab = visit(f"<meta charset=utf-8><div hidden>{toposhape.report(plot)._repr_html_()}</div>")
    cell = tab.frames[1]
    cell.wait_for_selector("#list button", state="attached")
    tab.eval_on_selector("div", "output => output.hidden = false")
    cell.wait_for_selector("#scale-end:text-is('20 m')")
    assert colour_at(cell) == BUILDING


def test_the_command_writes_a_working_page(visit, tmp_path):
    coded = town(blocks=1)
    coded.to_parquet(tmp_path / "town.parquet")
    words = [
        "evaluate",
        tmp_path / "town.parquet",
        "--label",
        "class",
        "--predicted",
        "class",
        "--report",
        tmp_path / "t.html",
    ]
    assert CliRunner().invoke(main, list(map(str, words))).exit_code == 0
    tab = visit((tmp_path / "t.html").read_text(encoding="utf-8"))
    settle(tab)
    assert sum(map(int, tab.locator("#confusion button").all_inner_texts())) == len(coded)
