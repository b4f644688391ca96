"""Saying what was found."""

from typing import Any

import numpy as np

from toposhape.arrays import Array
from toposhape.roughness.verdicts import NOISE_PER_TOLERANCE


def roughness_facts(verdicts: Array) -> dict[str, Any]:
    """How many polygons are rough in each way, and typically by how many metres. It is empty for a clean map."""
    noise, gaps, overlaps = (verdicts[name][verdicts[name] > 0] for name in ("noise", "gap", "overlap"))
    facts: dict[str, Any] = {}
    if len(noise):
        facts |= {"rough_outlines": len(noise), "stray_m": round(float(np.median(noise)) / NOISE_PER_TOLERANCE, 2)}
    if len(gaps):
        facts |= {"parted": len(gaps), "gap_m": round(float(np.median(gaps)), 2)}
    if len(overlaps):
        facts |= {"ill_fitting": len(overlaps), "overlap_m": round(float(np.median(overlaps)), 2)}
    if stacked := int(np.count_nonzero(verdicts["upper"])):
        facts["stacked"] = stacked
    return facts


def in_words(facts: dict[str, Any]) -> str:
    """`roughness_facts` as a phrase.

    >>> in_words({"parted": 1200, "gap_m": 0.3, "stacked": 40})
    '1,200 polygons stand about 0.3 m from their neighbours; 40 polygons lie on top of others'
    """
    phrases = {
        "rough_outlines": "{rough_outlines:,} outlines step or wobble by about {stray_m} m",
        "parted": "{parted:,} polygons stand about {gap_m} m from their neighbours",
        "ill_fitting": "{ill_fitting:,} polygons run about {overlap_m} m into their neighbours",
        "stacked": "{stacked:,} polygons lie on top of others",
    }
    return "; ".join(phrase.format(**facts) for name, phrase in phrases.items() if name in facts)
