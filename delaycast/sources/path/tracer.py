"""One trace: rounds of one probe for each hop, until the path is clear."""

import itertools
import math
import random
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from delaycast.hops.onset import is_rate_limited
from delaycast.hops.path import Path
from delaycast.sources.kernel_times import tcp_info
from delaycast.sources.path.allowance import Allowance
from delaycast.sources.path.flow import Event, Flow, set_ttl
from delaycast.sources.path.probes import TO_THE_END, Probe, Probes
from delaycast.units import unix_microseconds

MOST_HOPS = 30
_MOST_SILENT = 5
_ROUNDS_TO_GIVE_UP = 4
_PATIENCE = {"icmp": 0.05, "udp": 0.3}
"""How long a new hop is given before the next is tried. Answers to UDP may not say which probe they are for."""
_LOSSES_OF_A_LIMIT = 10
_SPACING = 0.005
_HANDSHAKE_SECONDS = 0.95
"""Less than it takes a SYN to be sent again."""


class Plan(NamedTuple):
    rounds: int
    lossy_rounds: int = 0
    """It goes on to so many if the host's own answers show loss, since that takes longer to place."""
    ping_every: float = math.inf
    """Echo replies are seldom limited, so the host may be pinged this often besides."""
    port: int | None = None
    """Where TCP handshakes are tried, if the host answers nothing else."""


class Tracer:
    def __init__(self, flow: Flow, plan: Plan, allowance: Allowance, timeout: float) -> None:
        self._flow, self._plan, self._allowance, self._timeout = flow, plan, allowance, timeout
        self._probes, self._serials = Probes(flow.source, timeout), itertools.count(1)
        self._ping_every = plan.ping_every if flow.protocol == "icmp" else math.inf
        self._ping_due = math.inf
        self._by_tcp, self._notes = False, list[str]()
        self._poll = select.poll()
        self._poll.register(flow.socket, select.POLLIN)

    def run(self, go_on: Callable[[float], bool] = lambda _: True) -> Path:
        """`go_on` is told after each round what share is done, and can cut the trace short."""
        began, done, restarted = unix_microseconds(), 0, False
        while True:
            self._round()
            done += 1
            if self._probes.changed_at and not restarted:
                # Probes from before a change would show two routes as one, and the change itself as loss.
                self._notes.append(
                    f"The route changed at hop {self._probes.changed_at} meanwhile; this is the new one."
                )
                self._probes, done, restarted = Probes(self._flow.source, self._timeout), 0, True
            if done == 2 and self._plan.port and not self._probes.distance:
                self._try_tcp()
            self._slow_down_if_limited()
            if done >= self._rounds() or self._plan.rounds == 1:
                self._settle()
            if not go_on(done / self._rounds()) or done >= self._rounds():
                break
        self._settle()
        (*hops, end), ending = self._probes.hops()
        if self._flow.protocol == "icmp" or self._by_tcp:
            end = end._replace(limited=False)
        notes = " ".join(self._notes)
        return Path(began, self._flow.address, self._flow.protocol, (*hops, end), ending, self._probes.refusal, notes)

    def finds_a_router(self) -> bool:
        """Whether one answers within the first few hops."""
        for ttl in range(1, _MOST_SILENT):
            self._try(ttl)
            if self._probes.addresses or self._probes.refused:
                break
        return bool(self._probes.last_router)

    def _rounds(self) -> int:
        """One probe does not show that a hop is silent."""
        fewest = 1 if all(one.answer for one in self._probes.by_serial.values()) else 2
        if not self._probes.distance:
            return max(min(self._plan.rounds, _ROUNDS_TO_GIVE_UP), fewest)
        lossy = not all(self._settled_at_the_end())
        return max(self._plan.rounds, self._plan.lossy_rounds * lossy, fewest)

    def _settled_at_the_end(self) -> list[bool]:
        overdue = time.time_ns() - self._grace() * 1e9
        return [one.kind == "arrived" for one in self._probes.at_the_end() if one.answer or one.left < overdue]

    def _grace(self) -> float:
        return min(3 * self._probes.slowest + 0.3, self._timeout) if self._probes.distance else self._timeout

    def _settle(self) -> None:
        self._ping_due, probes = math.inf, self._probes.by_serial.values()
        newest = max((one.left for one in probes if not one.answer), default=0)
        left = min(self._grace() - (time.time_ns() - newest) / 1e9, self._timeout)
        self._listen(left, lambda: all(one.answer for one in probes))

    def _round(self) -> None:
        probes = self._probes
        if 0 < probes.distance < TO_THE_END:
            # In a fixed order, a link that drops every nth packet could always hit the same hop.
            ttls = [*range(1, probes.distance), TO_THE_END]
            for ttl in random.sample(ttls, len(ttls)):
                if ttl < TO_THE_END or self._ping_due == math.inf:
                    self._send(ttl)
                    self._listen(_SPACING)
        else:
            self._explore()
        if probes.distance and self._ping_due == math.inf:
            self._ping_due = time.monotonic() + self._ping_every
        if self._ping_due < math.inf and probes.distance == 1:
            self._listen(5 * self._ping_every)

    def _explore(self) -> None:
        probes = self._probes
        for ttl in range(1, MOST_HOPS + 1):
            if ttl == probes.last_router + _MOST_SILENT + 1 and not probes.distance:
                self._try(TO_THE_END)
                if not probes.distance:
                    return
            self._try(ttl)
            if 0 < probes.distance <= ttl or (probes.refused and probes.refused.ttl <= ttl) or 0 < probes.loop <= ttl:
                return
        self._try(TO_THE_END)

    def _try(self, ttl: int) -> None:
        self._await(self._send(ttl))

    def _await(self, probe: Probe) -> None:
        patience = _PATIENCE[self._flow.protocol] + 2 * self._probes.slowest * (self._flow.protocol == "udp")
        left = min(patience, self._timeout) - max(time.time_ns() - probe.left, 0) / 1e9
        self._listen(left, lambda: bool(probe.answer))

    def _send(self, ttl: int) -> Probe:
        earlier = next((one for one in reversed(self._probes.by_serial.values()) if one.ttl == ttl), None)
        if earlier and self._flow.protocol == "udp":
            # Otherwise its answer could be taken for the new probe's, and the hop would seem nearer than it is.
            self._await(earlier)
        self._listen(self._allowance.take(ttl))
        return self._handshake(ttl) if self._by_tcp and ttl > self._probes.last_router else self._send_now(ttl)

    def _send_now(self, ttl: int) -> Probe:
        self._probes.by_serial[serial := next(self._serials)] = probe = Probe(ttl, time.time_ns())
        self._flow.send(serial, ttl)
        return probe

    def _listen(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline and not until():
            if now >= self._ping_due:
                self._ping_due = now + self._ping_every
                self._send_now(TO_THE_END)
            if self._poll.poll(1000 * (min(deadline, self._ping_due) - now)):
                for event in self._flow.events():
                    self._probes.take(event)

    def _slow_down_if_limited(self) -> None:
        """Loss at even gaps, or much of it at the host alone, may be a limit on pings. That goes at one a second."""
        answered, probes = self._settled_at_the_end(), self._probes
        if self._ping_due == math.inf or (lost := answered.count(False)) < _LOSSES_OF_A_LIMIT:
            return
        unanswered_before = sum(not one.answer for one in probes.by_serial.values() if one.ttl == probes.last_router)
        if is_rate_limited(answered) or (2 * lost > len(answered) and unanswered_before <= 1):
            self._ping_every = self._ping_due = math.inf
            self._probes.forget_from(self._probes.distance)
            self._listen(1.0)

    def _try_tcp(self) -> None:
        if any(self._handshake(TO_THE_END).answer for _ in range(2)):
            self._by_tcp, self._ping_every = True, math.inf
            self._probes.forget_from(self._probes.last_router + 1)
            self._notes.append(
                f"The host answers only TCP, so its figures are of handshakes with port {self._plan.port}."
            )

    def _handshake(self, ttl: int) -> Probe:
        """A refusal is as good an answer as any."""
        flow, serial = self._flow, next(self._serials)
        with socket.socket(flow.options.family) as sock, suppress(OSError):
            self._probes.by_serial[serial] = probe = Probe(ttl, time.time_ns())
            flow.options.steer(sock, flow.uplink)
            set_ttl(sock, flow.options.version, ttl)
            sock.settimeout(_HANDSHAKE_SECONDS)
            try:
                sock.connect((flow.place[0], self._plan.port, *flow.place[2:]))
                stamp = probe.left + 1000 * tcp_info(sock).rtt_microseconds
            except ConnectionRefusedError:
                stamp = time.time_ns()
            self._probes.take(Event("arrived", serial, stamp, flow.address))
        return probe
