"""A forecast for something that no daemon watches, from ten seconds of measuring by the daemon's own sources."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import blank, joined
from delaycast.config import Config, Host, Traffic
from delaycast.engine.order import Sequencer
from delaycast.engine.rebuilding import model_of
from delaycast.engine.tracker import Tracker
from delaycast.errors import DelaycastError
from delaycast.outcomes import LOSS_REASONS
from delaycast.query.documents import horizon_steps
from delaycast.query.failures import failure
from delaycast.query.snapshot import Snapshot
from delaycast.records import HORIZONS, LATEST, MEASUREMENT, PREDICTION, SAMPLE, SECOND, Measurement, Sample
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.runtime.schedule import Schedule
from delaycast.series import Watch
from delaycast.sources import require_means, source_types
from delaycast.sources.interface import Context
from delaycast.store.status import Notes

SECONDS = 10.0
_FASTEST, _SLOWEST = 0.2, 1.0


class Live(NamedTuple):
    snapshot: Snapshot
    samples: list[NDArray[Sample]]
    """Each series'."""


class _Collector:
    """An outlet that keeps all that it is given. A series' key is its place in `watches`, plus one."""

    congested = False

    def __init__(self) -> None:
        self.watches: dict[tuple[str, str, str], Watch] = {}
        self._batches: list[NDArray[Measurement]] = []

    def watch(self, watches: Sequence[Watch]) -> list[int]:
        self.watches |= {watch.series.identity: watch for watch in watches}
        return [list(self.watches).index(watch.series.identity) + 1 for watch in watches]

    def unwatch(self, keys: Iterable[int]) -> None:
        """Nothing is let go within ten seconds."""

    def put(self, measurements: NDArray[Measurement]) -> None:
        self._batches.append(measurements)

    def samples(self) -> list[NDArray[Sample]]:
        sequencer, keys = Sequencer(), np.arange(1, len(self.watches) + 1)
        if len(measurements := joined(self._batches, MEASUREMENT)):
            sequencer.add(measurements, lambda rows: blank(len(rows), PREDICTION))
        samples = joined(sequencer.release(keys), SAMPLE)
        return [samples[samples["series"] == key] for key in keys]


def interval_for(horizon: str | None, *, gentle: bool = False) -> float:
    """Five samples a second, or fewer if that brings a long horizon within reach. A service gets one."""
    return max(_SLOWEST if gentle else _FASTEST, math.ceil(10 * horizon_steps(horizon, _SLOWEST) / HORIZONS[-1]) / 10)


def _measure(config: Config, name: str, advance: Callable[[float], None]) -> Live:
    """`advance` is told of each second spent."""
    collector, faults, log.disabled = _Collector(), Faults(), True
    context = Context(collector, Clock(), Schedule(faults), faults)
    sources, deadline = [source(context) for source in source_types(config)], time.monotonic() + SECONDS
    try:
        for source in sources:
            source.apply(config)
        while time.monotonic() < deadline:
            time.sleep(0.1)
            advance(0.1)
            for problem in (problem for source in sources for problem in source.report().problems):
                if problem.blocking or problem.text.startswith("cannot send"):
                    raise DelaycastError(f"{name} is unreachable: {problem.text}")
    finally:
        for source in sources:
            source.stop()
        context.schedule.stop()
    watches, measured, latest = list(collector.watches.values()), collector.samples(), []
    for watch, samples in zip(watches, measured, strict=True):
        if len(samples):
            tracker = Tracker(watch.series.metric, config.forecast.model, lambda *_: None)
            tracker.watch({1: watch})
            tracker.restore(model_of(watch.series._replace(id=1), samples, config.forecast.model))
            latest.append(tracker.snapshot()[1])
    if not latest or len(latest) < len(watches):
        why = next(iter(faults.current()), "it gave no samples")
        raise DelaycastError(f"{name} is unreachable: {why}")
    phases = tuple(one for source in sources for one in source.report().phases)
    notes = Notes(model=config.forecast.model, phases=phases)
    return Live(Snapshot([watch.series for watch in watches], joined(latest, LATEST), notes), measured)


def _only(config: Config, hosts: tuple[Host, ...], traffic: Traffic) -> Config:
    return config.model_copy(
        update={"ping": config.ping.model_copy(update={"hosts": hosts}), "traffic": traffic, "snmp": ()}
    )


def probe(config: Config, host: Host, interval: float, advance: Callable[[float], None]) -> Live:
    host = host.model_copy(update={"interval": interval, "timeout": min(host.timeout, SECONDS / 2)})
    require_means(config := _only(config, (host,), Traffic(interfaces=())))
    live = _measure(config, host.target, advance)
    late = live.samples[0][len(live.samples[0]) // 2 :]
    if np.isnan(late["actual"]).all():
        if not host.service:
            raise DelaycastError(f"{host.target} is unreachable: it answered none of the last {len(late)} pings")
        raise DelaycastError(failure(host.target, LOSS_REASONS[int(late["outcome"][-1])]))
    return live


def poll(config: Config, interface: str, interval: float, advance: Callable[[float], None]) -> Live:
    """Each direction of one of this machine's interfaces."""
    live = _measure(_only(config, (), Traffic(interfaces=(interface,), interval=interval)), interface, advance)
    if time.time() - live.samples[0]["time"][-1] / SECOND > 2 + interval:
        raise DelaycastError(f"{interface} went away while it was being measured")
    return live
