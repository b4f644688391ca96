"""Giving a network inputs for the evidence of the maps that it is about to learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from toposhape.feedback import notice
from toposhape.models.network.architecture import PER_EVIDENCE, Architecture
from toposhape.models.network.model import NetworkModel
from toposhape.text import listed
from toposhape.tiles import Polygons

Start = TypeVar("Start", bound=NetworkModel | Architecture)


def with_evidence(start: Start, maps: Sequence[Polygons]) -> Start:
    """The network with more inputs. Their weights are zero, so it starts with all that it knew of geometry."""
    if all(each.evidence is None for each in maps):
        return start
    from toposhape.evidence.selection import Example, candidates, informative

    examples = [Example(each.evidence, each.codes, each.rings) for each in maps if each.evidence is not None]
    chosen = informative(candidates([example.evidence for example in examples]), examples)
    before: Architecture = start.architecture if isinstance(start, NetworkModel) else start
    after = replace(before, evidence=before.evidence.extended(chosen))
    uses = after.evidence.summary()
    if unused := [source for source, _ in chosen.given if "used" not in uses[source]]:
        notice(f"Left out, since these codes differ in it no more than by chance: {listed(unused)}.")
    if not isinstance(start, NetworkModel):
        return after  # type: ignore[return-value]
    params = dict(start.params)
    for name, shape in after.shapes(len(start.classes)).items():
        if name in PER_EVIDENCE:
            params[name] = np.zeros(shape, np.float32)
            params[name][: len(before.evidence.inputs)] = start.params.get(name, 0)
    return replace(start, architecture=after, params=params)
