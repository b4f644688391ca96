"""Generated maps, for demonstrations and tests. A score on one says nothing about accuracy on a real map."""

from toposhape.synthetic.layout import town

synthetic_town = town  # its name at the top of the package

__all__ = ["synthetic_town", "town"]
