"""Sizes past which input is refused. Each is far above real use."""

MAX_VERTICES = 5_000_000  # in one polygon
MAX_CLASSES = 1_000
MAX_MODEL_BYTES = 256 * 2**20  # unpacked
