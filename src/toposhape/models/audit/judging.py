"""Judging a map's codes: the steps that `audit` and `check` share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.arrays import Bools, Floats, Ints
from toposhape.errors import InputError
from toposhape.evidence import Evidence
from toposhape.feedback import notice
from toposhape.files import Output
from toposhape.labels import class_names, label_text
from toposhape.models.audit.inspection import Inspection, cross_fit
from toposhape.models.audit.label_noise import NoiseModel
from toposhape.models.audit.reasons import Reasons
from toposhape.models.base import Model
from toposhape.models.notices import MATCH_CODES, announce_drift, announce_unknown_codes
from toposhape.pipeline import Map
from toposhape.pipeline.evidence import evidence_for
from toposhape.pipeline.sampling import training_sample
from toposhape.text import listed, percent, table
from toposhape.threads import in_chunks
from toposhape.tiles import Bundle

SUSPECT = 0.5  # the suspicion above which a code is probably wrong


class SuspectNeighbour(NamedTuple):
    """A polygon that did not change, but whose code a change beside it has put in doubt."""

    id: Any
    code: Any
    looks_like: Any
    suspicion: float


@dataclass(frozen=True)
class ErrorEstimate:
    """For each given class: the codes judged, how many are expected to be wrong, and how many are probably so."""

    classes: list[Any]
    coded: list[int]
    expected_wrong: list[float]  # the sum of the suspicions
    probably_wrong: list[int]  # suspicion above a half
    neighbours: list[SuspectNeighbour] = field(default_factory=list)  # of an update, worst first

    def __str__(self) -> str:
        rows = [*zip(self.classes, self.coded, self.expected_wrong, self.probably_wrong, strict=True)]
        rows.append(("all", sum(self.coded), sum(self.expected_wrong), sum(self.probably_wrong)))
        lines = [
            [label_text(label), f"{coded:,}", f"{expected:,.0f}", percent(expected / coded), f"{probable:,}"]
            for label, coded, expected, probable in rows
            if coded
        ]
        tables = [[["Coded as", "Polygons", "Estimated wrong", "Share", "Suspicion over 0.5"], *lines]]
        if self.neighbours:
            lines = [[*map(label_text, each[:3]), f"{each.suspicion:.2f}"] for each in self.neighbours]
            tables.append([["Neighbour now suspect", "Coded as", "Looks like", "Suspicion"], *lines])
        return "\n\n".join(map(table, tables))


@dataclass(frozen=True)
class Judgement:
    """What an audit found, with an entry for each row of the map, and how it found it."""

    classes: pa.Array  # any model's come first
    codes: Ints
    suspicion: Floats  # NaN where a code was not judged
    outputs: Bundle
    inspection: Inspection
    columns: Mapping[str, Ints]  # that the tiles carried
    noise: NoiseModel
    evidence: Evidence | None  # that the inspection read

    def reasons(self, rows: slice) -> pa.Array:
        return self._reasons.of(rows)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.outputs, self.codes, self.classes, self.inspection.encoder, self.evidence)

    def estimate(self, area: Bools | None) -> ErrorEstimate:
        judged = ~np.isnan(self.suspicion) & (True if area is None else area)
        codes, suspicion = self.codes[judged], self.suspicion[judged]
        tallies = [(codes, None), (codes, suspicion), (codes[suspicion > SUSPECT], None)]
        return ErrorEstimate(
            self.classes.to_pylist(), *(np.bincount(*tally, minlength=len(self.classes)).tolist() for tally in tallies)
        )


@contextmanager
def judge(map: Map, model: Model | None, seed: int, out: Output | None = None) -> Iterator[Judgement]:
    """Judge the codes of the map's area by a model, or by cross-fitting. The outputs last until the block ends."""
    labels = map.labels if model is None else map.labels.against(model.classes)
    classes, codes = labels.classes, labels.codes[0]
    judged = map.within_area(codes)
    if model is None:
        inspection, columns = _cross_fitted(map, seed)
    else:
        _check_some_are_known(model, classes, judged)
        announce_unknown_codes(model.classes, classes, "get no suspicion")
        inspection, columns = Inspection.of(model), {}
    columns["codes"] = codes

    with map.run(inspection, out=out, **columns) as outputs:
        judged = np.where(np.isnan(outputs["probabilities"][:, 0]), -1, judged)
        _check_some_are_known(model, classes, judged)
        if model is not None:
            announce_drift(model.warnings, outputs, map.area)
            _announce_learnt(model, outputs, judged)
        noise = NoiseModel.fit(outputs, judged, cross_fitted=inspection.cross_fitted)
        suspicion = np.concatenate(in_chunks(lambda *rows: noise.suspicion(outputs, judged, slice(*rows)), len(codes)))
        yield Judgement(
            classes, codes, suspicion, outputs, inspection, columns, noise, evidence_for(map, inspection.encoder)
        )


def _cross_fitted(map: Map, seed: int) -> tuple[Inspection, dict[str, Ints]]:
    """What to run, and each row's fold. No network has learnt a row outside the sample, so any may judge it."""
    (sample,) = training_sample([map], map.labels.codes, seed=seed)
    fold = np.zeros(map.rows, np.int16)
    inspection, fold[sample.columns["row"]] = cross_fit(sample, map.labels.classes, seed=seed)
    return inspection, {"fold": fold}


def _check_some_are_known(model: Model | None, classes: pa.Array, judged: Ints) -> None:
    found = np.flatnonzero(np.bincount(judged + 1)[1:])
    if not len(found):
        raise InputError("No polygon has a code to check. Check `label=`, `where=`, `bbox=` and `select=`.")
    if model is not None and found[0] >= len(model.classes):
        names = class_names(classes)
        raise InputError(
            f"The model knows {listed(class_names(model.classes))}, and none of this map's codes "
            f"({listed(names[code] for code in found)}). {MATCH_CODES}"
        )


def _announce_learnt(model: Model, outputs: Bundle, judged: Ints) -> None:
    learnt = model.learnt_rows(outputs["fingerprint"])
    if learnt is not None and (count := np.count_nonzero(learnt & (judged >= 0))):
        notice(
            f"The model learnt the codes of {count:,} of these polygons, so its agreement with them is a training "
            "score, and it may have learnt their mistakes. Leave out `model=` to judge each code without sight of it."
        )
