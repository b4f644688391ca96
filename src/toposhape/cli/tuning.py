"""Settings for the whole process, which the command may choose but a library must not."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call this before NumPy and Arrow are imported."""
    # Loading numba makes a great many objects and no garbage. Searching them as they load, and again on the way out,
    # is a quarter of a small job's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Matrices are small and multiplied on our own threads, so BLAS's threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
