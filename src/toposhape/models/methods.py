"""Training and loading a model by the name of its method."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.choices import check_choice
from toposhape.errors import InputError
from toposhape.geometry import Rings
from toposhape.models.base import Model
from toposhape.models.storage import STARTER, damaged, read_model

# Each package has `fit` and `from_parts`, and is imported only when it is used.
METHODS = {"context": "network", "shape": "network", "bayes": "classical", "nearest-mean": "classical"}


def fit(method: str, maps: Sequence[tuple[Rings, Ints]], classes: pa.Array, *, seed: int = 0, **settings: Any) -> Model:
    """Train on maps whose rows are coded by their place in `classes`, or -1."""
    check_choice("method", method, METHODS)
    check_teachable(maps, classes)
    settings = {name: value for name, value in settings.items() if value is not None}
    if METHODS[method] == "network":
        if settings:
            raise InputError(f"`{next(iter(settings))}=` is for the methods bayes and nearest-mean, not {method}.")
        settings = {"seed": seed}
    model: Model = _package(method).fit(method, maps, classes, **settings)
    return model


def check_teachable(maps: Sequence[tuple[Rings, Ints]], classes: pa.Array) -> None:
    """Refuse maps whose polygons have fewer than two classes."""
    taught = np.unique(np.concatenate([codes[(codes >= 0) & rings.present] for rings, codes in maps]))
    if len(taught) < 2:
        found = f"only one class ({classes[int(taught[0])].as_py()!r})" if len(taught) else "no labels"
        raise InputError(f"The polygons have {found}. Label polygons of at least two classes.")


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the bundled model if `path` is "starter"."""
    stored = read_model(STARTER if path == "starter" else path)
    try:
        model: Model = _package(stored.method).from_parts(*stored)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    return model


def _package(method: str) -> Any:
    return import_module(f"toposhape.models.{METHODS[method]}")
