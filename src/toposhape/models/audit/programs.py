"""The work that an audit does on each tile."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry import Rings
from toposhape.geometry.sizes import areas_and_perimeters
from toposhape.models.base import Model, Program
from toposhape.models.methods import check_teachable
from toposhape.models.network.atlas import Atlas
from toposhape.models.network.inputs import build_graph
from toposhape.models.network.layers import ROUNDS
from toposhape.models.network.model import starter
from toposhape.models.network.prediction import NetworkProgram
from toposhape.models.network.training import Course

_FOLDS = 4
_EFFORT = 0.12  # little enough that wrong codes are not learnt by heart
_MISTRUST = 0.02
_KEPT_CODES = 5  # of those round each polygon


@dataclass(frozen=True)
class Inspection:
    """Predicts each polygon with the member that never learnt its code, and notes what lies around it.

    Codes are given to it `marked`: each also says which member its row belongs to.
    """

    members: tuple[Program, ...]
    seed: int = 0

    @staticmethod
    def of(model: Model) -> "Inspection":
        return Inspection((model.program(use_codes=True),))

    @property
    def self_taught(self) -> bool:
        """Whether it learnt from the map that it inspects."""
        return len(self.members) > 1

    def marked(self, codes: Ints) -> Ints:
        return np.where(codes < 0, -1, codes * len(self.members) + _folds(len(codes), len(self.members), self.seed))

    @property
    def rounds(self) -> int:
        return max(self.members[0].rounds, 1)  # the neighbours' codes are needed in any case

    def start(self, rings: Rings, codes: Ints, own: int) -> tuple[dict[str, Array], Floats]:
        codes, folds = np.divmod(codes, len(self.members))
        parts, states = zip(*(member.start(rings, codes, own) for member in self.members), strict=True)
        wiring = parts[0] if self.members[0].rounds else build_graph(rings, linked=True, own=own)._asdict()
        neighbours, shares = _surroundings(wiring["starts"], wiring["other"], wiring["weight"], codes)
        sizes = np.column_stack(areas_and_perimeters(rings))[:own].astype(np.float32)
        fixed = {f"{number}.{name}": values for number, part in enumerate(parts) for name, values in part.items()}
        facts = {"folds": folds[:own], "neighbours": neighbours, "shares": shares, "size": sizes}
        return fixed | facts, np.hstack(states)

    def step(self, round: int, fixed: dict[str, Array], state: Floats) -> Floats:
        if not self.members[0].rounds:
            return state[: len(fixed["folds"])]
        return np.hstack([member.step(round, arrays, part) for member, arrays, part in self._split(fixed, state)])

    def finish(self, fixed: dict[str, Array], state: Floats) -> dict[str, Array]:
        results = [member.finish(arrays, part) for member, arrays, part in self._split(fixed, state)]
        by_member = np.stack([result["probabilities"] for result in results])
        chosen = {"probabilities": by_member[fixed["folds"], np.arange(len(state))]}
        return results[0] | chosen | {name: fixed[name] for name in ("neighbours", "shares", "size")}

    def _split(self, fixed: dict[str, Array], state: Floats) -> list[tuple[Program, dict[str, Array], Floats]]:
        return [
            (
                member,
                {name.removeprefix(f"{number}."): fixed[name] for name in fixed if name.startswith(f"{number}.")},
                np.ascontiguousarray(part),
            )
            for number, (member, part) in enumerate(zip(self.members, np.hsplit(state, len(self.members)), strict=True))
        ]


def cross_fitted(rings: Rings, codes: Ints, classes: pa.Array, *, seed: int, rows: Ints | None = None) -> Inspection:
    """Train a network for each fold, on the other folds' codes. `rows` places a sample in its map."""
    check_teachable([(rings, codes)], classes)
    start = starter()
    atlas = Atlas([rings], linked=True, scaling=start.scaling)
    rows = np.arange(rings.rows) if rows is None else rows
    folds, codes = _folds(rows[-1] + 1, _FOLDS, seed)[rows][atlas.source_rows], codes[atlas.source_rows]
    course = Course(atlas, start, ROUNDS, len(classes), np.random.default_rng(seed))
    members = course.cross_fitted(codes, folds, _FOLDS, _EFFORT, _MISTRUST)
    return Inspection(tuple(NetworkProgram(weights, atlas.scaling, use_codes=True) for weights in members), seed)


def _folds(rows: int, count: int, seed: int) -> Ints:
    """Random, but each few rows in turn cover every fold, so that even a tiny map leaves each member something."""
    blocks = np.random.default_rng(seed).integers(count, size=-(-rows // count), dtype=np.int32)
    return np.add.outer(blocks, np.arange(count), dtype=np.int32).ravel()[:rows] % np.int32(count)


@kernel
def _surroundings(starts: Ints, other: Ints, weight: Floats, codes: Ints) -> tuple[Ints, Floats]:
    """The codes around each polygon, by falling length of boundary, and each one's share of its coded contacts."""
    neighbours = np.full((len(starts) - 1, _KEPT_CODES), -1, np.int16)
    shares = np.zeros(neighbours.shape, np.float32)
    lengths, counts = np.zeros(codes.max() + 2), np.zeros(codes.max() + 2)  # the last is for no code
    for row in range(len(neighbours)):
        coded = 0
        for link in range(starts[row], starts[row + 1]):
            lengths[codes[other[link]]] += weight[link]
            counts[codes[other[link]]] += 1
            coded += codes[other[link]] >= 0
        lengths[-1] = 0
        for place in range(_KEPT_CODES):
            longest = -1
            for link in range(starts[row], starts[row + 1]):
                if lengths[codes[other[link]]] > lengths[longest]:
                    longest = codes[other[link]]
            if longest < 0:
                break
            neighbours[row, place], shares[row, place], lengths[longest] = longest, counts[longest] / coded, 0
        for link in range(starts[row], starts[row + 1]):
            lengths[codes[other[link]]] = counts[codes[other[link]]] = 0
    return neighbours, shares
