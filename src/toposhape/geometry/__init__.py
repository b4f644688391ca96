"""Polygons as arrays of metric rings, and the plane geometry that later layers share."""

from toposhape.geometry.metric import MetricFrame, metric_frame
from toposhape.geometry.reading import made_valid, read_boxes, read_rings, rings_of
from toposhape.geometry.rings import Note, Rings

__all__ = ["MetricFrame", "Note", "Rings", "made_valid", "metric_frame", "read_boxes", "read_rings", "rings_of"]
