"""The part of a map that is learnt from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Ints
from toposhape.feedback import notice
from toposhape.files import Source, to_arrow
from toposhape.geometry import Rings
from toposhape.pipeline.inputs import boxes_in, rings_at, rings_in
from toposhape.tiles.curve import places_of
from toposhape.tiles.sampling import blocks_to_learn_from

TRAINING_BUDGET = 200_000  # polygons


class Sample(NamedTuple):
    rows: Ints  # in the map, rising
    rings: Rings
    codes: Ints


def training_sample(sources: Sequence[Source], codes: Sequence[Ints], *, seed: int) -> list[Sample]:
    """All of each map if they fit the budget together, or else whole blocks that hold labels."""
    total = sum(map(len, codes))
    if total <= TRAINING_BUDGET:
        return [Sample(np.arange(len(own)), rings_in(source), own) for source, own in zip(sources, codes, strict=True)]
    orders = [_curve_order(source) for source in sources]
    in_order = np.concatenate([own[order] for own, order in zip(codes, orders, strict=True)])
    chosen = blocks_to_learn_from(in_order, TRAINING_BUDGET, seed)
    notice(
        f"Learning from whole blocks: {np.count_nonzero(chosen):,} of the {total:,} polygons, "
        f"with {np.count_nonzero(in_order[chosen] >= 0):,} of the {np.count_nonzero(in_order >= 0):,} labels."
    )
    samples = []
    shares = np.split(chosen, np.cumsum([len(order) for order in orders]))
    for source, own, order, share in zip(sources, codes, orders, shares, strict=False):
        rows = np.sort(order[share])
        samples.append(Sample(rows, rings_at(source, rows), own[rows]))
    return samples


def with_taught_classes(samples: Sequence[Sample], classes: pa.Array) -> tuple[list[Sample], pa.Array]:
    """The samples and classes without any class that has no polygon, which must not look as if it had been learnt."""
    taught = np.unique(np.concatenate([codes[(codes >= 0) & rings.present] for _, rings, codes in samples]))
    renumbered = np.full(len(classes) + 1, -1, np.int32)  # the last place is for -1
    renumbered[taught] = np.arange(len(taught))
    return [sample._replace(codes=renumbered[sample.codes]) for sample in samples], classes.take(to_arrow(taught))


def only_within(area: Bools | None, codes: Ints) -> Ints:
    """The codes, with none outside the area."""
    return codes if area is None else np.where(area, codes, -1)


def _curve_order(source: Source) -> Ints:
    return np.argsort(np.concatenate([places_of(boxes) for boxes in boxes_in(source)]), kind="stable")
