"""A whole run: sort the map into tiles, take them through the stages, and put the results back in row order."""

import hashlib
import pickle
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from toposhape.arrays import Bools
from toposhape.errors import InputError
from toposhape.feedback import progress
from toposhape.tiles.folder import scratch_folder, work_folder
from toposhape.tiles.loads import Layout, Load, Sorter
from toposhape.tiles.polygons import Bundle, Polygons
from toposhape.tiles.program import Program
from toposhape.tiles.stages import Stages, is_spatial
from toposhape.tiles.store import FolderStore, MemoryStore, Store
from toposhape.tiles.workers import Workers, connected, dask_workers, local_workers, own_version

TILE_SIZE = 32_768

_MEMORY_BUDGET = 1.25e9  # bytes of tiles, past which they wait in a work folder


@dataclass(frozen=True)
class Tiling:
    """How and where the work is done. None of it changes the result."""

    tile_size: int | None = None  # polygons
    work_dir: str | PathLike[str] | None = None
    scheduler: Any = None  # the address of a Dask scheduler, or a distributed.Client

    def __post_init__(self) -> None:
        if self.tile_size is not None and self.tile_size < 1:
            raise InputError(f"The tile size must be 1 or more polygons, not {self.tile_size}.")


@contextmanager
def run_in_tiles(
    program: Program,
    loads: Iterator[Load],
    rows: int,
    tiling: Tiling,
    *,
    tolerance: float | None = 0.0,
    wanted: Bools | None = None,
    resume: tuple[Path, Callable[[], object]] | None = None,
) -> Iterator[Bundle]:
    """Give the program's outputs, and each row's "note", for a map of `rows` rows.

    The outputs may be on disk, and last until the block ends. Only `wanted` rows are worked on. A run can be resumed
    if `resume` has the file that it is for, and a way to get everything that the loads depend on.

    Unless `tolerance` is 0, the program sees rough polygons redrawn, and the outputs may have their "roughness".
    """
    sorter = Sorter(tiling.tile_size or TILE_SIZE, wanted, spatial=is_spatial(program, tolerance))
    first = next(loads)
    parent = None if tiling.work_dir is None else Path(tiling.work_dir)

    with connected(tiling.scheduler) as client, ExitStack() as stack:
        store: Store
        if client is None and _fits_in_memory(program, first, rows, tiling):
            store = MemoryStore()
        elif resume is None:
            store = FolderStore(stack.enter_context(scratch_folder(parent)))
        else:
            out, map_fingerprint = resume
            fingerprint = _fingerprint(map_fingerprint(), program, sorter, tolerance)
            store = FolderStore(stack.enter_context(work_folder(out, parent, fingerprint)))
        if not store.has("layout", 0):
            store.put("layout", 0, sorter.sort(chain([first], loads), store)._asdict())
        # Copied, since Windows cannot remove a file that is still mapped.
        layout = Layout(*(array.copy() for array in store.get("layout", 0).values()))
        stages = Stages(program, store, layout, tolerance)
        with local_workers(stages) if client is None else dask_workers(stages, client) as workers:
            _run_stages(stages, workers)
        store.drop("fixed")
        store.drop("stack")  # of a run that was stopped while writing
        yield ChainMap(store.stack(stages.results()), stages.listings())  # type: ignore[arg-type]


def run_in_memory(program: Program, polygons: Polygons) -> Bundle:
    """`run_in_tiles` for polygons that are in memory already, as one tile."""
    load = Load(0, polygons.rows, lambda: polygons)
    with run_in_tiles(program, iter([load]), polygons.rows, Tiling(tile_size=2**31)) as outputs:
        return outputs


def _fits_in_memory(program: Program, first: Load, rows: int, tiling: Tiling) -> bool:
    """Judged from the first load. A map that is cut up by request, or is given a work folder, does not."""
    if first.rows == rows:
        return rows <= (tiling.tile_size or rows)
    return tiling == Tiling() and rows * (first.nbytes / first.rows + program.bytes_per_polygon) < _MEMORY_BUDGET


def _run_stages(stages: Stages, workers: Workers) -> None:
    for stage in stages.order:
        tiles = stages.unfinished(stage)
        for _ in progress(workers(stage, tiles), stages.title(stage), len(tiles)) if tiles else ():
            pass
        stages.close(stage)


def _fingerprint(*parts: object) -> str:
    """Changes with anything that the tiles depend on. Nothing is ever unpickled; this only turns objects into bytes."""
    return hashlib.sha256(pickle.dumps((own_version(), *parts))).hexdigest()[:32]
