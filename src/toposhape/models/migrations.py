"""Bringing the parts of a model file up from the formats that earlier releases wrote."""

import re
from typing import Any

from toposhape.arrays import Array

_NODES = """
    area perimeter mean_width compact holes hole_share parts main_share length width elongation rect_fill solidity
    convexity hull_round gyration cohesion stretch lopsided three_fold near_side far_side parallel squareness octagonal
    corners square_out square_in sharp bend_out bend_in oblique side_max side_min side_usual wave_p1 wave_n1 wave_p2
    wave_n2 wave_p3 wave_n3 wave_p4 wave_n4 wave_p5 wave_n5 wave_p6 wave_n6 degree enclosed
"""
_CONTACTS = """
    far_x far_y closed open_end grid_match soft_square_out soft_square_in soft_bend_out soft_bend_in log_length
    log_beside log_area_gap log_perimeter_gap
"""
_SIDES = """
    turn_x turn_y course_x course_y facing axis grid in_hole soft_centre_x soft_centre_y log_depth log_run_on log_share
"""

# Format 1 had one network, and did not describe it.
_FORMAT_1_NETWORK = {
    "node_features": _NODES.split(),
    "edge_features": _CONTACTS.split() + [f"{name}_{side}" for side in ("own", "other") for name in _SIDES.split()],
    "node_dim": 48,
    "edge_dim": 12,
    "message_dim": 32,
    "node_hidden": 96,
    "edge_hidden": 32,
    "update_hidden": 64,
    "head_hidden": 64,
}
_FORMAT_1_NAMES = {
    r"^node\.": "node_encoder.",
    r"^link\.": "edge_encoder.",
    r"^link_": "edge_",
    r"^round": "conv",
    r"^codes$": "label_embedding",
    r"\.own$": ".root",
    r"\.send$": ".neighbours",
    r"\.link$": ".edge",
    r"\.in$": ".hidden",
    r"\.out$": ".output",
    r"_spread$": "_std",
}


def from_format_1(
    method: str, settings: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The settings and arrays as format 2 has them. The classifiers of Keyes and Winstanley are the same in both."""
    if method not in ("context", "shape"):
        return settings, arrays
    for old, new in _FORMAT_1_NAMES.items():
        arrays = {re.sub(old, new, name): values for name, values in arrays.items()}
    drift = dict(settings["familiarity"])
    drift["uncertainty"] = drift.pop("doubt")
    architecture = _FORMAT_1_NETWORK | {"layers": settings["rounds"]}
    return {"architecture": architecture, "drift": drift, "facts": settings["facts"]}, arrays
