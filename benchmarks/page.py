"""How the report page behaves with a large map, in headless Chromium with no GPU.

Run ``python -m benchmarks.page``, with TOPOSHAPE_CORPUS set and chromium on PATH. Times are the CPU time of the page's
main thread, which decodes and paints the map, so they change little on a busy machine.
"""

import argparse
import tempfile
from pathlib import Path

from playwright.sync_api import BrowserContext

from benchmarks.speed import run
from tests.browser import launched, settle

_FRAMES = 40
_PAN = """async (frames) => {
    for (let frame = 0; frame < frames; frame++) {
        const key = frame % 2 ? "ArrowLeft" : "ArrowRight";
        document.getElementById("map").dispatchEvent(new KeyboardEvent("keydown", { key }));
        await new Promise(requestAnimationFrame);
    }
}"""


def timings(browser: BrowserContext, page: Path) -> tuple[float, float, float]:
    """Seconds to open the page and to paint it, to pan a frame at that scale, and to fly to a listed polygon."""
    tab = browser.new_page()
    tab.set_viewport_size({"width": 1400, "height": 860})
    tab.emulate_media(reduced_motion="no-preference")
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def clock() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(float(metric["value"]) for metric in metrics if metric["name"] == "TaskDuration")

    tab.goto(page.as_uri())
    settle(tab)
    opened = clock()
    tab.evaluate(_PAN, _FRAMES)
    panned = clock()
    tab.click("#list button")
    settle(tab)
    return opened, (panned - opened) / _FRAMES, clock() - panned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200_000)
    parser.add_argument("--model", default="starter")
    chosen = parser.parse_args()
    print("| Map | Polygons | Open and paint | A frame of panning | Fly to a polygon |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        for name in "swindon", "dutch":
            tiled, page = Path(folder, f"{name}.parquet"), Path(folder, f"{name}.html")
            run("benchmarks.maps", name, chosen.count, tiled)
            run("toposhape", "classify", tiled, "--model", chosen.model, "-o", "out.parquet", "--report", page)
            opening, frame, flight = timings(browser, page)
            print(f"| {name} | {chosen.count:,} | {opening:.1f} s | {1000 * frame:.0f} ms | {flight:.2f} s |")


if __name__ == "__main__":
    main()
