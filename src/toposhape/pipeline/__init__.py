"""The steps that jobs share, from an open map to the columns of a result."""
