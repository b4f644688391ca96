"""Finding wrong codes.

A model says what each polygon looks like, without sight of its own code. An account of how codes go wrong, fitted to the
map, then turns that into the probability that the code is wrong.
"""

from typing import NamedTuple

import pyarrow as pa

from toposhape.arrays import Floats, Ints
from toposhape.geometry import Rings
from toposhape.models.audit.mistakes import Mistakes
from toposhape.models.audit.programs import Inspection, cross_fitted
from toposhape.models.audit.reasons import reasons_for
from toposhape.models.base import Model, run_whole

__all__ = ["Audit", "Inspection", "Mistakes", "audit_codes", "cross_fitted", "reasons_for"]


class Audit(NamedTuple):
    probabilities: Floats
    suspicion: Floats  # NaN where there is no code, no polygon, or a class that the model does not know
    reasons: pa.Array


def audit_codes(rings: Rings, codes: Ints, classes: pa.Array, *, model: Model | None = None, seed: int = 0) -> Audit:
    """Audit a map that is in memory. If there is a model, its classes must come first in `classes`."""
    inspection = Inspection.of(model) if model else cross_fitted(rings, codes, classes, seed=seed)
    outputs = run_whole(inspection, rings, inspection.marked(codes))
    suspicion = Mistakes.fit(outputs, codes).suspicion(outputs, codes, slice(None))
    return Audit(outputs["probabilities"], suspicion, reasons_for(outputs, codes, classes, slice(None)))
