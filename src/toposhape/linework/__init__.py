"""From raw lines to the faces that they enclose, and the labels that belong to those."""

from toposhape.linework.faces import Faces, find_faces
from toposhape.linework.labelling import CONFLICTING, UNLABELLED, FaceCodes, label_faces

__all__ = ["CONFLICTING", "UNLABELLED", "FaceCodes", "Faces", "find_faces", "label_faces"]
