"""What a source is given, and what it must do. It knows nothing of forecasts or of the store."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from delaycast.config import Config
from delaycast.records import Measurement
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Schedule
from delaycast.series import Phases, Problem, Series, Watch


class Outlet(Protocol):
    """Where a source's measurements go. Any thread may call it."""

    @property
    def congested(self) -> bool:
        """While this is set, measurements come faster than they are used, and the source should make fewer."""

    def watch(self, watches: Sequence[Watch]) -> list[int]:
        """A key for each series, to give its measurements. One that is already watched keeps its key."""

    def unwatch(self, keys: Iterable[int]) -> None: ...

    def put(self, measurements: NDArray[Measurement]) -> None:
        """This never blocks. A probe that is still in flight is put as PENDING, and again once it has settled.

        A forecast is frozen when its probe is first put, from what was put before. So put each probe before or
        together with anything of its series that settled after it left.
        """


class Stored(NamedTuple):
    series: Series
    measured: bool
    """Whether a daemon has watched it, so that its history is not all imported."""


Recall: TypeAlias = Callable[[str], Sequence[Stored] | None]
"""The stored series of a device's interfaces, or for "" of this machine's. None while the store cannot be read."""


class Context(NamedTuple):
    outlet: Outlet
    clock: Clock
    schedule: Schedule
    faults: Faults
    recall: Recall = lambda _: ()


class Report(NamedTuple):
    """How a source is doing."""

    problems: Sequence[Problem] = ()
    late: int = 0
    """Probes never sent, because their moment had passed or to shed load."""
    drops: int = 0
    """Probes made unknown by this machine."""
    progressed_at: float = math.inf
    """On the monotonic clock, for a source whose stalling a restart would cure."""
    phases: Sequence[Phases] = ()
    addresses: Mapping[int, str] = {}
    """By key, the address at which each host that is given by name is being probed."""


class Source(Protocol):
    def __init__(self, context: Context) -> None: ...

    def apply(self, config: Config) -> None:
        """Measure what this config asks for, from now on. What is unchanged misses nothing."""

    def release(self, keys: Collection[int]) -> None:
        """Stop watching whichever of these are its own. The next `apply` takes on afresh those still wanted."""

    def report(self) -> Report:
        """Any thread may call this."""

    def stop(self) -> None:
        """Put what has settled, and measure no more."""

    @staticmethod
    def checks(config: Config, recall: Recall) -> Mapping[str, Callable[[], str]]:
        """For `delaycast check`: each tries something that it needs, and says how that went or raises with the fix."""
