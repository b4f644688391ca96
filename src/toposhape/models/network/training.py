"""From coded maps to a calibrated model."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.models.drift import DriftStats
from toposhape.models.folds import deal_folds
from toposhape.models.network.architecture import PER_CLASS, Architecture, Params
from toposhape.models.network.calibration import fit_temperature, match_confidence, usual_temperature
from toposhape.models.network.dataset import GraphDataset
from toposhape.models.network.dropout import Dropout
from toposhape.models.network.layers import softmax
from toposhape.models.network.loss import Targets
from toposhape.models.network.model import NetworkModel
from toposhape.models.network.probe import probe, probe_accuracy, probe_features
from toposhape.models.network.self_training import self_train
from toposhape.models.network.trainer import Hyperparameters, Trainer
from toposhape.tiles import Bundle, Polygons

CONTEXT = Hyperparameters()
# A lone polygon has no neighbours to make up for a lost feature, and its network is cheap.
SHAPE = Hyperparameters(epochs=150, most_steps=4000, epochs_per_augmentation=15, dropout=Dropout(input_noise=0.12))

_HELD_OUT, _MOST_HELD_OUT, _HELD_OUT_BLOCKS = 0.1, 3000, 24
_CALIBRATE_AT = 0.75  # of the schedule, after which the held-out labels are learnt too
_SPARSE = 0.3  # a map with a smaller share of its polygons coded is also learnt from by self-training
_ERRORS_LEFT = 0.75  # about this share of the linear probe's errors survives self-training


def train(
    maps: Sequence[Polygons],
    classes: pa.Array,
    start: NetworkModel | Architecture,
    *,
    seed: int,
    hyperparameters: Hyperparameters | None = None,
) -> NetworkModel:
    """Train a network from random weights, or from those of a model of any classes (transfer learning).

    A column "weight" of the maps, if there is one, says how often each polygon is drawn.
    """
    random = np.random.default_rng(seed)
    dataset = dataset_for(maps, start, seed)
    params, codes = initial_params(start, len(classes), random), dataset.codes
    if isinstance(start, NetworkModel) and np.mean(codes >= 0) < _SPARSE:
        outputs, unseen = _from_few_labels(params, dataset, probe_features(dataset, start.params), random)
    else:
        settings = hyperparameters or (CONTEXT if dataset.architecture.layers else SHAPE)
        outputs, unseen = _from_many_labels(params, dataset, settings, random, seed)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    facts = {"polygons": len(dataset), "labelled": int(counts.sum()), "per_class": counts.tolist(), "seed": seed}
    method = "context" if dataset.architecture.layers else "shape"
    drift = DriftStats.from_features(outputs["drift_features"], unseen)
    return NetworkModel(method, classes, dataset.architecture, params, dataset.scaler, drift, facts)


def dataset_for(maps: Sequence[Polygons], start: NetworkModel | Architecture, seed: int) -> GraphDataset:
    """The maps, as the network that training starts from reads them."""
    if isinstance(start, Architecture):
        return GraphDataset(maps, start, seed=seed)
    return GraphDataset(maps, start.architecture, start.scaler, seed)


def initial_params(start: NetworkModel | Architecture, classes: int, random: np.random.Generator) -> Params:
    """Random weights, or a model's with a new head."""
    if isinstance(start, Architecture):
        return start.initial_params(classes, random)
    kept = {name: values.copy() for name, values in start.params.items() if name not in PER_CLASS}
    return start.architecture.initial_params(classes, random) | kept


def _from_many_labels(
    params: Params, dataset: GraphDataset, settings: Hyperparameters, random: np.random.Generator, seed: int
) -> tuple[Bundle, Floats]:
    """Supervised learning. Returns the outputs that it calibrated on, and the probabilities of the held-out labels."""
    codes, count = dataset.codes, int(np.count_nonzero(dataset.codes >= 0))
    folds = round(1 / min(_HELD_OUT, _MOST_HELD_OUT / count))
    held_out = (deal_folds(codes >= 0, folds, seed, blocks=folds * _HELD_OUT_BLOCKS) == 0) & (codes >= 0)
    held_out &= count >= folds

    def targets(taught: Ints) -> Targets:
        return Targets.from_codes(taught, len(params["label_embedding"]), balance=settings.class_balance)

    trainer = Trainer(params, dataset, count, settings, random)
    trainer.fit(targets(np.where(held_out, -1, codes)), until=_CALIBRATE_AT)
    outputs = dataset.predict(params)
    temperature = fit_temperature(outputs["logits"][held_out], codes[held_out], usual_temperature(count))
    trainer.fit(targets(codes), stage="Finishing")
    params["head.output"] /= temperature
    return outputs, softmax(outputs["logits"][held_out if held_out.any() else codes >= 0] / temperature)


def _from_few_labels(
    params: Params, dataset: GraphDataset, features: Floats, random: np.random.Generator
) -> tuple[Bundle, Floats]:
    """Semi-supervised learning, from a linear probe's pseudo-labels. Returns as `_from_many_labels` does.

    Labels are too few to hold any out, so confidence is set by the probe's cross-validated accuracy.
    """
    codes, classes = dataset.codes, len(params["label_embedding"])
    outputs = self_train(params, dataset, probe(features, codes, classes), random)
    logits = outputs["logits"][codes < 0]
    temperature = match_confidence(logits, 1 - _ERRORS_LEFT * (1 - probe_accuracy(features, codes, classes)))
    params["head.output"] /= temperature
    return outputs, softmax(logits / temperature)
