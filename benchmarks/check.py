"""Which real surveys pass check, and how many planted faults it finds.

Run ``python -m benchmarks.check``, with TOPOSHAPE_CORPUS set. Each trial spoils one polygon, drawn at random from those
of 10 to 1,000 square metres that are at least 2 m wide on average and have neighbours all round.
"""

import argparse
import logging
from collections.abc import Callable

import numpy as np
import shapely
from shapely import affinity

import toposhape
from benchmarks.corpus import corpus_folder
from toposhape.arrays import Array, Ints

Spoiler = Callable[[shapely.Geometry], list[shapely.Geometry]]

# What takes the polygon's place, and the fault that this should give.
SPOILERS: dict[str, tuple[Spoiler, str]] = {
    "Copied": (lambda polygon: [polygon, polygon], "duplicate"),
    "Grown by 0.3 m": (lambda polygon: [polygon.buffer(0.3, join_style="mitre")], "overlap"),
    "Moved by 0.5 m": (lambda polygon: [affinity.translate(polygon, 0.4, 0.3)], "overlap"),
    "Shrunk by 0.3 m": (lambda polygon: [polygon.buffer(-0.3, join_style="mitre")], "gap"),
    "Removed": (lambda polygon: [], "gap"),
}


def victims(polygons: Array, count: int) -> Ints:
    areas, tree, chosen = shapely.area(polygons), shapely.STRtree(polygons), []
    suitable = np.flatnonzero((areas > 10) & (areas < 1000) & (areas > shapely.length(polygons)))
    for row in np.random.default_rng(0).permutation(suitable):
        surroundings = polygons[row].buffer(1)
        covered = shapely.area(shapely.intersection(surroundings, polygons[tree.query(surroundings)])).sum()
        if covered > 0.98 * surroundings.area:
            chosen.append(row)
        if len(chosen) == count:
            break
    return np.array(chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="of each kind, on each map")
    trials = parser.parse_args().trials
    logging.getLogger("toposhape").setLevel(logging.ERROR)
    found: dict[str, list[list[bool]]] = {"With no holes": [], "With holes": []}
    for path in sorted(
        path for folder in ("os", "open", "more") for path in corpus_folder().glob(f"{folder}/*.parquet")
    ):
        if path.stem.endswith("miscoded"):
            continue
        sound = toposhape.check(path)
        print(f"{path.stem}: {'passes' if sound else sound.counts}, with {sound.unmapped_holes} holes excused")
        polygons = sound.map.polygons().rings.to_shapely()
        for row in victims(polygons, trials):
            found["With holes" if sound.unmapped_holes else "With no holes"].append([
                toposhape.check([*np.delete(polygons, row), *spoil(polygons[row])], units="m").counts[fault]
                > sound.counts[fault]
                for spoil, fault in SPOILERS.values()
            ])  # fmt: skip
    print("\n| Maps | Trials |", " | ".join(SPOILERS), "|\n|---|" + "---:|" * (1 + len(SPOILERS)))
    for name, results in found.items():
        print(f"| {name} | {len(results)} |", " | ".join(f"{share:.0%}" for share in np.mean(results, axis=0)), "|")


if __name__ == "__main__":
    main()
