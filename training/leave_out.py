"""Compare designs for the starter model, by scoring each country with a model that saw nothing drawn from it.

Run ``python -m training.leave_out``, with TOPOSHAPE_CORPUS set. It changes no bundled model. The models that
it trains are kept in the cache, so empty that after changing a design.
"""

import argparse
from pathlib import Path

import geopandas
import pandas as pd

import toposhape
from benchmarks.drift import judge, notice_rates
from toposhape.models.network.architecture import Architecture
from training.dataset import CACHE, make_all, open_maps, recipes
from training.starter import LARGE, SHARES, train_starter

FOLDS = (("cz",), ("nl", "us"), ("ch", "fr"))  # the countries that are left out together
DESIGNS = {
    "As surveyed": ({"surveyed": 1}, Architecture()),
    "And redrawn": (SHARES | {"generated": 0}, Architecture()),
    "And generated": (SHARES, Architecture()),
    "And the larger network": (SHARES, LARGE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=float, default=3e6, help="the length of each training")
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder that keeps the maps and the models")
    arguments = parser.parse_args()
    scores = []
    for design, (shares, architecture) in DESIGNS.items():
        for fold in FOLDS:
            saved = arguments.cache / f"{design} without {' '.join(fold)}.toposhape"
            if not saved.exists():
                others = make_all([recipe for recipe in recipes() if recipe.country not in fold], arguments.cache)
                train_starter(others, architecture, arguments.visits, shares).save(saved)
            model = toposhape.load(saved)
            scores += [
                {"design": design, "map": name, "country": name[:2], **judge(model, geopandas.read_parquet(path))}
                for name, path in open_maps().items()
                if name.startswith(fold)
            ]
    by_map = pd.DataFrame(scores)
    table = by_map.pivot_table("accuracy", "design", "country", sort=False)
    print(
        (100 * table.join(by_map.groupby("design")[["accuracy", "confidence"]].mean())).to_string(float_format="%.1f")
    )
    chosen = by_map[by_map.design == list(DESIGNS)[-1]]
    print(chosen.round(3).to_string(), notice_rates(chosen), sep="\n")


if __name__ == "__main__":
    main()
