"""Real headless Chromium, for the tests of both pages."""

import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def settle(tab):
    """Wait until the map has stopped moving and is painted in full."""
    tab.wait_for_selector("#map[aria-busy=false]")


@contextmanager
def open_tab(browser, address, **settings):
    """A tab that fails the test if a script throws. Flights are instant."""
    errors = []
    with browser.new_context(viewport={"width": 1200, "height": 800}, reduced_motion="reduce", **settings) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(address)
        yield tab
    assert errors == []


def colour_at(tab, right=0, down=0):
    """The hex colour of the map at so many pixels from its middle."""
    settle(tab)
    pixel = tab.eval_on_selector(
        "#map",
        "(map, [x, y]) => [...map.getContext('2d').getImageData(map.width / 2 + x, map.height / 2 + y, 1, 1).data]",
        [right, down],
    )
    return "#" + bytes(pixel[:3]).hex()


def click_map(tab, right=0, down=0):
    settle(tab)
    box = tab.locator("#map").bounding_box()
    tab.mouse.click(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down)
