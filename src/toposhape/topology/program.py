"""The search for faults, tile by tile."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toposhape.arrays import Array, Bools, Floats
from toposhape.geometry import Rings
from toposhape.geometry.sizes import areas_and_perimeters
from toposhape.neighbours.heaps import heaped, originals
from toposhape.tiles import Bundle, Polygons, Program
from toposhape.topology.edges import Edges
from toposhape.topology.exposure import exposure
from toposhape.topology.faults import Faults, Kind, Limits
from toposhape.topology.gaps import gaps
from toposhape.topology.overlaps import overlaps

_SLIVER_ELONGATION = 100  # length over width. Sound surveys have shorter splinters where lines meet at a fine angle


class Topology(NamedTuple):
    faults: Faults
    unmapped: int  # holes that are taken for unmapped land, or for part of the map's edge


@dataclass(frozen=True)
class TopologyCheck(Program):
    """The start marks the polygons that may overlap another. One round tells each tile of those in its halo."""

    limits: Limits

    @property
    def rounds(self) -> int:
        return 1

    @property
    def box_reach(self) -> float:
        return 2 * self.limits.reach

    def start(self, tile: Polygons, own: int) -> tuple[Bundle, Floats]:
        rows, areas_and_lengths = tile.columns["row"], areas_and_perimeters(tile.rings)
        # Copies and heaps are set aside first, since comparing them in pairs would take quadratic time.
        original = originals(tile.rings)
        earliest = rows.copy()
        np.minimum.at(earliest, original, rows)
        is_copy = tile.rings.present & (earliest[original] != rows)
        in_heap = heaped(tile.rings.boxes(), areas_and_lengths[0] * ~is_copy) & ~is_copy
        rings = tile.rings.without(is_copy | in_heap) if (is_copy | in_heap).any() else tile.rings

        bare, may_overlap = exposure(rings, own, self.limits.reach)
        fixed = {
            **rings._asdict(),
            "rows": rows,
            "copy_of": np.where(is_copy, earliest[original], -1)[:own],
            "in_heap": in_heap[:own],
            "is_sliver": self._are_slivers(*areas_and_lengths)[:own],
            **bare._replace(row=rows[bare.row])._asdict(),
        }
        return fixed, may_overlap.astype(np.float32)

    def finish(self, fixed: Bundle, state: Floats) -> dict[str, Array]:
        own = len(fixed["copy_of"])
        return {"box": _rings(fixed).boxes()[:own]} | {
            name: fixed[name] for name in ("copy_of", "in_heap", "is_sliver")
        }

    def listings(self, fixed: Bundle, state: Floats) -> Bundle:
        found, rows = overlaps(_rings(fixed), len(fixed["copy_of"]), state > 0, self.limits), fixed["rows"]
        earlier, later = np.sort([rows[found.row], rows[found.other]], axis=0)
        listed = found._replace(row=later, other=earlier).to_arrays()
        return {f"overlap_{name}": listed[name] for name in listed} | {name: fixed[name] for name in Edges._fields}

    def gather(self, outputs: Bundle) -> Topology:
        """Every fault of the map, from the outputs of a run."""
        pairs = Faults.from_arrays(
            {name.removeprefix("overlap_"): outputs[name] for name in outputs if "overlap_" in name}
        )
        _, firsts = np.unique([pairs.row, pairs.other], axis=1, return_index=True)  # two tiles may find one pair
        bare = Edges.of(outputs)
        holes = gaps(bare.take(np.argsort(bare.row, kind="stable")), outputs["box"], self.limits)
        copies = np.flatnonzero(outputs["copy_of"] >= 0)
        found = [
            Faults.of(Kind.INVALID, np.flatnonzero(outputs["note"])),
            Faults.of(Kind.DUPLICATE, copies, outputs["copy_of"][copies]),
            Faults.of(Kind.OVERLAP, np.flatnonzero(outputs["in_heap"])),
            pairs.take(firsts),
            holes.faults,
            Faults.of(Kind.SLIVER, np.flatnonzero(outputs["is_sliver"])),
        ]
        return Topology(Faults.join(found), holes.unmapped)

    def _are_slivers(self, areas: Floats, perimeters: Floats) -> Bools:
        lengths = perimeters / 2
        return (areas < self.limits.sliver_width * lengths) & (_SLIVER_ELONGATION * areas < lengths**2)


def _rings(fixed: Bundle) -> Rings:
    return Rings(*(fixed[name] for name in Rings._fields))
