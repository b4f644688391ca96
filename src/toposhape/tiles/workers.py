"""Who runs the tasks of a stage: this machine's threads, or the workers of a Dask scheduler."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, as_completed, wait
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypeAlias

from toposhape.errors import InputError, WorkerError
from toposhape.feedback import inform
from toposhape.threads import single_threaded_blas, thread_pool, use_threads
from toposhape.tiles.stages import Stages

# Runs a stage on the given tiles, and yields once as each finishes.
Workers: TypeAlias = Callable[[int, list[int]], Iterator[None]]

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5  # between looks at whether the scheduler is still there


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
            for future in as_completed([pool.submit(stages.run, stage, tile) for tile in tiles]):
                yield future.result()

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

    expected = own_version()

    def task(pickled: bytes, stage: int, tile: int) -> str | None:
        """Why the worker cannot do it, if it cannot. A nested function travels by value, so any worker can run it."""
        try:
            found = version("toposhape")
        except ImportError:
            return f"A Dask worker has no toposhape. Install {expected} on every worker."
        if found != expected:
            return f"A Dask worker has toposhape {found}. Install {expected} on every worker."
        refusal: str | None = pickle.loads(pickled)(stage, tile)
        return refusal

    def run(stage: int, tiles: list[int]) -> Iterator[None]:
        waiting = {executor.submit(task, shared, stage, tile) for tile in tiles}
        while waiting:
            finished, waiting = wait(waiting, _POLL_SECONDS, FIRST_COMPLETED)
            if client.status != "running":
                raise CancelledError
            for future in finished:
                if refusal := future.result():
                    raise WorkerError(refusal)
                yield

    if not client.nthreads():
        inform("The Dask scheduler has no workers yet. Waiting for one.")
    # As a task's result the model is sent once, and unlike scattered data it outlives the workers that hold it.
    # As bytes, it needs no toposhape on the scheduler.
    shared = client.submit(bytes, pickle.dumps(partial(_run_on_worker, stages)), pure=False)
    executor = client.get_executor(pure=False)
    try:
        yield run
    except KilledWorker as error:
        raise WorkerError(
            "Several Dask workers died on the same tile. Give them more memory, or use a smaller `tile_size=`."
        ) from error
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise WorkerError("The Dask scheduler has stopped, or cannot be reached. Start it again.") from error
        raise
    finally:
        if client.status == "running":
            executor.shutdown(wait=False)  # cancels what is still waiting
            shared.release()


def _run_on_worker(stages: Stages, stage: int, tile: int) -> str | None:
    if not stages.store.has("layout", 0):
        return "A Dask worker cannot see the work folder. Give `work_dir=` a path that is the same on every machine."
    with use_threads(1), single_threaded_blas():  # Dask fills the cores with tasks
        stages.run(stage, tile)
    return None
