"""The daemon's life: its folder, signals, reloads and systemd."""

import ctypes
import gc
import math
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

from delaycast.collect.sockets import require_permission
from delaycast.config import Config
from delaycast.daemon.log import Faults, log
from delaycast.daemon.notify import notify
from delaycast.daemon.service import Daemon
from delaycast.errors import DelaycastError
from delaycast.publish.report import UNMEASURED, count_states
from delaycast.store import database, lock
from delaycast.store.database import StoreError
from delaycast.text import printable
from delaycast.units import format_value

_TICK_SECONDS = 1.0
_FIRST_SUMMARY_SECONDS = 5.0
_SUMMARY_SECONDS = 3600.0
_SUMMARY_SERIES = 5
_M_ARENA_MAX = -8
_RELOAD_FAULT = "reload failed, so the old config stays"


class Runner:
    """`display` is held open around each daemon. It yields whether it shows the series; if not, the log does."""

    def __init__(
        self,
        load: Callable[[], Config],
        folder: Callable[[Config], Path],
        display: Callable[[Daemon], AbstractContextManager[bool]],
    ) -> None:
        self._load, self._folder_of, self._display = load, folder, display
        self._signals: SimpleQueue[int] = SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda received, _: self._signals.put(received))
        self._config = load()
        self._folder = folder(self._config)
        self._faults = Faults()
        self._deadline: float | None = None

    def run(self, duration: float = math.inf) -> None:
        require_permission()
        _tune_interpreter()
        with ExitStack() as stack:
            try:
                if not lock.daemon_running(self._folder):
                    database.make_folder(self._folder)
                stack.enter_context(lock.hold(self._folder, "daemon"))
                self._run_on(self._folder, duration)
            except StoreError as error:
                if not (self._config.influxdb or self._config.http):
                    raise
                self._faults.report("the store", f"{error}. Until a restart, samples go only to InfluxDB and HTTP")
                self._run_on(Path(stack.enter_context(TemporaryDirectory(prefix="delaycast-"))), duration)
        log.info("stopped")

    def _run_on(self, folder: Path, duration: float) -> None:
        """A damaged store is moved aside, whole, and measuring goes on in a new one."""
        while True:
            try:
                self._serve(folder, duration)
                if not self._faults.store_damaged:
                    return
            except StoreError as error:
                if not error.damaged:
                    raise
            self._faults = Faults()
            self._faults.report(
                "the store",
                f"it was damaged, so it has been moved to {database.set_aside(folder)} and a new one started; "
                "restore a backup, or salvage it with sqlite3's .recover",
            )

    def _serve(self, folder: Path, duration: float) -> None:
        daemon = Daemon(self._config, folder, self._faults)
        try:
            daemon.start()
            gc.freeze()
            gc.set_threshold(5_000)
            self._deadline = self._deadline or time.monotonic() + duration
            log.info("%s; the store is in %s", _watching(self._config), folder)
            notify("READY=1", f"STATUS={_watching(self._config)}")
            with self._display(daemon) as displayed:
                self._supervise(daemon, self._deadline, summarise=not displayed)
            if not self._faults.store_damaged:
                notify("STOPPING=1")
        finally:
            daemon.stop()

    def _supervise(self, daemon: Daemon, deadline: float, *, summarise: bool) -> None:
        summary_wait = _FIRST_SUMMARY_SECONDS
        summary_due = time.monotonic() + summary_wait
        while (left := deadline - time.monotonic()) > 0 and not self._faults.store_damaged:
            with suppress(Empty):
                if self._signals.get(timeout=min(left, _TICK_SECONDS)) != signal.SIGHUP:
                    return
                self._reload(daemon)
            daemon.supervise()
            if stalled := daemon.stalled():
                self._faults.report("progress", f"{' and '.join(stalled)} stalled")
            else:
                self._faults.clear("progress")
                notify("WATCHDOG=1")
            if summarise and time.monotonic() >= summary_due:
                summary_wait = min(4 * summary_wait, _SUMMARY_SECONDS)
                summary_due = time.monotonic() + summary_wait
                _summarise(daemon)

    def _reload(self, daemon: Daemon) -> None:
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        self._faults.clear(_RELOAD_FAULT, quietly=True)
        try:
            config = self._load()
            if self._folder_of(config) != self._folder or config.forecast.model != self._config.forecast.model:
                raise DelaycastError("state_dir and forecast.model change only with a restart")
            daemon.apply(config)
        except DelaycastError as error:
            self._faults.report(_RELOAD_FAULT, str(error))
            status = f"{_watching(self._config)}; {_RELOAD_FAULT}: {printable(str(error))}"
        else:
            self._config = config
            log.info("reloaded: %s", status := _watching(config))
        notify("READY=1", f"STATUS={status}")


def _tune_interpreter() -> None:
    # A thread that wants the GIL waits this long for it, and the prober must not wait long.
    sys.setswitchinterval(0.001)
    # glibc would keep a heap for each thread, each as large as that thread's busiest moment: 35 MB at 10,000 hosts.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _watching(config: Config) -> str:
    counts = {"host": len(config.hosts), "SNMP device": len(config.snmp)}
    return "watching " + " and ".join(f"{n:,} {name}{'s' * (n > 1)}" for name, n in counts.items() if n)


def _summarise(daemon: Daemon) -> None:
    snapshot = daemon.snapshot()
    states = snapshot.states(daemon.clock.now())
    if len(states) > _SUMMARY_SERIES:
        log.info("series: %s", count_states(states))
        return
    for series, latest, state in zip(snapshot.series, snapshot.latest, states, strict=True):
        if state in ("down", *UNMEASURED):
            log.info("%s: %s", series.title, state)
        else:
            shown = (format_value(series.kind, x) for x in (latest["actual"], *latest["outlook"][0].tolist()))
            log.info("%s: %s, last %s, next %s (%s to %s)", series.title, state, *shown)
