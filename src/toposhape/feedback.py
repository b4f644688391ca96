"""Notices and progress, on stderr. Raise the level of the ``toposhape`` logger above WARNING to silence both."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger("toposhape")


def notice(message: str) -> None:
    """Tell the user something that affects how the result should be read."""
    logger.warning("%s", message)


def progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a progress bar once the work has taken a few seconds."""
    from tqdm import tqdm

    yield from tqdm(
        items,
        desc=doing,
        total=total,
        delay=2,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}" if total or hasattr(items, "__len__") else None,
        disable=not logger.isEnabledFor(logging.WARNING),
    )
