"""Generated maps, for demonstrations and tests. A score on one says nothing about accuracy on a real map."""

from toposhape.synthetic.layout import synthetic_town

__all__ = ["synthetic_town"]
