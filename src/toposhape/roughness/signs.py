"""The signs of roughness that each polygon shows by itself, and a quick test of whether a map has any."""

from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Floats, Ints
from toposhape.geometry import Rings
from toposhape.geometry.sizes import areas_and_perimeters
from toposhape.neighbours.heaps import heaped
from toposhape.roughness.noise import outline_noise
from toposhape.roughness.probes import PROBES, probe
from toposhape.threads import in_chunks

WIDEST_GAP = 1.1  # metres that are taken for an inked line, unless a tolerance says otherwise
NARROWEST_GAP = 0.09  # metres; neighbours are found across narrower ones as they are

SIGNS = np.dtype(
    [
        ("number", "i8"),  # of the row in its map
        ("centre", "c16"),
        ("area", "f8"),  # 0 for a row with no polygon, whose other fields mean nothing
        ("noise", "f8"),  # of its outline; 0 if that is smooth
        ("squared", "?"),
        ("gap", "f8"),  # the median distance to the polygons that face it; infinite if none does
        ("faced", "f8"),  # the share of its outline that they face
        ("overlap", "f8"),  # how far it runs into them, at the second deepest probe
        ("upper", "?"),  # whether it lies on other polygons all round
        ("under", "i8", PROBES),  # the numbers of those, and -1
    ]
)

_LEAST_OVERLAP = 0.065  # metres
_COVERED, _FEWEST_COVERED = 0.75, 3  # of a polygon's probes, for it to be an upper one
_MOST_CHUNKS = 32
_FEWEST_SAMPLED, _LONGEST_STRIDE = 256, 48
_PATCH, _IN_A_PATCH = 64, (12, 12, 12, 4)  # polygons in a row, and how many with each symptom a vote might confirm
_CLOSER_LOOK = 2048  # polygons at a time
_RUN, _SUSPICIOUS = 8, (3, 3, 3, 2)  # sampled polygons in a row, and how many with each symptom raise suspicion


class Symptoms(NamedTuple):
    """Which polygons show each kind of roughness."""

    noisy: Array
    parted: Array  # with neighbours round most of its outline, which it does not touch
    loose: Array  # running into its neighbours, as where each was digitised by itself
    upper: Array


def signs_of(rings: Rings, numbers: Ints, asked: Ints, reach: float = WIDEST_GAP) -> Array:
    """The signs of some rows. `rings` must hold every polygon under them, or within `reach` of them."""
    present = rings.present[asked]
    found, rows = np.zeros(len(asked), SIGNS), asked[present]
    areas, boxes = areas_and_perimeters(rings)[0], rings.boxes()
    boxes[heaped(boxes, areas)] = np.nan

    def signs_in(start: int, stop: int) -> Array:
        chunk, signs = rows[start:stop], np.empty(stop - start, SIGNS)
        probed = probe(rings, areas, boxes, chunk, reach)
        covered = probed.telling & (probed.under >= 0)
        signs["number"], signs["area"] = numbers[chunk], areas[chunk]
        signs["centre"] = probed.points.mean(axis=1)
        signs["noise"], signs["squared"] = outline_noise(rings.take(chunk))
        signs["gap"], signs["faced"] = _finite_medians(probed.gaps), np.isfinite(probed.gaps).mean(axis=1)
        signs["overlap"] = np.maximum(-np.sort(probed.gaps, axis=1)[:, 1], 0)
        signs["upper"] = covered.sum(axis=1) >= np.maximum(_COVERED * probed.telling.sum(axis=1), _FEWEST_COVERED)
        signs["under"] = np.where(covered & signs["upper"][:, None], numbers[probed.under], -1)
        return signs

    found["number"], found["under"] = numbers[asked], -1
    size = max(2048, len(rows) // _MOST_CHUNKS)  # each chunk is swept by the whole map
    found[present] = np.concatenate(in_chunks(signs_in, len(rows), size))
    return found


def symptoms(signs: Array) -> Symptoms:
    parted = (signs["gap"] > NARROWEST_GAP) & (signs["faced"] >= 0.5)
    return Symptoms(signs["noise"] > 0, parted, signs["overlap"] > _LEAST_OVERLAP, signs["upper"])


def may_be_rough(rings: Rings) -> bool:
    """Whether any part of a map, in curve order, needs a closer look. A sample tells, so a clean map costs little."""
    if rings.rows < _FEWEST_SAMPLED:
        return True  # as a tile, it would have too few of its neighbours
    rows, stride = np.arange(rings.rows), min(rings.rows // _FEWEST_SAMPLED, _LONGEST_STRIDE)
    suspects = stride * _runs_of_symptoms(signs_of(rings, rows, rows[::stride]), _RUN, _SUSPICIOUS)
    if rings.rows <= _CLOSER_LOOK:
        return bool(len(suspects))
    # On a large map, a few hedges or overlaps fall into one run by chance. The polygons between them then tell.
    near = np.searchsorted(suspects, rows - _PATCH) < np.searchsorted(suspects, rows + _RUN * stride + _PATCH)
    looks = np.array_split(rows[near], 1 + near.sum() // _CLOSER_LOOK) if near.any() else ()
    return any(len(_runs_of_symptoms(signs_of(rings, rows, look), _PATCH, _IN_A_PATCH)) for look in looks)


def _runs_of_symptoms(signs: Array, length: int, least: tuple[int, ...]) -> Ints:
    """Where each run of so many polygons ends, if it has at least so many with one of the symptoms."""
    counts = [np.convolve(shown, np.ones(length)) for shown in symptoms(signs)]
    return np.flatnonzero(np.greater_equal(counts, np.array(least)[:, None]).any(axis=0))


def _finite_medians(values: Floats) -> Floats:
    ranked, counts, rows = np.sort(values, axis=1), np.isfinite(values).sum(axis=1), np.arange(len(values))
    medians: Floats = (ranked[rows, (counts - 1) // 2] + ranked[rows, counts // 2]) / 2
    return medians
