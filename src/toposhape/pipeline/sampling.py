"""The part of a map that is learnt from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.columns import to_arrow
from toposhape.feedback import inform
from toposhape.geometry.boxes import hilbert_keys
from toposhape.pipeline.evidence import check_evidence_meets
from toposhape.pipeline.map import Map
from toposhape.tiles import Polygons
from toposhape.tiles.sampling import blocks_to_learn_from

TRAINING_BUDGET = 200_000  # polygons


def training_sample(
    maps: Sequence[Map], codes: Sequence[Ints], *, seed: int, budget: int | None = None, judged: bool = True
) -> list[Polygons]:
    """All of each map if they fit the budget together, or else whole blocks that hold labels.

    The polygons have their "codes", evidence and "row" in the map. They are as `Map.conditioned` gives them.
    """
    check_evidence_meets(maps)
    samples = [
        sample._replace(evidence=each.evidence and each.evidence.take(sample.columns["row"]))
        for each, sample in zip(maps, _as_drawn(maps, codes, seed, budget), strict=True)
    ]
    return [each.conditioned(sample, judged=judged) for each, sample in zip(maps, samples, strict=True)]


def _as_drawn(maps: Sequence[Map], codes: Sequence[Ints], seed: int, budget: int | None) -> list[Polygons]:
    total, budget = sum(map(len, codes)), budget or TRAINING_BUDGET
    if total <= budget:
        return [
            each.polygons().assign(row=np.arange(len(own)), codes=own) for each, own in zip(maps, codes, strict=True)
        ]
    orders = [_hilbert_order(each) for each in maps]
    in_order = np.concatenate([own[order] for own, order in zip(codes, orders, strict=True)])
    chosen = blocks_to_learn_from(in_order, budget, seed)
    labelled = in_order >= 0
    labels = "" if labelled.all() else f", with {np.sum(labelled & chosen):,} of the {np.sum(labelled):,} labels"
    inform(f"Learning from whole blocks: {np.count_nonzero(chosen):,} of the {total:,} polygons{labels}.")
    samples = []
    shares = np.split(chosen, np.cumsum([len(order) for order in orders]))
    for each, own, order, share in zip(maps, codes, orders, shares, strict=False):
        rows = np.sort(order[share])
        samples.append(each.polygons(rows).assign(row=rows, codes=own[rows]))
    return samples


def with_taught_classes(
    samples: Sequence[Polygons], classes: pa.Array, *, kept: int = 0
) -> tuple[list[Polygons], pa.Array]:
    """The samples and classes without any class that has no polygon, which must not look as if it had been learnt.

    The first `kept` classes stay in any case.
    """
    taught = np.union1d(np.arange(kept), taught_codes(samples))
    renumbered = np.full(len(classes) + 1, -1, np.int32)  # the last place is for -1
    renumbered[taught] = np.arange(len(taught))
    return [sample.assign(codes=renumbered[sample.codes]) for sample in samples], classes.take(to_arrow(taught))


def taught_codes(samples: Sequence[Polygons]) -> Ints:
    """The codes that at least one polygon has, rising."""
    return np.unique(np.concatenate([sample.codes[(sample.codes >= 0) & sample.rings.present] for sample in samples]))


def _hilbert_order(map: Map) -> Ints:
    return np.argsort(np.concatenate([hilbert_keys(boxes) for boxes in map.boxes()]), kind="stable")
