"""Numbers that describe each polygon on its own."""

from toposhape.descriptors.catalogue import Descriptor, Family
from toposhape.descriptors.sets import SETS, measure_set

__all__ = ["SETS", "Descriptor", "Family", "measure_set"]
