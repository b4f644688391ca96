"""Walking round the faces of a noded network.

Each segment is walked both ways, as steps 2s and 2s + 1. Always taking the sharpest left turn leads round a circuit
with one face on its left. Every connected part of the network has one circuit round its outside.
"""

from typing import NamedTuple

import numpy as np
import shapely

from toposhape.arrays import Array, Floats, Ints
from toposhape.compiled import kernel
from toposhape.geometry.integrals import area_and_length
from toposhape.geometry.rings import owners_of
from toposhape.linework.network import Network
from toposhape.linework.plane import as_xy, leaders, least_of_each


class Partition(NamedTuple):
    faces: Array  # polygons; outer rings run anticlockwise and holes clockwise
    sides: Ints  # (2, segments): the faces on either side of each, ``len(faces)`` being the outside


def partition(network: Network) -> Partition:
    """The smallest polygons between the segments. A segment with the same face on both sides bounds none."""
    points, ends = network
    circuit, ring_nodes, ring_starts, ring_circuit = _walk(ends.ravel(), _left_turns(network), len(points))
    xy = as_xy(points[ring_nodes])
    areas = _areas(xy, ring_starts)
    rings = shapely.linearrings(xy, indices=owners_of(ring_starts)) if len(xy) else np.empty(0, object)

    circuit_node = np.empty(circuit.max(initial=-1) + 1, np.int64)
    circuit_node[circuit] = ends.ravel()
    part = leaders(len(points), *ends.T)[circuit_node]
    outer = least_of_each(part, np.bincount(ring_circuit, areas, len(part)))
    shells = least_of_each(ring_circuit, -areas)
    shells = shells[~np.isin(ring_circuit[shells], outer)]

    face = np.full(len(part), len(shells))
    face[ring_circuit[shells]] = np.arange(len(shells))
    face[outer] = _smallest_around(points[circuit_node[outer]], rings[shells], areas[shells])
    is_hole = np.ones(len(rings), bool)
    is_hole[shells] = False
    order = np.lexsort([is_hole, face[ring_circuit]])[: np.count_nonzero(face[ring_circuit] < len(shells))]
    faces = shapely.polygons(rings[order], indices=face[ring_circuit[order]]) if len(order) else rings[:0]
    return Partition(faces, face[circuit].reshape(-1, 2).T)


def _left_turns(network: Network) -> Ints:
    """The step that follows each: the one that leaves its end next clockwise from the way back."""
    start, stop = network.ends.ravel(), network.ends[:, ::-1].ravel()
    order = np.lexsort([np.angle(network.points[stop] - network.points[start]), start])
    fan_starts = np.flatnonzero(np.diff(start[order], prepend=-1, append=-1))
    clockwise = np.arange(len(order)) - 1
    clockwise[fan_starts[:-1]] = fan_starts[1:] - 1
    following = np.empty_like(order)
    following[order ^ 1] = order[clockwise]
    return following


@kernel
def _walk(start: Ints, following: Ints, nodes: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each step's circuit, then the rings: their nodes, where each starts in those, and the circuit of each.

    A ring is cut off whenever a circuit comes back to a node, so none touches itself, and dead ends drop out.
    """
    circuit, path, place = np.full(len(start), -1), np.empty(len(start) + 1, np.int64), np.full(nodes, -1)
    ring_nodes, ring_starts, ring_circuit = np.empty_like(start), np.zeros(len(start) + 1, np.int64), start.copy()
    circuits = rings = 0
    for step in range(len(start)):
        if circuit[step] >= 0:
            continue
        path[0], place[start[step]], length = start[step], 0, 1
        while circuit[step] < 0:
            circuit[step], step = circuits, following[step]
            node = start[step]
            if place[node] < 0:
                path[length], place[node], length = node, length, length + 1
                continue
            size = length - place[node]
            if size > 2:
                for vertex in range(size):
                    ring_nodes[ring_starts[rings] + vertex] = path[place[node] + vertex]
                ring_circuit[rings], ring_starts[rings + 1], rings = circuits, ring_starts[rings] + size, rings + 1
            for _ in range(size - 1):
                length -= 1
                place[path[length]] = -1
        place[path[0]], circuits = -1, circuits + 1
    return circuit, ring_nodes[: ring_starts[rings]], ring_starts[: rings + 1], ring_circuit[:rings]


@kernel
def _areas(xy: Floats, starts: Ints) -> Floats:
    areas = np.empty(len(starts) - 1)
    for ring in range(len(areas)):
        areas[ring] = area_and_length(xy, starts[ring], starts[ring + 1])[0]
    return areas


def _smallest_around(points: Array, rings: Array, areas: Floats) -> Ints:
    """For each point, the smallest ring that has it inside, or ``len(rings)``."""
    tree = shapely.STRtree(shapely.points(as_xy(points)))
    near = np.unique(tree.query(rings)[0])
    ring, point = tree.query(shapely.polygons(rings[near]), predicate="contains") if len(near) else (near, near)
    smallest = least_of_each(point, areas[near[ring]])
    around = np.full(len(points), len(rings))
    around[point[smallest]] = near[ring[smallest]]
    return around
