"""CAD drawings: DXF and DGN. Their layers are an attribute of one table, and they have units but no CRS."""

from toposhape.files.drawings.reading import Drawing, read_drawing

__all__ = ["Drawing", "read_drawing"]
