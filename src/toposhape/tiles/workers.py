"""Who runs the tasks of a stage: this machine's threads, or the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any, TypeAlias

from toposhape.errors import InputError, WorkerError
from toposhape.feedback import inform
from toposhape.threads import single_threaded_blas, thread_pool, use_threads
from toposhape.tiles.stages import Stages

# Runs a stage on the given tiles, and yields once as each finishes.
Workers: TypeAlias = Callable[[int, list[int]], Iterator[None]]

_CONNECT_SECONDS = 10


@cache
def own_version() -> str:
    return version("toposhape")


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Dask client for an address. A client, or None, comes back as it is."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("`scheduler=` needs Dask. Install it with: pip install 'toposhape[dask]'") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` prints, "
            "such as tcp://HOST:8786."
        ) from error
    with client:
        yield client


@contextmanager
def local_workers(stages: Stages) -> Iterator[Workers]:
    def run(stage: int, tiles: list[int]) -> Iterator[None]:
        if len(tiles) == 1:
            stages.run(stage, tiles[0])  # outside the pool, the program may use every thread itself
            yield
        else:
            yield from _as_they_finish([pool.submit(stages.run, stage, tile) for tile in tiles])

    # Held here for the whole run, because only the thread that first limits BLAS is able to do so again.
    with single_threaded_blas():
        pool = thread_pool()
        try:
            yield run
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(stages: Stages, client: Any) -> Iterator[Workers]:
    from distributed import KilledWorker

    def run(stage: int, tiles: list[int]) -> Iterator[None]:
        yield from _as_they_finish([executor.submit(_run_on_worker, shared, stage, tile) for tile in tiles])

    if not client.nthreads():
        inform("The Dask scheduler has no workers yet. Waiting for one.")
    # As a task's result the model is sent once, and unlike scattered data it outlives the workers that hold it.
    shared = client.submit(_received, stages, own_version(), pure=False)
    executor = client.get_executor(pure=False)
    try:
        yield run
    except KilledWorker as error:
        raise WorkerError(
            "Several Dask workers died on the same tile. Give them more memory, or use a smaller `tile_size=`."
        ) from error
    finally:
        executor.shutdown(wait=False)  # cancels what is still waiting
        shared.release()


def _as_they_finish(futures: list[Future[None]]) -> Iterator[None]:
    return (future.result() for future in as_completed(futures))


def _received(stages: Stages, sender_version: str) -> tuple[Stages, str]:
    return stages, sender_version


def _run_on_worker(shared: tuple[Stages, str], stage: int, tile: int) -> None:
    stages, sender_version = shared
    if own_version() != sender_version:
        raise WorkerError(f"A Dask worker has toposhape {own_version()}. Install {sender_version} on every worker.")
    if not stages.store.has("layout", 0):
        raise WorkerError(
            "A Dask worker cannot see the work folder. Give `work_dir=` a path that is the same on every machine."
        )
    with use_threads(1):  # Dask fills the cores with tasks
        stages.run(stage, tile)
