"""Finding wrong codes.

A model says what each polygon looks like, without sight of its own code. An account of how codes go wrong, fitted to
the map, then turns that into the probability that the code is wrong.
"""

from toposhape.models.audit.mistakes import Mistakes
from toposhape.models.audit.programs import Inspection, cross_fitted
from toposhape.models.audit.reasons import reasons_for

__all__ = ["Inspection", "Mistakes", "cross_fitted", "reasons_for"]
