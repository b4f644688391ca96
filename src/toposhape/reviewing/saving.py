"""Writing what a review makes, without harm to what someone else has done, such as edits to OUT in a GIS."""

from copy import copy
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa

from toposhape.feedback import notice
from toposhape.files import Output, Result
from toposhape.labels import Labels, class_names
from toposhape.models.learning import learn
from toposhape.models.network import NetworkModel
from toposhape.pipeline import Predictions
from toposhape.pipeline.predictions import GIVEN, REVIEWED
from toposhape.reviewing.tasks import Task


class Saver:
    """Writes OUT, and the model beside it."""

    def __init__(self, output: Output) -> None:
        self._output, self.out, self.name = replace(output, overwrite=True), output.path, output.name
        self.model_name: str | None = None  # once one has been written in this sitting

    def exists(self) -> bool:
        return self._output.exists()

    def write(self, task: Task, columns: dict[str, pa.Array], saved: str | None) -> tuple[int, str]:
        """Return the number of rows and the new digest. An OUT that lacks the digest `saved` is first copied aside."""

        def added(first: int, batch: pa.RecordBatch) -> dict[str, pa.Array]:
            return {name: column.slice(first, len(batch)) for name, column in columns.items()}

        if self.exists() and self._output.digest() != saved:
            kept = self._output.copy_aside("edited")
            notice(f"{self.name} is not as this review last saved it, so it is kept as {kept}.")
        rows = Result(task.map.source.without(task.replaces), added, task.map.area).write(self._output)
        return rows, self._output.digest()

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
