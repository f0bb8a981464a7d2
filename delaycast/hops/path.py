"""What one trace found."""

from typing import Any, Literal, NamedTuple, TypeAlias

Protocol: TypeAlias = Literal["icmp", "udp"]
Ending: TypeAlias = Literal["reached", "silence", "loop", "refused"]


class Hop(NamedTuple):
    """One that never answered has no address. Its delays are round trips from this machine, in ms."""

    ttl: int
    address: str | None
    sent: int
    lost: int
    median: float = 0.0
    fastest: float = 0.0
    limited: bool = False
    """Whether it left probes unanswered as regularly as a rate limit does."""

    @property
    def loss(self) -> float:
        return self.lost / self.sent

    @property
    def title(self) -> str:
        return f"hop {self.ttl} ({self.address})" if self.address else f"hop {self.ttl}"

    def document(self) -> dict[str, Any]:
        figures = {"rtt_ms": self.median if self.address else None, "loss": self.loss, "sent": self.sent}
        return {"ttl": self.ttl, "address": self.address, **figures}


class Path(NamedTuple):
    """It ends with the host or, if that was not reached, with the first hop at which the probes went astray."""

    time: int
    address: str
    protocol: Protocol
    hops: tuple[Hop, ...]
    ending: Ending
    refusal: str = ""
    """Who refused the probes and why, as in "192.0.2.9 reports no route to the host"."""
    note: str = ""
    """What a reader of the figures should know of how they were measured."""

    @property
    def reached(self) -> bool:
        return self.ending == "reached"

    @property
    def answering(self) -> list[Hop]:
        return [hop for hop in self.hops if hop.address]

    @property
    def routers(self) -> tuple[str, ...]:
        return tuple(hop.address for hop in self.hops[:-1] if hop.address)

    def at(self, ttl: int) -> Hop | None:
        """The hop there, if it answered."""
        return next((hop for hop in self.answering if hop.ttl == ttl), None)


class Change(NamedTuple):
    time: int
    text: str


class Known(NamedTuple):
    """What the daemon knows of the way to one host."""

    latest: Path
    usual: Path | None
    """The last trace from a time when the host was well."""
    changes: tuple[Change, ...] = ()
    """The last few changes of route, oldest first."""
