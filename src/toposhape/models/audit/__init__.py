"""Finding wrong codes.

A model says what each polygon looks like, without sight of its own code. A model of label noise, fitted to
the map, then turns that into the probability that the code is wrong.
"""

from toposhape.models.audit.inspection import Inspection, cross_fit
from toposhape.models.audit.label_noise import NoiseModel
from toposhape.models.audit.reasons import Reasons

__all__ = ["Inspection", "NoiseModel", "Reasons", "cross_fit"]
