"""The decorator for compiled kernels.

Kernels are serial and release the GIL; `toposhape.threads` runs them side by side. Unlike numba's own thread pool,
that is safe under forks, servers and Dask workers, needs no OpenMP library, and compiles several times faster.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from toposhape.feedback import notice

F = TypeVar("F", bound=Callable[..., Any])

# A loop that tests this many items and sets a bit for each has no branch, and compiles to vector instructions.
BATCH = 32


@cache
def _sources_digest() -> str:
    """Changes with any file that kernels are made from."""
    package = Path(__file__).parent
    sources = [path.read_bytes() for path in sorted(package.rglob("*.py"))]
    used = [source for source in sources if b"toposhape.compiled import" in source]
    return f"{zlib.crc32(b''.join([*used, (package / 'limits.py').read_bytes()])):08x}"


def _cached(function: F, **options: bool) -> F:
    # numba notices a change to a kernel's own file, but not to a helper's. It files the code under this name.
    function.__qualname__ += f"_{_sources_digest()}"
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code for later runs."""
    return _cached(function)


def bare_kernel(function: F) -> F:
    """Like `kernel`, for one that makes no array. It counts no references, which can cost more than the arithmetic."""
    return _cached(function, _nrt=False)


def inlined(function: F) -> F:
    """For a helper of kernels that makes no array. It is compiled into its callers, and Python cannot call it."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def vector_kernel(function: F) -> F:
    """Like `kernel`, but free to reorder sums and assume finite values, so that loops use vector instructions."""
    return _cached(function, fastmath=True)


@inlined
def unsigned(index: int) -> int:
    """An index that is never negative, which spares a hot loop the test for one that counts from the end."""
    return numba.uint64(index)  # type: ignore[no-any-return]


@inlined
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set, read from its exponent as a float."""
    return int(np.float64(bits & -bits).view(np.int64) >> 52) - 1023


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("toposhape."):
            self.announced = True
            notice("Compiling for this machine. Each kind of job does this once; later runs start at once.")

    def on_end(self, ended: Any) -> None:
        pass


def _load_numba_without_blas() -> None:
    """numba looks for SciPy's BLAS as it loads, which is a quarter of a small job's time. No kernel uses it."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = cast(Any, None)  # makes the import fail, as it does where SciPy is absent
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


_load_numba_without_blas()
event.register("numba:compile", _FirstCompilation())
