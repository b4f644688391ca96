import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines: the first example may wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A run started in the background ignores Ctrl-C, and so would its children. Some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    """The folder of real maps."""
    if not os.environ.get("TOPOSHAPE_CORPUS"):
        pytest.skip("set TOPOSHAPE_CORPUS to the folder of real maps")
    return Path(os.environ["TOPOSHAPE_CORPUS"])
