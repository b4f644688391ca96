"""Redrawing a map by other surveys' conventions, to augment the starter model's training data.

A map here is a GeoDataFrame in metres, with the columns ``general`` and ``source_class``. The ``source_class`` of
whatever was made up or given another class starts with "generated:".
"""
