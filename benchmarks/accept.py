"""How often accept keeps its promise and how much it accepts, with true labels standing in for the person.

Run ``python -m benchmarks.accept``, with TOPOSHAPE_CORPUS set. Each draw goes through `sample` and `accept`. Polygons
with no true label are context for the classifier, and are then left out.
"""

import argparse
import logging

import geopandas
import numpy as np

import toposhape
from benchmarks.corpus import MODEL_HELP, corpus_map, swindon_model


def trials(coded: geopandas.GeoDataFrame, label: str, size: int, accuracy: float, draws: int) -> list[str]:
    right, shares, kept = coded["pred_class"] == coded[label], [], []
    for seed in range(draws):
        drawn = toposhape.sample(coded, size, seed=seed)
        accepted = toposhape.accept(drawn, coded[label].where(drawn["sampled"]), accuracy=accuracy)["pred_ok"]
        shares.append(accepted.mean())
        kept.append(right[accepted].sum() >= accuracy * accepted.sum())
    return [f"{share:.1%}" for share in (right.mean(), np.mean(shares), np.quantile(shares, 0.1), np.mean(kept))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument("--draws", type=int, default=200)
    chosen = parser.parse_args()
    logging.getLogger("toposhape").setLevel(logging.ERROR)
    model = swindon_model(chosen.model)
    print("| Model | Sample | Promise | Right in all | Accepted, mean | In nine draws of ten | Promise kept |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, used, label, promises in [
        ("Trained", model, "class6", [(400, 0.95), (1000, 0.98), (2000, 0.99)]),
        ("Starter", "starter", "general", [(1000, 0.95)]),
    ]:
        coded = toposhape.classify(corpus_map("os/swindon-test"), used).dropna(subset=label)
        coded = coded[[label, "pred_class", "pred_conf", "geometry"]]
        for size, accuracy in promises:
            print(
                "|",
                " | ".join([name, f"{size:,}", f"{accuracy:.0%}", *trials(coded, label, size, accuracy, chosen.draws)]),
                "|",
            )


if __name__ == "__main__":
    main()
