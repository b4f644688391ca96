"""Ways to put wrong codes into a map. Each returns the labels with about one in fifty changed."""

import geopandas
import numpy as np
import pandas as pd

import toposhape

_SHARE = 0.02
_STREET_CLASSES = ["road", "roadside"]
_STREET_LENGTH = 8  # polygons


def from_neighbours(town: geopandas.GeoDataFrame, label: str, random: np.random.Generator) -> pd.Series:
    """Polygons take the class of a neighbour."""
    labels, graph = town[label].copy(), toposhape.neighbour_graph(town)
    graph["theirs"] = labels[graph.neighbour].to_numpy()
    unlike = graph[
        labels[graph.focal].notna().to_numpy() & graph.theirs.notna() & (labels[graph.focal].to_numpy() != graph.theirs)
    ]
    slips = unlike.groupby("focal").sample(1, random_state=random).sample(int(_SHARE * len(town)), random_state=random)
    labels[slips.focal] = slips.theirs.to_numpy()
    return labels


def uniformly(town: geopandas.GeoDataFrame, label: str, random: np.random.Generator) -> pd.Series:
    """Polygons take any other class."""
    labels = town[label].copy()
    classes, chosen = (
        pd.Index(labels.dropna().unique()),
        labels.dropna().sample(int(_SHARE * len(town)), random_state=random),
    )
    labels[chosen.index] = classes[
        (classes.get_indexer(chosen) + random.integers(1, len(classes), len(chosen))) % len(classes)
    ]
    return labels


def whole_streets(town: geopandas.GeoDataFrame, label: str, random: np.random.Generator) -> pd.Series:
    """Connected runs of road and roadside all take one other class, so that the wrong codes bear one another out."""
    labels = town[label].copy()
    streets = town[labels.isin(_STREET_CLASSES)]
    touching = toposhape.neighbour_graph(streets).groupby("focal").neighbour.agg(list)
    others = labels[~labels.isin(_STREET_CLASSES)].dropna().unique()
    while (labels != town[label])[streets.index].sum() < _SHARE * len(town):
        street = [random.choice(touching.index)]
        for polygon in street:
            street += [other for other in touching[polygon] if other not in street][: _STREET_LENGTH - len(street)]
        labels[street] = random.choice(others)
    return labels
