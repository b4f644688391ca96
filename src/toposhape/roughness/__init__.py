"""Judging how roughly a map is drawn, and redrawing it for measuring.

Each polygon shows `signs`: `noise` along its outline, and what `probes` find beside it and under it. Those nearby vote
on its verdict (`verdicts`), and `repair` acts on that, `straightening` outlines into fitted `sides`.
"""

from toposhape.roughness.conditioning import condition, conditioned, stacks_of
from toposhape.roughness.signs import may_be_rough, signs_of
from toposhape.roughness.summary import in_words, roughness_facts
from toposhape.roughness.verdicts import VOTING_RADIUS, reach_for

__all__ = [
    "VOTING_RADIUS",
    "condition",
    "conditioned",
    "in_words",
    "may_be_rough",
    "reach_for",
    "roughness_facts",
    "signs_of",
    "stacks_of",
]
