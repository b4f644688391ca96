"""The folder of real maps that TOPOSHAPE_CORPUS names."""

import os
import sys
from pathlib import Path

import toposhape

MODEL_HELP = "a class6 model of swindon-train; by default one is trained"


def corpus_folder() -> Path:
    if not os.environ.get("TOPOSHAPE_CORPUS"):
        sys.exit("Set TOPOSHAPE_CORPUS to the folder of real maps.")
    return Path(os.environ["TOPOSHAPE_CORPUS"]).absolute()


def corpus_map(name: str) -> Path:
    """The file of a map such as "os/swindon-test"."""
    return corpus_folder() / f"{name}.parquet"


def swindon_model(path: str | None) -> toposhape.Model:
    """The model that a benchmark's ``--model`` names, or else a new one."""
    return toposhape.load(path) if path else toposhape.train(corpus_map("os/swindon-train"), "class6")
