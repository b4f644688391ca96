"""What a map says about its polygons besides their shape: typed lines, points and attributes.

marks, drawings     lines and points by type, and the types of a drawing's entities
boundaries, inside  which boundary a line runs along, and which polygon a point lies in
joining, attributes those results, and a map's own columns, as a `table` of evidence
encoding, selection that table as a network's inputs, and the choice of those worth having
"""

from toposhape.evidence.encoding import Encoder
from toposhape.evidence.table import Evidence, Measure, Role

__all__ = ["Encoder", "Evidence", "Measure", "Role"]
