"""Work that is done again whenever it has gone stale, without holding up whoever made it so."""

import contextvars
import threading
from collections.abc import Callable

from toposhape.feedback import logger


class Repeater:
    """Runs a task on a thread of its own. Any number of requests made during a run cause one more run."""

    def __init__(self, task: Callable[[], None]) -> None:
        self.failure: Exception | None = None  # of the last run
        self._task = task
        self._changed = threading.Condition()
        self._requested = self._served = 0
        self._stopped = False
        # A daemon, so that leaving never waits for a training run whose result nobody wants.
        threading.Thread(target=contextvars.copy_context().run, args=[self._serve], daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._served < self._requested and not self._stopped

    def request(self) -> None:
        with self._changed:
            self._requested += 1
            self._changed.notify_all()

    def wait(self) -> None:
        """Return once every request so far has been served."""
        with self._changed:
            self._changed.wait_for(lambda: not self.busy)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.busy or self._stopped)
                if self._stopped:
                    return
                requested = self._requested
            try:
                self._task()
                self.failure = None
            except Exception as error:  # the person's work must go on, and be saved, whatever befalls the model
                self.failure = error
                if not self._stopped:  # a run that outlives the review fails when the interpreter shuts down
                    logger.exception("Retraining failed.")
            with self._changed:
                self._served = requested
                self._changed.notify_all()
