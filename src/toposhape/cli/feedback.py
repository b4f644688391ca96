"""The library's notices and progress, as a terminal shows them on stderr."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from toposhape.feedback import Progress, logger, on_progress


def with_flags(message: str) -> str:
    """A message of the library, with its keywords and functions spelt as on the command line.

    >>> with_flags("Give `class_map=`, `overwrite=True` or `method='shape'` to `toposhape.train`.")
    'Give --class-map, --overwrite or --method shape to `toposhape train`.'
    """

    def flag(keyword: re.Match[str]) -> str:
        name, value = keyword[1].replace("_", "-"), keyword[2].strip("'\"")
        return f"--{name}" if value in ("", "True") else f"--{name} {value}"

    return re.sub(r"`toposhape\.(\w+)`", r"`toposhape \1`", re.sub(r"`([a-z_]+)=([^`]*)`", flag, message))


class _Notices(logging.Handler):
    """Prints each message once, since a job may open a map more than once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            click.echo(with_flags(message), err=True)


class _Bars(dict[str, Any]):
    """A progress bar for each stage that has taken a few seconds."""

    def show(self, progress: Progress) -> None:
        from tqdm import tqdm

        if progress.stage not in self:
            self[progress.stage] = tqdm(
                desc=progress.stage,
                total=progress.total,
                delay=2,
                leave=False,
                mininterval=0.2 if sys.stderr.isatty() else 10,
                bar_format="{l_bar}{bar}| {elapsed}<{remaining}" if progress.total else None,
            )
        bar = self[progress.stage]
        bar.update(progress.done - bar.n)
        if progress.done == progress.total:
            self.pop(progress.stage).close()


@contextmanager
def terminal_feedback(*, quiet: bool) -> Iterator[None]:
    """Show warnings inside the block and, unless `quiet`, progress and chatter too."""
    notices, bars, level = _Notices(), _Bars(), logger.level
    logger.addHandler(notices)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        with on_progress(None if quiet else bars.show):
            yield
    finally:
        logger.removeHandler(notices)
        logger.setLevel(level)
        for bar in bars.values():
            bar.close()
