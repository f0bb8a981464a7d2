"""A forecast for something that no daemon watches, from ten seconds of measuring."""

import math
import threading
import time
from collections.abc import Callable

import numpy as np

from delaycast.collect.clock import Clock
from delaycast.collect.local import LocalCounters
from delaycast.collect.names import is_numeric, lookup
from delaycast.collect.prober import Prober
from delaycast.collect.sockets import require_permission
from delaycast.config import Host
from delaycast.daemon.pings import wish_for
from delaycast.daemon.tracker import describe
from delaycast.errors import DelaycastError
from delaycast.forecast.backtest import trained
from delaycast.publish.report import horizon_steps
from delaycast.publish.snapshot import Snapshot
from delaycast.records import FORECAST, LADDER, LATEST, SAMPLE, SECOND, Model, Records, Series, blank
from delaycast.store.latest import Notes

SECONDS = 10.0
_FASTEST, _SLOWEST = 0.2, 1.0
_LAST_REPLY_SECONDS = 2.0


def interval_for(horizon: str | None) -> float:
    """Five samples a second, or fewer if that brings a long horizon within reach."""
    return max(_FASTEST, math.ceil(10 * horizon_steps(horizon, _SLOWEST) / LADDER[-1]) / 10)


def _learnt(measured: list[tuple[Series, Records]], model: Model) -> tuple[Snapshot, list[Records]]:
    latest = blank(len(measured), LATEST)
    for place, (series, samples) in enumerate(measured):
        describe(trained(samples["actual"], series.kind, model), np.array([0]), latest[place : place + 1])
        latest["time"][place], latest["actual"][place] = samples["time"][-1], samples["actual"][-1]
    return Snapshot([series for series, _ in measured], latest, Notes(model=model)), [
        samples for _, samples in measured
    ]


def ping(host: Host, model: Model, advance: Callable[[float], None]) -> tuple[Snapshot, list[Records]]:
    """How the host stands after probing, and the samples. `advance` is told of each second spent."""
    address = host.address if is_numeric(host.address) else lookup((host.address, host.version))[0]
    require_permission()
    prober, parts = Prober(Clock()), []
    prober.watch({0: (host, address)})
    threading.Thread(target=prober.pace, daemon=True).start()

    def gather(seconds: float, enough: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not enough():
            time.sleep(0.1)
            advance(0.1)
            prober.book()
            parts.append(prober.harvest(lambda rows: blank(len(rows), FORECAST)))

    try:
        gather(SECONDS, lambda: bool(prober.problems()))
        if problem := prober.problems().get(0):
            raise DelaycastError(f"{host.target} is unreachable: {problem}")
        prober.watch({})
        gather(min(host.timeout, _LAST_REPLY_SECONDS), lambda: prober.idle)
    finally:
        prober.close()
    samples = np.sort(np.concatenate(parts), order="time")
    if np.isnan(late := samples["actual"][len(samples) // 2 :]).all():
        raise DelaycastError(f"{host.target} is unreachable: it answered none of the last {len(late)} pings")
    return _learnt([(wish_for(host).series, samples)], model)


def poll(
    interface: str, interval: float, model: Model, advance: Callable[[float], None]
) -> tuple[Snapshot, list[Records]]:
    """The same for each direction of one of this machine's interfaces."""
    counters, clock, start, readings = LocalCounters([interface]), Clock(), time.monotonic(), []
    for step in range(round(SECONDS / interval) + 1):
        time.sleep(max(start + step * interval - time.monotonic(), 0))
        advance(interval)
        readings += [(clock.now(), rate) for rate in counters.poll() if rate.in_bps + rate.out_bps >= 0]
    if not readings or clock.now() - readings[-1][0] > 2 * SECOND:
        raise DelaycastError(f"{interface} went away while it was being measured")
    speed, measured = readings[-1][1].speed_bps, []
    for direction in ("in", "out"):
        samples = blank(len(readings), SAMPLE)
        samples["time"] = [stamp for stamp, _ in readings]
        samples["actual"] = [getattr(rate, f"{direction}_bps") for _, rate in readings]
        measured.append((Series("traffic", interface, direction, interval, {}, {"speed_bps": speed}), samples))
    return _learnt(measured, model)
