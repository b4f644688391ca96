"""Which polygons touch, along how much boundary, and what their junctions look like."""

from toposhape.neighbours.graph import shared_lengths
from toposhape.neighbours.outlines import REACH

__all__ = ["REACH", "shared_lengths"]
