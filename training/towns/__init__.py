"""Generated towns, of kinds that the open maps lack, as each of several surveys would draw them.

Sizes are round figures for ordinary houses and streets, drawn afresh for each town. None is fitted to a map.
"""
