"""Writing what a review makes, without harm to what someone else has done, such as edits to OUT in a GIS."""

import hashlib
import shutil
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from toposhape.feedback import notice
from toposhape.files import Labels, Output, Result, atomic_path
from toposhape.files.class_map import class_names
from toposhape.files.sidecars import dataset_files
from toposhape.models.learning import learn
from toposhape.models.network import NetworkModel
from toposhape.pipeline import Predictions
from toposhape.pipeline.predictions import GIVEN, REVIEWED
from toposhape.reviewing.tasks import Task


class Saver:
    """Writes OUT, and the model beside it."""

    def __init__(self, output: Output) -> None:
        self._output, self.out, self.name = replace(output, overwrite=True), output.path, output.path.name
        self.model_name: str | None = None  # once one has been written in this sitting

    def exists(self) -> bool:
        return self.out.exists()

    def write(self, task: Task, columns: dict[str, pa.Array], saved: str | None) -> tuple[int, str]:
        """Return the number of rows and the new digest. An OUT that lacks the digest `saved` is first copied aside."""

        def added(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
            return {name: column.slice(first, len(batch)) for name, column in columns.items()}

        _keep_edits(self.out, saved)
        rows = Result(task.map.source.without(task.replaces), added, task.map.area).write(self._output)
        return rows, digest_of(self.out)

    def write_model(self, task: Task, verdicts: Predictions) -> None:
        """Train on the codes that were given or decided. Only this sitting's own model is ever replaced."""
        assert verdicts.origins is not None
        coded, base = copy(task.map), task.model
        codes = np.where(np.isin(verdicts.origins, [GIVEN, REVIEWED]), verdicts.codes, -1)
        coded.label, coded.labels = None, Labels(verdicts.classes, [codes], task.labels.exact)
        # Going on from the chosen model would bring back any of its classes that has been renamed or merged.
        if isinstance(base, NetworkModel) and set(class_names(base.classes)) <= set(class_names(verdicts.classes)):
            model = learn([coded], base, seed=task.seed)
        else:
            model = learn([coded], "context", seed=task.seed)
        names = (f"{self.out.stem}{f'-{number}' if number > 1 else ''}.toposhape" for number in count(1))
        name = self.model_name or next(name for name in names if not self.out.with_name(name).exists())
        model.save(self.out.with_name(name), overwrite=name == self.model_name)
        self.model_name = name


def digest_of(out: Path) -> str:
    """Of every file of the map. A size and a date would miss an edit in place, and mistake a copy for one."""
    digest = hashlib.sha256()
    for file in dataset_files(out.resolve()):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _keep_edits(out: Path, saved: str | None) -> None:
    """Copy the map at `out` aside, unless it has the digest `saved`."""
    out = out.resolve()
    if not out.exists() or digest_of(out) == saved:
        return
    files = [out] if out.is_dir() else dataset_files(out)  # a file geodatabase is a folder
    stems = (f"{out.stem}.edited-{number}" for number in count(1))
    stem = next(stem for stem in stems if not any(file.with_stem(stem).exists() for file in files))
    with atomic_path(out.with_stem(stem), overwrite=False) as draft:
        for file in files:
            (shutil.copytree if file.is_dir() else shutil.copyfile)(file, draft.with_suffix(file.suffix))
    notice(f"{out.name} is not as this review last saved it, so it is kept as {out.with_stem(stem)}.")
