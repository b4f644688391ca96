"""Train the bundled model, from the corpus's open maps alone.

Run ``python -m training.starter``, with TOPOSHAPE_CORPUS set. With ``--leave-out`` it writes nothing, and instead
scores each town with a model that saw neither it nor any redrawing of it.
"""

import argparse
import dataclasses
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from toposhape.models.network.atlas import Atlas

import toposhape
from toposhape.geometry import Rings, rings_of
from toposhape.models.network import NetworkModel
from toposhape.models.network.layers import Pass, softmax
from toposhape.models.network.training import train
from toposhape.models.storage import STARTER
from training.plots import redraw

CLASSES = ["building", "land", "road", "roadside", "water"]
CREDIT = "BGT, Kadaster / PDOK; Kanton Solothurn, Amt für Geoinformation; Czech DTM, ČÚZK"

# Every context model starts from this one's weights, and learning finer kinds first makes them a better start.
# Each kind has its class and a pattern for the publishers' codes.
KINDS = {
    "garden": ("land", "garden|erf$|Gartenanlage|zahrada|yard"),
    "paved": ("land", "verhard(?:ing)?$|befestigt|parkeer|parkov"),
    "wood": ("land", "bos$|Wald|bestockt|hout|struik|heide"),
    "path": ("roadside", "alley"),
    "verge": ("roadside", "verge|berm"),
    "shed": ("building", "outbuilding"),
} | {name: (name, "(?!)") for name in CLASSES}

REDRAWINGS = 6
COPIES_AS_SURVEYED = 2
EFFORT = 0.6
# The network is surer than it should be on a town that it has not seen. --leave-out shows how well this corrects it.
TEMPERATURE = 1.3


def kinds_of(town: geopandas.GeoDataFrame) -> np.ndarray:
    kinds = town["general"].copy()
    for kind, (general, pattern) in KINDS.items():
        kinds[(town["general"] == general) & town["source_class"].str.contains(pattern, na=False)] = kind
    return pd.Index(list(KINDS)).get_indexer(kinds)


def versions_of(path: Path, cache: Path | None) -> list[geopandas.GeoDataFrame]:
    """The town as it was surveyed, and then redrawn in several ways."""
    town = geopandas.read_parquet(path)
    versions = [town] * COPIES_AS_SURVEYED
    for seed in range(REDRAWINGS):
        kept = cache / f"{path.stem}-{seed}.parquet" if cache else None
        versions.append(geopandas.read_parquet(kept) if kept and kept.exists() else redraw(town, seed))
        if kept and not kept.exists():
            versions[-1].to_parquet(kept)
    return versions


def train_starter(towns: list[geopandas.GeoDataFrame], effort: float) -> NetworkModel:
    maps = [(rings_of(town.geometry), kinds_of(town)) for town in towns]
    return merged(train("context", maps, pa.array(list(KINDS)), seed=0, start=None, effort=effort), maps)


def merged(fine: NetworkModel, maps: list[tuple[Rings, np.ndarray]]) -> NetworkModel:
    """The model with a last layer that gives the classes, and all that it learnt about kinds left as it is."""
    class_of_kind = np.array([CLASSES.index(general) for general, _ in KINDS.values()])
    atlas = Atlas([rings for rings, _ in maps], linked=True, scaling=fine.scaling)
    states = atlas.states(fine.weights)[::3]
    hidden_width = len(fine.weights["head.out"])
    hidden = Pass(fine.weights | {"head.out": np.eye(hidden_width, dtype=np.float32)}).head(states)[0]
    targets = softmax(hidden @ fine.weights["head.out"]) @ np.eye(len(CLASSES))[class_of_kind]
    # Soft targets, as one weighted row for each class.
    rows, classes = np.nonzero(targets > 1e-3)
    last_layer = LogisticRegression(fit_intercept=False, max_iter=1000).fit(
        hidden[rows], classes, targets[rows, classes]
    )
    counts = np.array(fine.facts["per_class"])
    of_class = (class_of_kind == np.arange(len(CLASSES))[:, None]) * counts
    weights = fine.weights | {
        "head.out": (last_layer.coef_.T / TEMPERATURE).astype(np.float32, order="C"),
        "codes": (of_class / of_class.sum(axis=1, keepdims=True) @ fine.weights["codes"]).astype(np.float32),
    }
    doubt = float(1 - softmax(hidden @ weights["head.out"]).max(axis=1).mean())
    return dataclasses.replace(
        fine,
        classes=pa.array(CLASSES),
        weights=weights,
        familiarity=fine.familiarity._replace(doubt=doubt),
        facts=fine.facts | {"per_class": of_class.sum(axis=1).tolist(), "credit": CREDIT},
    )


def score_left_out(towns: dict[str, list[geopandas.GeoDataFrame]], effort: float) -> None:
    print("| Town left out | Polygons | Accuracy | Always the commonest | Building F1 | Mean confidence |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, (town, *_) in towns.items():
        model = train_starter([version for other in towns if other != name for version in towns[other]], effort)
        coded = toposhape.classify(town, model).dropna(subset="general")
        accuracy, commonest = (
            (coded.pred_class == coded.general).mean(),
            coded.general.value_counts(normalize=True).max(),
        )
        building = f1_score(coded.general == "building", coded.pred_class == "building")
        shares = " | ".join(f"{100 * share:.1f}" for share in (accuracy, commonest, building, coded.pred_conf.mean()))
        print(f"| {name} | {len(coded):,} | {shares} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leave-out", action="store_true", help="score each town in turn, and write nothing")
    parser.add_argument("--effort", type=float, default=EFFORT, help="scales the length of training")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the redrawn maps between runs")
    parser.add_argument("--out", type=Path, default=STARTER)
    arguments = parser.parse_args()
    paths = sorted(Path(os.environ["TOPOSHAPE_CORPUS"], "open").glob("*.parquet"))
    with ProcessPoolExecutor() as pool:
        versions = pool.map(versions_of, paths, [arguments.cache] * len(paths))
        towns = {path.stem: town for path, town in zip(paths, versions, strict=True)}
    if arguments.leave_out:
        score_left_out(towns, arguments.effort)
    else:
        model = train_starter([version for town in towns.values() for version in town], arguments.effort)
        model.save(arguments.out, overwrite=True)


if __name__ == "__main__":
    main()
