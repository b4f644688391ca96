"""Models that give each polygon a class, and the files that hold them."""

from toposhape.models.base import Model, Program, run_whole
from toposhape.models.methods import METHODS, fit, load

__all__ = ["METHODS", "Model", "Program", "fit", "load", "run_whole"]
