"""Train the bundled models, from the corpus's open maps and from generated ones.

Run ``python -m training.starter starter backbone``, with TOPOSHAPE_CORPUS set.
"""

import argparse
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.geometry import rings_of
from toposhape.geometry.fingerprints import shape_fingerprints
from toposhape.models.drift import DriftStats, Novelty
from toposhape.models.network import NetworkModel
from toposhape.models.network.architecture import Architecture, Params
from toposhape.models.network.dataset import GraphDataset
from toposhape.models.network.features import NODE_FEATURES
from toposhape.models.network.loss import Targets
from toposhape.models.network.trainer import Hyperparameters, Trainer
from toposhape.models.storage import BACKBONE, STARTER
from toposhape.tiles import Polygons
from training.dataset import CACHE, Recipe, make_all, open_maps, recipes

CLASSES = ["building", "land", "road", "roadside", "water"]
CREDIT = (
    "BGT, Kadaster / PDOK; Kanton Solothurn, Amt für Geoinformation; ČÚZK; DGFiP (French cadastre); "
    "City of Cambridge GIS"
)

# Every context model starts from this one's weights, and learning finer kinds first makes them a better start.
# Each kind has its class and a pattern for the source classes. The last kind that matches wins.
KINDS = {name: (name, "") for name in CLASSES} | {
    "garden": ("land", "garden|plot|erf$|Gartenanlage|zahrada|yard|nádvoří"),
    "paved": ("land", "verhard(?:ing)?$|befestigt|park(?:eer|ov|ing)|drive|inrit|nájezd|crossover|plaza"),
    "wood": ("land", "bos$|Wald|bestockt|hout|struik|heide|lesní|wood"),
    "path": ("roadside", "alley|path$"),
    "verge": ("roadside", "verge|berm"),
    "shed": ("building", "outbuilding|léger"),
    "pool": ("water", "pool|piscine|Wasserbecken"),
}

# The share of training that goes to the maps made in each way.
SHARES = {"surveyed": 0.19, "varied": 0.31, "plots": 0.12, "cadastre": 0.06, "generated": 0.32}
# The maps of five countries need a larger network than any one survey does.
LARGE = Architecture(
    NODE_FEATURES,
    layers=5,
    node_dim=48,
    edge_dim=12,
    message_dim=32,
    node_hidden=96,
    edge_hidden=32,
    update_hidden=64,
    head_hidden=64,
)
# The file of each model, its architecture, and the length of its training in visits to a polygon.
MODELS = {"starter": (STARTER, LARGE, 36e6), "backbone": (BACKBONE, Architecture(), 12e6)}
HYPERPARAMETERS = Hyperparameters(
    most_steps=10**6, learning_rate=0.03, weight_decay=0.03, class_balance=0, epochs_per_augmentation=8
)
LAST_STAGE, LAST_LEARNING_RATE = 0.06, 0.003  # its share of the visits, in which the kinds give way to the classes
# The network is surer than it should be on a map that it has not seen. training.leave_out shows how much.
TEMPERATURE = 1.2
# The starter trains for long enough to learn its maps nearly by heart, and so needs more. This one brings its
# confidence within a point of its accuracy on Swindon. The uncertainty to expect of it lies between that on its own
# maps, 0.08, and that on countries left out, 0.13.
STARTER_TEMPERATURE, STARTER_UNCERTAINTY = 1.7, 0.1

Maps = Mapping[Recipe, geopandas.GeoDataFrame]


def kinds_of(rows: geopandas.GeoDataFrame) -> Ints:
    """The number in KINDS of each polygon, or -1."""
    kinds = np.full(len(rows), -1, np.int32)
    which, source_classes = pd.factorize(rows.source_class.fillna(""))
    for number, (general, pattern) in enumerate(KINDS.values()):
        kinds[(rows.general == general) & source_classes.str.contains(pattern)[which]] = number
    return kinds


def sampling_weights(sizes: Mapping[Recipe, int], shares: Mapping[str, float]) -> dict[Recipe, float]:
    """How often to draw each labelled polygon of each map, given the number of them.

    Within one way of making maps, a map counts as the square root of its size, so that no large one rules.
    """
    totals: Counter[str] = Counter()
    for recipe, size in sizes.items():
        totals[recipe.way] += size**0.5
    return {recipe: shares[recipe.way] / totals[recipe.way] / size**0.5 for recipe, size in sizes.items()}


def train_starter(
    maps: Maps, architecture: Architecture, visits: float, shares: Mapping[str, float] = SHARES
) -> NetworkModel:
    """A network trained from random weights, first on the kinds and then on the classes."""
    kinds = {recipe: kinds_of(rows) for recipe, rows in maps.items() if shares.get(recipe.way)}
    weights = sampling_weights({recipe: int((codes >= 0).sum()) for recipe, codes in kinds.items()}, shares)
    polygons = [
        Polygons(rings_of(maps[recipe].geometry), {"codes": codes, "weight": np.full(len(codes), weights[recipe])})
        for recipe, codes in kinds.items()
    ]
    dataset, random = GraphDataset(polygons, architecture), np.random.default_rng(0)
    params = dataset.architecture.initial_params(len(KINDS), random)

    def fit(codes: Ints, share: float, settings: Hyperparameters) -> None:
        settings = replace(settings, epochs=share * visits / len(dataset))
        targets = Targets.from_codes(codes, len(params["label_embedding"]), balance=settings.class_balance)
        Trainer(params, dataset, len(dataset), settings, random).fit(targets)

    fit(dataset.codes, 1 - LAST_STAGE, HYPERPARAMETERS)
    class_of_kind = np.array([CLASSES.index(general) for general, _ in KINDS.values()])
    counts = np.eye(len(CLASSES))[class_of_kind].T * np.bincount(dataset.codes + 1, minlength=len(KINDS) + 1)[1:]
    mean_of_kinds = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
    params["head.output"] = params["head.output"] @ mean_of_kinds.T
    params["label_embedding"] = mean_of_kinds @ params["label_embedding"]
    classes = np.where(dataset.codes < 0, -1, class_of_kind[dataset.codes]).astype(np.int32)
    fit(classes, LAST_STAGE, replace(HYPERPARAMETERS, learning_rate=LAST_LEARNING_RATE))

    params["head.output"] /= TEMPERATURE
    drift, novelty = drift_of(dataset, params)
    per_class = counts.sum(axis=1).astype(int).tolist()
    facts = {"polygons": len(dataset), "labelled": sum(per_class), "per_class": per_class, "seed": 0, "credit": CREDIT}
    return NetworkModel(
        "context", pa.array(CLASSES), dataset.architecture, params, dataset.scaler, drift, facts, novelty
    )


def drift_of(dataset: GraphDataset, params: Params) -> tuple[DriftStats, Novelty | None]:
    """What is usual among the polygons, each counted as often as training draws it."""
    weight = dataset.column("weight", 1)
    drawn = np.random.default_rng(0).choice(len(dataset), 50_000, p=weight / weight.sum())
    outputs = {name: values[drawn] for name, values in dataset.predict(params).items()}
    features = outputs["drift_features"]
    novelty = Novelty.fit(outputs["embeddings"], features, outputs["logits"])
    return DriftStats.from_features(features, outputs["probabilities"]), novelty


def surveyed_fingerprints() -> Ints:
    """By which the starter knows the published maps that it learnt from, and calls a score on one a training score."""
    towns = (geopandas.read_parquet(path).dropna(subset="general") for path in open_maps().values())
    return np.unique(np.concatenate([shape_fingerprints(rings_of(town.geometry)) for town in towns]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder that keeps the maps between runs")
    arguments = parser.parse_args()
    maps = make_all(recipes(), arguments.cache)
    for path, architecture, visits in map(MODELS.get, arguments.models):
        model = train_starter(maps, architecture, visits)
        if path == STARTER:
            model.params["head.output"] *= TEMPERATURE / STARTER_TEMPERATURE
            model.drift = model.drift._replace(uncertainty=STARTER_UNCERTAINTY)
            model.fingerprints = surveyed_fingerprints()
        model.save(path, overwrite=True)


if __name__ == "__main__":
    main()
