"""The daemon's life: its folder, signals, reloads and systemd."""

import gc
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from delaycast.config import Config
from delaycast.daemon.connection import Connection
from delaycast.daemon.service import Daemon
from delaycast.daemon.systemd import sd_notify
from delaycast.errors import DelaycastError
from delaycast.query.snapshot import UNMEASURED, count_states
from delaycast.runtime import heap
from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.runtime.schedule import Worker
from delaycast.sources import require_means
from delaycast.store.database import Cause, Database, StoreError
from delaycast.store.folder import daemon_running, has_store
from delaycast.text import counted, printable
from delaycast.units import format_value

_TICK_SECONDS = 1.0
_FIRST_SUMMARY_SECONDS = 5.0
_SUMMARY_SECONDS = 3600.0
_SUMMARY_SERIES = 5
_RELOAD_FAULT = "reload failed, so the old config stays"
_NOT_OURS = (Cause.READ_ONLY, Cause.NEWER, Cause.FOREIGN)


class Runner:
    def __init__(self, load: Callable[[], Config], folder: Callable[[Config], Path]) -> None:
        self._load, self._folder_of = load, folder
        self._faults = Faults()
        self._stop_requests: SimpleQueue[None] = SimpleQueue()
        # Any number of signals make one reload, and a stop waits for none.
        self._reload_asked = False
        signal.signal(signal.SIGHUP, lambda *_: self._ask_reload())
        self._reloading: Worker | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop_requests.put(None))
        self._config = load()
        self._folder = folder(self._config)

    def _ask_reload(self) -> None:
        self._reload_asked = True
        if self._reloading:
            self._reloading.poke()

    def run(self, duration: float = math.inf, display: Callable[[Daemon], None] | None = None) -> None:
        """`display` begins to show the daemon's series. Without one, the log does that."""
        require_means(self._config)
        _tune_interpreter()
        connection = self._connect()
        daemon = Daemon(self._config, connection, self._faults)
        try:
            daemon.start()
            gc.freeze()
            gc.set_threshold(5_000)
            log.info("%s; the store is in %s", _watching(self._config), connection.folder)
            sd_notify("READY=1", f"STATUS={_watching(self._config)}")
            self._reloading = Worker("reloading", lambda: self._reload(daemon), self._faults)
            if self._reload_asked:
                self._reloading.poke()
            if display:
                display(daemon)
            self._supervise(daemon, time.monotonic() + duration, summarise=not display)
            sd_notify("STOPPING=1")
        finally:
            daemon.stop()
        log.info("stopped")

    def _connect(self) -> Connection:
        """A store that is not this daemon's to write is left alone. With a sink or HTTP to serve, another stands in."""
        try:
            if has_store(self._folder):
                try:
                    Database(self._folder, patience=0).close()
                except StoreError as error:
                    if error.cause in _NOT_OURS[1:]:
                        raise
            return Connection(self._folder, self._faults)
        except StoreError as error:
            if daemon_running(self._folder):
                fix = "stop it, or give this one its own folder with --state-dir"
                raise DelaycastError(f"another daemon is already running on {self._folder}; {fix}") from None
            if error.cause not in _NOT_OURS or not (self._config.influxdb or self._config.http or self._config.notify):
                raise
            place = self._folder if os.access(self._folder, os.W_OK | os.X_OK) and self._folder.is_dir() else None
            stand_in = Path(tempfile.mkdtemp(prefix="delaycast-stand-in-", dir=place))
            self._faults.report("the usual store", f"{error}. Until a restart, samples are stored in {stand_in}")
            return Connection(stand_in, self._faults)

    def _supervise(self, daemon: Daemon, deadline: float, *, summarise: bool) -> None:
        summary_wait = _FIRST_SUMMARY_SECONDS
        summary_due = time.monotonic() + summary_wait
        while (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                return self._stop_requests.get(timeout=min(left, _TICK_SECONDS))
            daemon.supervise()
            if not daemon.vitals.needs_restart():
                sd_notify("WATCHDOG=1")
            if summarise and time.monotonic() >= summary_due:
                summary_wait = min(4 * summary_wait, _SUMMARY_SECONDS)
                summary_due = time.monotonic() + summary_wait
                _summarise(daemon)
        return None

    def _reload(self, daemon: Daemon) -> None:
        sd_notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        self._faults.clear(_RELOAD_FAULT, quietly=True)
        status = _watching(self._config)
        try:
            config = self._load()
            if self._folder_of(config) != self._folder or config.forecast.model != self._config.forecast.model:
                raise DelaycastError("state_dir and forecast.model change only with a restart")
            require_means(config)
            daemon.apply(config)
            self._config = config
            log.info("reloaded: %s", status := _watching(config))
        except DelaycastError as error:
            self._faults.report(_RELOAD_FAULT, str(error))
            status += f"; {_RELOAD_FAULT}: {printable(str(error))}"
        finally:
            sd_notify("READY=1", f"STATUS={status}")


def _tune_interpreter() -> None:
    # A thread that wants the GIL waits this long for it, and the prober must not wait long.
    sys.setswitchinterval(0.001)
    heap.share_between_threads()


def _watching(config: Config) -> str:
    counts = {"host": len(config.hosts), "SNMP device": len(config.snmp)}
    watched = " and ".join(counted(count, name) for name, count in counts.items() if count) or "no hosts"
    return f"watching {watched}" + f" as shard {config.shard} of {config.probe}" * bool(config.shard)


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
            shown = (format_value(series.metric, x) for x in (latest["actual"], *latest["outlook"][0].tolist()))
            log.info("%s: %s, last %s, next %s (%s to %s)", series.title, state, *shown)
