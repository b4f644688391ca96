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


def bare_kernel(function: F) -> F:
    """Like `kernel`, for one that makes no array. It counts no references, which can cost more than the arithmetic."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inlined(function: F) -> F:
    """For a helper of kernels that makes no array. It is compiled into its callers, and Python cannot call it."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def vector_kernel(function: F) -> F:
    """Like `kernel`, but free to reorder sums and assume finite values, so that loops use vector instructions."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))


@inlined
def unsigned(index: int) -> int:
    """An index that is never negative, which spares a hot loop the test for one that counts from the end."""
    return numba.uint64(index)  # type: ignore[no-any-return]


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
