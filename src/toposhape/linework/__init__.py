"""From raw lines to the faces that they enclose, and the labels that belong to those."""

from toposhape.linework.clutter import Verdict, judge_layers
from toposhape.linework.faces import Faces, find_faces
from toposhape.linework.labelling import CONFLICTING, UNLABELLED, FaceCodes, label_faces

__all__ = ["CONFLICTING", "UNLABELLED", "FaceCodes", "Faces", "Verdict", "find_faces", "judge_layers", "label_faces"]
