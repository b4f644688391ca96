"""The decorator for compiled kernels.

Kernels are serial and release the GIL; `toposhape.threads` runs them side by side. Unlike numba's own thread pool,
that is safe under forks, servers and Dask workers, needs no OpenMP library, and compiles several times faster.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from toposhape.feedback import notice

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code for later runs."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """Like `kernel`, for a small helper of hot loops: a real call would count references to each array passed."""
    return cast(F, numba.njit(nogil=True, error_model="numpy", inline="always")(function))


def vector_kernel(function: F) -> F:
    """Like `kernel`, but free to reorder sums and assume finite values, so that loops use vector instructions."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("toposhape."):
            self.announced = True
            notice("Compiling for this machine. This happens once; later runs start at once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
