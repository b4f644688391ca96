"""Self-training: learning from a map's uncoded polygons, by teaching a network its own predictions.

It is taught under dropout and augmentation what it predicted without them (Xie et al. 2020), which spreads each sure
prediction, and each label, to the polygons like it.
"""

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.models.network.architecture import Params
from toposhape.models.network.dataset import GraphDataset
from toposhape.models.network.loss import Targets
from toposhape.models.network.trainer import Hyperparameters, Trainer
from toposhape.tiles import Bundle

FEW_LABELS = Hyperparameters(epochs=36, most_steps=600, learning_rate=0.02, weight_decay=0.3)

_INERTIA = 0.35
_MOST_WEIGHT_OF_A_LABEL = 20  # against one pseudo-label; otherwise the labels together weigh as much as all of those


def self_train(
    params: Params,
    dataset: GraphDataset,
    pseudo_labels: Floats,
    random: np.random.Generator,
    settings: Hyperparameters = FEW_LABELS,
    *,
    stages: int = 6,
    anchor: Params | None = None,
) -> Bundle:
    """Learn from the dataset's codes and from pseudo-labels that each stage makes anew.

    They keep a share of the first ones, so that errors cannot feed on themselves. Returns the last outputs.
    """
    trainer = Trainer(params, dataset, len(dataset), settings, random, anchor)
    first = pseudo_labels
    for stage in range(1, stages + 1):
        trainer.fit(
            pseudo_label_targets(dataset.codes, pseudo_labels), until=stage / stages, stage=f"Training {stage}/{stages}"
        )
        outputs = dataset.predict(params)
        pseudo_labels = _INERTIA * first + (1 - _INERTIA) * outputs["probabilities"]
    return outputs


def pseudo_label_targets(codes: Ints, pseudo_labels: Floats) -> Targets:
    """The codes and, for the other nodes, sharpened pseudo-labels that weigh less where they are unsure."""
    targets, uncoded = Targets.from_codes(codes, pseudo_labels.shape[1]), codes < 0
    sharpened = pseudo_labels[uncoded] ** 2
    targets.probabilities[uncoded] = sharpened / sharpened.sum(axis=1, keepdims=True)
    targets.sample_weight[~uncoded] *= np.clip(uncoded.sum() / max((~uncoded).sum(), 1), 1, _MOST_WEIGHT_OF_A_LABEL)
    targets.sample_weight[uncoded] = sharpened.max(axis=1)
    return targets
