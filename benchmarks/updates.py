"""How well a change-only update is classified alone, in its context, and merged into its base by hand.

Run ``python -m benchmarks.updates``, with TOPOSHAPE_CORPUS set. The changes are polygons of swindon-test, drawn at
random. In the base, each of them has an older outline: its convex hull.
"""

import argparse
import logging

import geopandas
import numpy as np

import toposhape
from benchmarks.corpus import MODEL_HELP, corpus_map, swindon_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument("--changes", type=int, default=200)
    chosen = parser.parse_args()
    logging.getLogger("toposhape").setLevel(logging.ERROR)
    model = swindon_model(chosen.model)
    town = geopandas.read_parquet(corpus_map("os/swindon-test")).assign(id=lambda town: np.arange(len(town)))
    changes, base = town.dropna(subset="class6").sample(chosen.changes, random_state=0), town.copy()
    base.loc[changes.index, "geometry"] = changes.convex_hull
    results = {
        "Alone": toposhape.classify(changes, model),
        "With --context": toposhape.classify(changes, model, context=base, id="id"),
        "Merged by hand": toposhape.classify(town, model).loc[changes.index],
    }
    print("| The changes | Accuracy | The same class as merged by hand |\n|---|---:|---:|")
    for name, result in results.items():
        same = result["pred_class"] == results["Merged by hand"]["pred_class"]
        print(f"| {name} | {(result['pred_class'] == changes['class6']).mean():.1%} | {same.mean():.1%} |")


if __name__ == "__main__":
    main()
