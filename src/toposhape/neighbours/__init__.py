"""Which polygons touch, along how much boundary, and what their junctions look like."""

from toposhape.neighbours.contacts import REACH
from toposhape.neighbours.graph import shared_lengths

__all__ = ["REACH", "shared_lengths"]
