"""Work out what each polygon of a large-scale map is, from geometry alone."""
