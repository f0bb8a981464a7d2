"""Periodic jobs on APScheduler, each with a thread of its own and none at the mercy of the wall clock."""

import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue
from typing import Any

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from delaycast.runtime.faults import Faults


class Worker:
    """Runs its task once for any number of pokes. A slow task delays no other, and a hung one cannot block exit."""

    def __init__(self, name: str, task: Callable[[], object], faults: Faults) -> None:
        self.name, self._task, self._faults = name, task, faults
        self._pokes: SimpleQueue[bool] = SimpleQueue()
        self._stopped = self._withdrawn = False
        self.busy_since = math.inf
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while self._pokes.get():
            self.busy_since = time.monotonic()
            with self._faults.guard(self.name):
                self._task()
            self.busy_since = math.inf
        if self._withdrawn:
            self._faults.clear(self.name, quietly=True)

    def poke(self) -> None:
        if self._pokes.empty() and not self._stopped:
            self._pokes.put(True)

    def stop(self, *, withdraw: bool = False) -> None:
        """End after the run that is under way and the one, if any, that is asked for. `withdraw` ends its fault too."""
        self._stopped, self._withdrawn = True, withdraw
        self._pokes.put(False)

    def join(self, deadline: float) -> bool:
        self._thread.join(max(deadline - time.monotonic(), 0))
        return not self._thread.is_alive()


class _Every(BaseTrigger):  # type: ignore[misc]
    """A fixed beat of the monotonic clock. APScheduler's own would walk through every slot that a clock step skips."""

    def __init__(self, seconds: float, first: float) -> None:
        self._seconds, self._origin = seconds, time.monotonic() + first

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        moment = time.monotonic()
        # The millisecond covers rounding between the two clocks, which could otherwise fire one beat twice.
        beat = max(math.floor((moment + 0.001 - self._origin) / self._seconds) + 1, 0)
        wait = timedelta(seconds=self._origin + beat * self._seconds - moment)
        return max(datetime.now(UTC), now) + wait


class Schedule:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._workers: dict[str, Worker] = {}
        # Jobs only poke their workers, so they can run in the scheduler's own thread.
        self._scheduler: Any = BackgroundScheduler(
            executors={"default": DebugExecutor()}, job_defaults={"misfire_grace_time": None}, timezone=UTC
        )
        self._scheduler.start()

    def add(self, name: str, task: Callable[[], object], every: float, first: float | None = None) -> Worker:
        """Run `task` every so many seconds, starting after `first` of them (by default one period)."""
        worker = self._workers[name] = Worker(name, task, self._faults)
        self._scheduler.add_job(worker.poke, _Every(every, every if first is None else first), id=name)
        if first == 0:
            worker.poke()
        return worker

    def retime(self, name: str, every: float, first: float) -> None:
        self._scheduler.reschedule_job(name, trigger=_Every(every, first))
        if first == 0:
            self._workers[name].poke()

    def remove(self, name: str) -> None:
        self._scheduler.remove_job(name)
        self._workers.pop(name).stop(withdraw=True)

    def busy_for(self, seconds: float) -> list[str]:
        """The jobs that have been in one run for longer than this."""
        return [name for name, worker in self._workers.copy().items() if time.monotonic() - worker.busy_since > seconds]

    def realign(self) -> None:
        """After a backward clock step every job would otherwise wait until the clock had caught up."""
        for job in self._scheduler.get_jobs():
            job.reschedule(job.trigger)

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)
        for worker in list(self._workers.values()):
            worker.stop()
