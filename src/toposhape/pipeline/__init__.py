"""The steps that jobs share, from an open map to the columns of a result."""

from toposhape.pipeline.delivering import deliver, deliver_outputs
from toposhape.pipeline.evidence import EvidenceKeywords
from toposhape.pipeline.map import Map
from toposhape.pipeline.opening import (
    JobKeywords,
    LabelLike,
    MeasureKeywords,
    ModelKeywords,
    PredictKeywords,
    RunKeywords,
    TileKeywords,
    open_input,
)
from toposhape.pipeline.predictions import Predictions

__all__ = [
    "EvidenceKeywords",
    "JobKeywords",
    "LabelLike",
    "Map",
    "MeasureKeywords",
    "ModelKeywords",
    "PredictKeywords",
    "Predictions",
    "RunKeywords",
    "TileKeywords",
    "deliver",
    "deliver_outputs",
    "open_input",
]
