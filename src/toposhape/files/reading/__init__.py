"""From paths, GeoDataFrames and geometries to a `Source`."""
