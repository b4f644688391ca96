"""The yardstick: what a capable analyst assembles today from the best public libraries.

momepy shape measures, OpenCV Hu moments, pyefd Fourier descriptors, libpysal neighbour statistics,
LightGBM, and cleanlab for label errors. Maps are GeoParquet. Each run prints its seconds, imports excluded.

    python -m benchmarks.peer describe MAP OUT
    python -m benchmarks.peer train MAP MODEL --label COLUMN
    python -m benchmarks.peer classify MAP OUT --model MODEL
    python -m benchmarks.peer audit MAP OUT --label COLUMN
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import cv2
import geopandas as gpd
import lightgbm
import momepy
import numpy as np
import pandas as pd
import pyefd
import shapely
from cleanlab.rank import get_label_quality_scores
from libpysal.graph import Graph
from sklearn.model_selection import KFold

MEASURES = [
    "circular_compactness",
    "square_compactness",
    "convexity",
    "rectangularity",
    "shape_index",
    "elongation",
    "corners",
    "equivalent_rectangular_index",
    "fractal_dimension",
    "facade_ratio",
    "compactness_weighted_axis",
    "longest_axis_length",
    "squareness",
    "courtyard_area",
]
OF_NEIGHBOURS = [
    "area",
    "facade_ratio",
    "rectangularity",
    "convexity",
    "elongation",
    "corners",
    "squareness",
    "circular_compactness",
]
TOUCHING_M = 0.12
BOOSTING = {
    "objective": "multiclass",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "feature_fraction": 0.4,
    "lambda_l2": 5,
    "min_sum_hessian_in_leaf": 0.5,
    "max_bin": 63,
    "verbose": -1,
}


def largest_parts(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    parts = frame[[frame.geometry.name]].reset_index(drop=True).explode()
    parts = parts.iloc[np.argsort(parts.area.values)]
    return parts[~parts.index.duplicated(keep="last")].sort_index()


def shape_features(polygons: gpd.GeoDataFrame) -> pd.DataFrame:
    scalars = {"area": polygons.area, "perimeter": polygons.length}
    scalars |= {name: getattr(momepy, name)(polygons) for name in MEASURES}
    rings = [np.asarray(p.exterior.coords) for p in shapely.orient_polygons(polygons.geometry.values)]
    rings = [ring - ring[0] for ring in rings]  # OpenCV takes float32, which cannot hold map coordinates
    hu = [cv2.HuMoments(cv2.moments(ring.astype("float32"))).ravel() for ring in rings]
    fourier = [np.abs(pyefd.elliptic_fourier_descriptors(ring, order=8, normalize=True)).ravel()[3:] for ring in rings]
    tables = [pd.DataFrame(scalars), pd.DataFrame(hu).add_prefix("hu"), pd.DataFrame(fourier).add_prefix("efd")]
    return pd.concat(tables, axis=1)


def all_features(frame: gpd.GeoDataFrame) -> np.ndarray:
    polygons = largest_parts(frame)
    shape = shape_features(polygons)
    graph = Graph.build_fuzzy_contiguity(polygons, buffer=TOUCHING_M)
    context = [
        graph.cardinalities,
        momepy.neighbors(polygons, graph, weighted=True),
        momepy.alignment(momepy.orientation(polygons), graph),
        *(graph.describe(shape[name], statistics=["mean", "min", "max", "median"]) for name in OF_NEIGHBOURS),
    ]
    return np.nan_to_num(np.column_stack([shape, *context]).astype(float), posinf=0, neginf=0)


def fit(features: np.ndarray, codes: np.ndarray, n_classes: int) -> lightgbm.Booster:
    known = codes >= 0
    return lightgbm.train(BOOSTING | {"num_class": n_classes}, lightgbm.Dataset(features[known], codes[known]), 150)


def describe(frame: gpd.GeoDataFrame, args: argparse.Namespace) -> None:
    frame.join(shape_features(largest_parts(frame))).to_parquet(args.out)


def train(frame: gpd.GeoDataFrame, args: argparse.Namespace) -> None:
    codes, classes = pd.factorize(frame[args.label])
    booster = fit(all_features(frame), codes, len(classes))
    args.out.write_text(json.dumps({"classes": list(classes), "trees": booster.model_to_string()}))


def classify(frame: gpd.GeoDataFrame, args: argparse.Namespace) -> None:
    model = json.loads(args.model.read_text())
    chances = lightgbm.Booster(model_str=model["trees"]).predict(all_features(frame))
    frame.assign(pred_class=np.array(model["classes"])[chances.argmax(1)], pred_conf=chances.max(1)).to_parquet(
        args.out
    )


def audit(frame: gpd.GeoDataFrame, args: argparse.Namespace) -> None:
    codes, classes = pd.factorize(frame[args.label])
    features, known = all_features(frame), codes >= 0
    chances = np.zeros((len(frame), len(classes)))
    for seen, unseen in KFold(5, shuffle=True, random_state=0).split(features):
        chances[unseen] = fit(features[seen], codes[seen], len(classes)).predict(features[unseen])
    suspicion = np.full(len(frame), np.nan)
    suspicion[known] = 1 - get_label_quality_scores(codes[known], chances[known])
    frame.assign(pred_class=np.array(classes)[chances.argmax(1)], suspicion=suspicion).to_parquet(args.out)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (describe, train, classify, audit)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("map", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--label")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    jobs[arguments.job](gpd.read_parquet(arguments.map).reset_index(drop=True), arguments)
    print(f"{time.perf_counter() - started:.2f}")
