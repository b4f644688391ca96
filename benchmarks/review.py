"""How many decisions review's choice of polygons saves, with true labels standing in for the person.

Run ``python -m benchmarks.review``, with TOPOSHAPE_CORPUS set. Both ways of choosing go through a real review of a map
with no codes. Each is scored on the polygons that are still predicted in its output.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np

from toposhape.files import open_map
from toposhape.reviewing.run import open_session

_CHOSEN, _RANDOM = (100, 200, 300, 400, 500), (200, 500, 1_000)


def accuracies(town, truth, choose, totals, seed):
    """The accuracy after each total of decisions. `choose` names the next polygons, given how many are decided."""
    with TemporaryDirectory() as folder, open_session(open_map(town), Path(folder, "o.parquet"), seed=seed) as session:
        decided = 0
        for total in totals:
            while decided < total:
                polygons = choose(session, decided)[: total - decided]
                with session.lock:  # so that one retraining sees the whole batch
                    for polygon in polygons:
                        session.decide(polygon, truth[session.excerpt.rows[polygon]])
                session.settle()
                decided += len(polygons)
            session.save()
            rest = geopandas.read_parquet(session.out).query("pred_from == 'predicted'")
            yield (rest.pred_class == truth[rest.index]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", default="os/swindon-test", help="within the corpus; every polygon needs a label")
    parser.add_argument("--label", default="class")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=20, help="decisions between retrainings")
    chosen = parser.parse_args()
    town = geopandas.read_parquet(Path(os.environ["TOPOSHAPE_CORPUS"], f"{chosen.map}.parquet"))
    truth = town[chosen.label].to_numpy()

    def from_queue(session, decided):
        return session.changes(0)["state"]["queues"][0]["polygons"][: chosen.batch]

    def at_random(seed):
        order = np.random.default_rng(seed).permutation(len(town)).tolist()
        return lambda session, decided: order[decided:]

    print("| Polygons | Decisions | Accuracy on the rest | Range over seeds |\n|---|---:|---:|---:|")
    for name, chooser, totals in ("At random", at_random, _RANDOM), ("From the queue", lambda _: from_queue, _CHOSEN):
        runs = [list(accuracies(town, truth, chooser(seed), totals, seed)) for seed in range(chosen.seeds)]
        for total, scores in zip(totals, np.transpose(runs), strict=True):
            print(
                f"| {name} | {total:,} | {scores.mean():.1%} | {scores.min():.1%} to {scores.max():.1%} |", flush=True
            )


if __name__ == "__main__":
    main()
