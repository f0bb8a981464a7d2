"""The configured hosts, through the resolver, to a prober: what pings and probes of services share."""

import itertools
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from numpy.typing import NDArray

from delaycast.config import Config, Host
from delaycast.records import Measurement
from delaycast.runtime.schedule import Worker
from delaycast.series import DELAY, Problem, Series, Watch
from delaycast.sources.interface import Context, Report
from delaycast.sources.names import Resolver, is_numeric
from delaycast.sources.shedding import Shedding
from delaycast.text import first_few

_PROBE_SETTINGS = ("address", "timeout", "size", "family", "source", "interface", "dscp")
_TEND_EVERY = 1.0
_MOST_TRIALS = 4
_FIRST_TRIAL_KEY = 1 << 31


def watch_for(host: Host) -> Watch:
    details = {key: value for key in _PROBE_SETTINGS if (value := getattr(host, key)) is not None}
    if host.service:
        del details["size"]
        details |= {"ca_file": str(host.ca_file)} if host.ca_file else {}
    series = Series(DELAY, host.target, "", host.interval, host.labels, details)
    return Watch(series, host.horizon_steps, host.threshold or math.nan)


class HostProber(Protocol):
    """One thread calls `run`, and owns the state. Others may call the rest."""

    shedding: Shedding
    drops: int
    progressed_at: float

    @property
    def fault(self) -> str: ...

    def run(self) -> None: ...

    def watch(self, wanted: Mapping[int, tuple[Host, str]]) -> None:
        """Probe these keys' hosts at these numeric addresses, and no others. All that has settled is put first."""

    def runs(self) -> tuple[set[int], set[int]]:
        """The keys whose addresses are silent, and those whose addresses answer."""

    def problems(self) -> list[Problem]: ...

    def stop(self) -> None: ...


P = TypeVar("P", bound=HostProber)


class HostSource(ABC, Generic[P]):
    """A name keeps its address while DNS lists it, so round-robin DNS does not mix several paths into one series.

    While that address is silent, the name's others get trial probes, which are not recorded. One that answers while
    the first is still silent takes its place.
    """

    def __init__(self, context: Context, prober: P, prefix: str = "") -> None:
        """`prefix` tells its threads and its faults from another source's."""
        self._context, self._prober, self._prefix = context, prober, prefix
        self._resolver = Resolver(self._tend_soon)
        self._tending: Worker | None = None
        self._lock = threading.Lock()
        self._hosts: dict[int, Host] = {}
        self._named: dict[int, Host] = {}
        self._addresses: dict[int, str] = {}
        self._replaced: dict[int, str] = {}
        self._trials: dict[tuple[int, str], int] = {}
        self._trial_keys = itertools.count(_FIRST_TRIAL_KEY)
        self._resolve_every = math.inf
        self._problems: list[Problem] = []

    @abstractmethod
    def _own(self, config: Config) -> Sequence[Host]: ...

    def apply(self, config: Config) -> None:
        schedule, outlet = self._context.schedule, self._context.outlet
        if not self._tending:
            self._probing = Worker(f"{self._prefix}prober", self._prober.run, self._context.faults)
            self._probing.poke()
            self._tending = schedule.add(f"{self._prefix}addresses", self._tend, _TEND_EVERY)
        # A target that passes to another source keeps its key.
        targets = {host.target for host in config.hosts}
        self.release({key for key, host in self._hosts.items() if host.target not in targets})
        self._resolve_every = config.ping.resolve_interval
        hosts = self._own(config)
        self._take(dict(zip(outlet.watch([watch_for(host) for host in hosts]), hosts, strict=True)))
        self._tend_soon()

    def release(self, keys: Collection[int]) -> None:
        if gone := [key for key in self._hosts if key in keys]:
            self._take({key: host for key, host in self._hosts.items() if key not in keys})
            self._context.outlet.unwatch(gone)

    def _take(self, hosts: dict[int, Host]) -> None:
        with self._lock:
            self._hosts = hosts
            self._named = {key: host for key, host in hosts.items() if not is_numeric(host.machine)}
            self._resolver.watch((host.machine, host.version) for host in self._named.values())
            self._choose_addresses()
            self._aim()

    def _tend_soon(self) -> None:
        if self._tending:
            self._tending.poke()

    def _tend(self) -> None:
        self._probing.poke()  # it runs until the end, so this matters only if it has failed
        self._resolver.refresh(self._resolve_every)
        with self._lock:
            changed = self._choose_addresses()
            if changed:
                self._aim()
            self._problems, vanished = self._find_problems(), self._find_vanished()
        self._context.faults.set(f"{self._prefix}names", vanished)
        self._context.faults.set(f"{self._prefix}overload", self._prober.fault)
        if changed:
            time.sleep(0.2)  # thousands of names resolve in a stream, and each should not cost a new table of hosts

    def _choose_addresses(self) -> bool:
        """Returns whether anything has changed."""
        silent, answering = self._prober.runs() if self._named else (set(), set())
        addresses, trials, replaced = {}, dict[tuple[int, str], int](), {}
        for key, host in self._named.items():
            if not (listed := self._resolver.addresses((host.machine, host.version))):
                continue
            address = self._addresses.get(key, "")
            if address not in listed:
                address = listed[0]
            elif key in silent:
                others = [other for other in listed if other != address][:_MOST_TRIALS]
                if working := [other for other in others if self._trials.get((key, other)) in answering]:
                    self._replaced[key], address = address, working[0]
                else:
                    trials |= {
                        (key, other): self._trials.get((key, other)) or next(self._trial_keys) for other in others
                    }
            addresses[key] = address
            if self._replaced.get(key, address) in set(listed) - {address}:
                replaced[key] = self._replaced[key]
        changed = (addresses, trials) != (self._addresses, self._trials)
        self._addresses, self._trials, self._replaced = addresses, trials, replaced
        return changed

    def _aim(self) -> None:
        wanted = {key: (host, host.machine) for key, host in self._hosts.items() if key not in self._named}
        wanted |= {key: (self._hosts[key], address) for key, address in self._addresses.items()}
        wanted |= {trial: (self._hosts[key], address) for (key, address), trial in self._trials.items()}
        self._prober.watch(wanted)

    def _put(self, measurements: NDArray[Measurement]) -> None:
        real = measurements["series"] < _FIRST_TRIAL_KEY
        self._context.outlet.put(measurements if real.all() else measurements.compress(real))

    def _find_problems(self) -> list[Problem]:
        unresolved = defaultdict(list)
        for key, host in self._named.items():
            if key not in self._addresses and (error := self._resolver.error((host.machine, host.version))):
                unresolved[error].append(key)
        problems = [Problem(f"unresolved: {error}", True, keys) for error, keys in unresolved.items()]
        for key, old in self._replaced.items():
            problems.append(Problem(f"{old} did not answer, so {self._addresses[key]} is probed instead", False, [key]))
        probing = (
            one._replace(series=[key for key in one.series if key in self._hosts]) for one in self._prober.problems()
        )
        problems += [problem for problem in probing if problem.series]
        return problems

    def _find_vanished(self) -> str:
        """The fault, if a name has left DNS while its last address answers. Its host would look well to nobody else."""
        names = {key: (host.machine, host.version) for key, host in self._named.items() if key in self._addresses}
        denied = {key for key, name in names.items() if self._resolver.denied(name)}
        if not denied or not (vanished := {names[key][0] for key in denied - self._prober.runs()[0]}):
            return ""
        return f"DNS no longer has {first_few(sorted(vanished), 3)}, so the last known address is probed"

    def report(self) -> Report:
        prober = self._prober
        return Report(
            self._problems, prober.shedding.missed, prober.drops, prober.progressed_at, addresses=self._addresses
        )

    def stop(self) -> None:
        if self._tending:
            self._probing.stop()
            self._prober.stop()
