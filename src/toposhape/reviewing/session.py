"""One review in progress: the codes, the advice on them, and what the page needs to know of both."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toposhape.arrays import Bools, Floats, Ints
from toposhape.errors import InputError
from toposhape.files import Output, Result, Source, text_array, to_arrow
from toposhape.geometry import Rings
from toposhape.pipeline.notes import note_column
from toposhape.pipeline.predictions import likeliest
from toposhape.pipeline.view import MapView
from toposhape.reports.excerpt import excerpt_of
from toposhape.reports.findings import Findings
from toposhape.reports.map_data import findings_data
from toposhape.reports.map_page import LIST_LENGTH
from toposhape.reports.themes import Entry, Theme, class_theme, confidence_theme, suspicion_theme
from toposhape.reviewing.advisers import Advice, Adviser
from toposhape.reviewing.background import Repeater
from toposhape.reviewing.coding import GIVEN, ORIGINS, PREDICTED, REVIEWED, Coding
from toposhape.reviewing.edits import digest_of, keep_edits

_QUEUED = 100
_UNTAUGHT = text_array(["fewer than two classes to learn from"])[0]
_ORIGIN_LEGEND = list(map(Entry, ORIGINS, ["#9dbbd8", "#c8481b", "#efede6"]))


class Session:
    """Safe to use from several threads. A *polygon* is a position on the page, and a *row* one in the map."""

    def __init__(
        self, source: Source, rings: Rings, keep: Bools | None, coding: Coding, advisers: Sequence[Adviser], out: Output
    ) -> None:
        self.source, self.out, self._output = source, out.path, out
        self._rings, self._keep, self._coding = rings, keep, coding
        self.lock, self._saving = threading.RLock(), threading.Lock()
        self._changes: list[int | None] = []  # the row that each revision changed; None for all
        self._saved: tuple[int, int] | None = None  # (revision, rows written)

        self._wanted = rings.present if keep is None else rings.present & keep
        self._visible = self._wanted  # until the page has chosen what it has room for
        self._advice = {adviser: adviser.advise(coding.classes, coding.codes, self._visible) for adviser in advisers}
        self._taught = dict.fromkeys(advisers, coding.codes.copy())
        queued = np.concatenate([np.zeros(0, int), *(self._waiting(adviser)[:LIST_LENGTH] for adviser in advisers)])
        self.excerpt = excerpt_of(source, np.flatnonzero(self._visible), queued)
        self._polygon_of = np.full(rings.rows, -1)
        self._polygon_of[self.excerpt.rows] = np.arange(len(self.excerpt.rows))
        self._visible = self._polygon_of >= 0
        self._trainers = {adviser: Repeater(partial(self._retrain, adviser)) for adviser in advisers}

    def decide(self, polygon: int, name: str) -> None:
        if not 0 <= polygon < len(self.excerpt.rows):
            raise InputError(f"The page has no polygon {polygon}.")
        with self.lock:
            row, class_count = int(self.excerpt.rows[polygon]), len(self._coding.classes)
            self._coding.decide(row, name)
            self._changed(row, class_count)

    def undo(self) -> None:
        with self.lock:
            class_count = len(self._coding.classes)
            self._changed(self._coding.undo(), class_count)

    def changes(self, since: int) -> dict[str, Any]:
        """The state of the work, and the findings that have changed since a revision (all of them, if it is -1)."""
        with self.lock:
            reply: dict[str, Any] = {"revision": len(self._changes), "state": self._state()}
            changed = self._changes[since:] if since >= 0 else [None]
            if None in changed:
                reply["findings"] = self._findings(self.excerpt.rows)
            elif changed:
                rows = np.unique(np.array(changed))
                reply |= {"findings": self._findings(rows), "polygons": self._polygon_of[rows].tolist()}
            return reply

    def settle(self) -> None:
        """Wait until every prediction that OUT would hold has learnt from every decision."""
        for adviser, trainer in self._trainers.items():
            if (adviser.rows & (self._coding.origins == PREDICTED)).any():
                trainer.wait()

    def save(self) -> int:
        """Bring OUT up to date, and return its number of rows."""
        with self._saving:
            self.settle()
            with self.lock:
                revision = len(self._changes)
                if self._saved and self._saved[0] == revision and self.out.exists():
                    return self._saved[1]
                result = self._result()
                self._coding.note_saving()
            keep_edits(self.out, self._coding.saved)
            rows = result.write(self._output)
            digest = digest_of(self.out)
            with self.lock:
                self._coding.note_saved(digest)
            self._saved = revision, rows
            return rows

    def close(self) -> None:
        for trainer in self._trainers.values():
            trainer.stop()

    def _changed(self, row: int, earlier_class_count: int) -> None:
        same_legend = len(self._coding.classes) == earlier_class_count
        self._changes.append(row if same_legend and self._visible[row] else None)
        for trainer in self._trainers.values():
            trainer.request()

    def _retrain(self, adviser: Adviser) -> None:
        with self.lock:
            classes, codes = self._coding.classes, self._coding.codes.copy()
        if classes.equals(self._advice[adviser].classes) and np.array_equal(codes, self._taught[adviser]):
            return  # a code was only confirmed
        advice = adviser.advise(classes, codes, self._visible)
        with self.lock:
            self._advice[adviser], self._taught[adviser] = advice, codes
            self._changes.append(None)

    def _waiting(self, adviser: Adviser) -> Ints:
        queue = self._advice[adviser].queue
        return np.extract(self._visible[queue] & (self._coding.origins[queue] != REVIEWED), queue)

    def _state(self) -> dict[str, Any]:
        origins = self._coding.origins[self._wanted]
        last = self._coding.last_row
        failure = next((trainer.failure for trainer in self._trainers.values() if trainer.failure), None)
        return {
            "counts": dict(zip(ORIGINS, np.bincount(origins, minlength=len(ORIGINS)).tolist(), strict=True)),
            "queues": [
                {"name": adviser.name, "polygons": self._polygon_of[self._waiting(adviser)[:_QUEUED]].tolist()}
                for adviser in self._advice
            ],
            "last": None if last is None or not self._visible[last] else int(self._polygon_of[last]),
            "training": any(trainer.busy for trainer in self._trainers.values()),
            "failure": failure and f"Retraining failed, but your decisions are still recorded. {failure}",
            "out": self.out.name,
        }

    def _view(self, rows: Ints) -> MapView:
        """Just these rows, with their present codes as `given` and the advisers' suggestions as `predicted`."""
        classes, origins = self._coding.classes, self._coding.origins[rows]
        probabilities = np.full((len(rows), len(classes)), np.nan, np.float32)
        suspicion = reasons = None
        for adviser, advice in self._advice.items():
            own = adviser.rows[rows]
            probabilities[own] = _over(classes, advice, rows[own])
            if advice.suspicion is not None and advice.reasons is not None:
                unchecked = origins == GIVEN
                suspicion = np.where(unchecked, advice.suspicion[rows], np.nan)
                reasons = advice.reasons.take(to_arrow(rows, null=~unchecked))
        suggested = likeliest(probabilities)[0]
        return MapView(self.source, classes, probabilities, suggested, self._coding.codes[rows], suspicion, reasons)

    def _verdicts(self, rows: Ints, findings: Findings) -> tuple[Ints, Floats]:
        """Each row's class, and its confidence if that class is only predicted."""
        predicted = self._coding.origins[rows] == PREDICTED
        codes = np.where(predicted, findings.predicted, self._coding.codes[rows])
        return codes, np.where(predicted, findings.confidence, np.nan)

    def _findings(self, rows: Ints) -> dict[str, Any]:
        view = self._view(rows)
        findings = Findings.of(view)
        codes, confidence = self._verdicts(rows, findings)
        themes = [class_theme("Class", "Class", findings.classes, codes), confidence_theme(confidence)]
        if findings.suspicion is not None:
            themes.append(suspicion_theme(findings.suspicion))
        themes.append(Theme("Origin", "Origin of the class", _ORIGIN_LEGEND, self._coding.origins[rows]))
        return findings_data(view, findings, themes)

    def _result(self) -> Result:
        rows = np.arange(self._rings.rows)
        codes, confidence = self._verdicts(rows, Findings.of(self._view(rows)))
        columns = {
            "pred_class": self._coding.classes.take(to_arrow(codes, null=codes < 0)),
            "pred_conf": to_arrow(confidence, null=np.isnan(confidence)),
            "pred_from": text_array(ORIGINS).take(to_arrow(self._coding.origins.copy(), null=codes < 0)),
            "pred_note": pc.if_else(
                to_arrow(self._rings.present & (codes < 0)), _UNTAUGHT, note_column(self._rings.note)
            ),
        }

        def added(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
            return {name: column.slice(first, len(batch)) for name, column in columns.items()}

        return Result(self.source, added, self._keep)


def _over(classes: pa.Array, advice: Advice, rows: Ints) -> Floats:
    """The advice's probabilities over the present classes, since one may have been added or undone in the meantime."""
    then = {value: code for code, value in enumerate(advice.classes.to_pylist())}
    padded = np.pad(advice.probabilities[rows], [(0, 0), (0, 1)])
    return padded[:, [then.get(value, -1) for value in classes.to_pylist()]]
