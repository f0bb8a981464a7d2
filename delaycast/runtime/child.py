"""A process at a low priority that calls functions for this one, so that they never hold its GIL."""

import os
import pickle
import select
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


class Child:
    """Starts on first use and again after it dies. It ends when its pipe closes, so it never outlives its parent."""

    def __init__(self, module: str, title: str, patience: float) -> None:
        """Run as a program, `module` calls `serve`. It is ended if a call takes over `patience` seconds."""
        self._module, self._title, self._patience = module, title, patience
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self.cpu_seconds = 0.0

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process else None

    def start(self) -> subprocess.Popen[bytes]:
        """One thread at a time calls this, `call` or `rest`."""
        if self._closed:
            raise SystemExit  # ends the calling worker's thread without a word
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", self._module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            process_group=0,
        )
        return self._process

    def call(self, function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
        """The function's result, and the CPU seconds that it took."""
        process = self.start()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            answered = select.poll()
            answered.register(process.stdout, select.POLLIN)
            if not answered.poll(1000 * self._patience):
                self.rest()
                raise DelaycastError(f"{self._title} took over {self._patience:.0f} s, and was stopped")
            result, failure, seconds = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.rest()
            if self._closed:
                raise SystemExit from None
            raise DelaycastError(f"{self._title} process ended (status {process.wait()}); starting another") from None
        self.cpu_seconds += seconds
        if failure:
            raise DelaycastError(f"{self._title} failed, and will try again: {failure}")
        return result, seconds

    def rest(self) -> None:
        """End the process, until it is next needed."""
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError):
                process.communicate()

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()


def serve(niceness: int) -> None:
    """Import what the calls need first: at a low priority on a busy machine, that would take minutes."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.nice(niceness)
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
