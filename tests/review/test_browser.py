"""The review page in real Chromium."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import geopandas as gpd
import pytest

from tests.browser import chromium, click_map, colour_at, open_tab, settle
from toposhape.palette import class_colours

BUILDING, ROAD = class_colours(["building", "road"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, address):
    with open_tab(browser, address) as tab:
        settle(tab)
        yield tab


def press(tab, key):
    """Press a key, and return the id of the polygon that is then on show."""
    tab.keyboard.press(key)
    tab.wait_for_selector("#answers:not([aria-busy=true])")
    return tab.text_content(".identity").removeprefix("id ")


def finish(tab, session):
    tab.click("#finish")
    tab.wait_for_selector("#status:has-text('You can close')")
    out = gpd.read_parquet(session.out).query("pred_from == 'reviewed'")
    return dict(zip(out.id, out.pred_class, strict=True))


def test_one_key_accepts_gives_a_class_skips_or_undoes(tab, session, finished):
    assert tab.inner_text(".identity") == "id d"
    assert [press(tab, key) for key in ["Enter", "s", "1", "u", "2"]] == ["e", "f", "g", "f", "g"]
    assert finish(tab, session) == {"d": "building", "f": "road"}
    assert finished.wait(30)


def test_a_suspect_code_is_kept_or_changed(tab, session):
    tab.click("#queues button:text-is('Suspect')")
    assert tab.inner_text(".reason") == "odd"
    assert [press(tab, "k"), press(tab, "k")] == ["b", "c"]
    assert tab.inner_text("#accept-name") == "Change to building"
    press(tab, "Enter")
    assert tab.inner_text("#hint").startswith("Nothing is waiting")
    assert finish(tab, session) == dict.fromkeys("abc", "building")


def test_an_added_class_gets_a_key_and_stays_text(tab, session):
    hostile = "<img src=x onerror=alert(1)>"
    press(tab, "n")
    tab.keyboard.type(hostile)
    assert [press(tab, "Enter"), press(tab, "3")] == ["e", "f"]
    assert hostile in tab.text_content("#legend")
    assert tab.locator("img").count() == 0
    assert finish(tab, session) == {"d": hostile, "e": hostile}


def test_retraining_recolours_the_map_but_never_changes_what_enter_means(tab, session, advisers):
    advisers[0].gate.clear()
    assert [press(tab, "2"), press(tab, "2")] == ["e", "f"]
    assert (colour_at(tab), tab.inner_text("#training")) == (BUILDING, "Retraining…")
    advisers[0].gate.set()
    tab.wait_for_selector("#training:text-is('Up to date')")
    assert (colour_at(tab), tab.inner_text("#accept-name")) == (ROAD, "Accept building")
    press(tab, "Enter")
    assert finish(tab, session)["f"] == "building"


def test_any_polygon_can_be_clicked_and_a_reload_keeps_the_work(tab):
    click_map(tab, -100)
    assert tab.inner_text(".identity") == "id c"
    press(tab, "1")
    tab.reload()
    settle(tab)
    assert (tab.inner_text("#reviewed"), press(tab, "u"), colour_at(tab)) == ("1", "c", ROAD)


def test_a_decision_that_does_not_arrive_is_not_acknowledged(tab):
    tab.context.set_offline(True)
    assert press(tab, "1") == "d"
    assert (tab.inner_text("#reviewed"), tab.get_attribute("#status", "class")) == ("0", "problem")


def test_another_page_can_neither_read_nor_send_even_if_it_knows_the_address(browser, address, session, tmp_path):
    attempts = """async (address) => {
        const body = JSON.stringify({ polygon: 3, name: "road" });
        const headers = { "Content-Type": "application/json" };
        const results = await Promise.allSettled([
            fetch(address + "polygons"),
            fetch(address + "polygons", { mode: "no-cors" }),
            fetch(address + "decide", { method: "POST", body, headers }),
            fetch(address + "decide", { method: "POST", body, mode: "no-cors" }),
            fetch(address + "save", { method: "POST", mode: "no-cors" }),
        ]);
        const frame = Object.assign(document.createElement("iframe"), { src: address });
        await new Promise((loaded) => document.body.append(Object.assign(frame, { onload: loaded })));
        return results.map(({ status }) => status);
    }"""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        with open_tab(browser, f"http://127.0.0.1:{other.server_port}/") as tab:
            assert set(tab.evaluate(attempts, address)) == {"rejected"}
            assert tab.frames[1].locator("#map").count() == 0
        other.shutdown()
    assert (session.changes(0)["revision"], session.out.exists()) == (0, False)
