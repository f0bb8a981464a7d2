"""The low-priority process in which networks are trained. Run as a module, this is that process."""

import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from delaycast.errors import DelaycastError

T = TypeVar("T")
_HUNG_SECONDS = 300.0


class Trainer:
    """Starts on first use and again after it dies. It ends when its pipe closes, so it never outlives the daemon."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._called_at: float | None = None
        self.cpu_seconds = 0.0

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process else None

    def call(self, function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
        """The function's result, and the CPU seconds that it took. One thread calls this."""
        if self._closed:
            raise SystemExit  # ends the calling worker's thread without a word
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            process_group=0,
        )
        assert process.stdin
        assert process.stdout
        self._called_at = time.monotonic()
        try:
            pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result, failure, seconds = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()
            if self._closed:
                raise SystemExit from None
            raise DelaycastError(f"the trainer process ended (status {process.wait()}); starting another") from None
        finally:
            self._called_at = None
        self.cpu_seconds += seconds
        if failure:
            raise DelaycastError(f"the trainer failed, and will try again: {failure}")
        return result, seconds

    def end_if_hung(self) -> None:
        process, called_at = self._process, self._called_at
        if process and called_at and time.monotonic() - called_at > _HUNG_SECONDS:
            process.kill()

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()


def _serve() -> None:
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Imported before the priority drops: on a busy machine this would otherwise take minutes.
    import delaycast.forecast.fleet  # noqa: F401

    os.nice(19)
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    counted = time.process_time()
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            return
        result, failure = None, ""
        try:
            result = function(*arguments)
        except Exception as error:
            failure = traceback.format_exception_only(error)[-1].strip()
        # Passing arguments and results counts against the budget too.
        start, counted = counted, time.process_time()
        pickle.dump((result, failure, counted - start), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
