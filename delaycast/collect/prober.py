"""Sends each booked round of probes in small, evenly paced batches, and hands over samples as they settle."""

import heapq
import itertools
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from delaycast.collect.channel import Channel
from delaycast.collect.clock import Clock
from delaycast.collect.lane import Lane, Probe, Route
from delaycast.collect.sockets import Options
from delaycast.config import Host
from delaycast.records import SAMPLE, Ints, Records, joined

BOOK_EVERY = 2.0
"""How often `book` must be called."""
_BOOK_AHEAD = 6.0
_FIRST_ROUND_AFTER = 0.05  # the kernel switches receive stamps on a moment after it is asked to
_LONGEST_WAIT = 1.0


@dataclass
class _Beat:
    """The rounds of one interval."""

    origin: float
    booked: int = 0
    lanes: dict[Route, Lane] = field(default_factory=dict)


class Prober:
    """One thread calls `pace`, a scheduler calls `book`, and a consumer calls `harvest` by `harvest_due`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._steps = clock.steps()
        self._lock = threading.Lock()
        self._bell = threading.Lock()  # released to wake the pacer; waiting on it costs a fraction of an Event
        self._agenda: list[tuple[float, int, Callable[[float], None]]] = []
        self._tickets = itertools.count()
        self._wanted: dict[Route, list[Probe]] = {}
        self._beats: dict[float, _Beat] = {}
        self._channels: dict[Options, Channel] = {}
        self._stopped = False
        self.harvest_due = 0.0
        self.paced_at = self.booked_at = self.harvested_at = time.monotonic()
        self.late = 0
        """Probes never sent because their moment had passed."""
        self.drops = 0
        """Probes made unknown by this machine: a refused send, a full receive buffer or a clock step."""

    def watch(self, hosts: Mapping[int, tuple[Host, str]]) -> None:
        """From each interval's next round on, probe these rows' hosts at these numeric addresses, and no others."""
        wanted = defaultdict(list)
        for row, (host, address) in hosts.items():
            options = Options(6 if ":" in address else 4, host.source, host.interface, host.dscp)
            wanted[Route(host.interval, host.size, options)].append(Probe(row, address, host.timeout))
        with self._lock:
            for options in {route.options for route in wanted} - self._channels.keys():
                self._channels[options] = Channel(options)
            self._wanted = dict(wanted)
        self.book()

    def forget(self, rows: Ints) -> None:
        """Yield nothing more for these rows, so that they can be given to other hosts."""
        with self._lock:
            for channel in self._channels.values():
                for lane in channel.lanes:
                    lane.ignore(rows)
            for beat in self._beats.values():
                for lane in beat.lanes.values():
                    lane.probes = ()

    def book(self) -> None:
        """Put the coming rounds on the agenda. Booking ahead means that a stalled scheduler costs no probe."""
        with self._lock:
            self.booked_at = now = time.monotonic()
            for interval in {route.interval for route in self._wanted} | self._beats.keys():
                beat = self._beats.setdefault(interval, _Beat(now + _FIRST_ROUND_AFTER))
                first = max(beat.booked, math.ceil((now - beat.origin) / interval))
                self.late += (first - beat.booked) * sum(len(lane.rows) for lane in beat.lanes.values())
                beat.booked = max(first, math.ceil((now + _BOOK_AHEAD - beat.origin) / interval))
                for number in range(first, beat.booked):
                    self._plan(beat.origin + number * interval, partial(self._begin_round, interval, beat, number))

    def _plan(self, moment: float, action: Callable[[float], None]) -> None:
        sooner = not self._agenda or moment < self._agenda[0][0]
        heapq.heappush(self._agenda, (moment, next(self._tickets), action))
        if sooner and self._bell.locked():
            self._bell.release()

    def pace(self) -> None:
        """Work through the agenda until `stop`."""
        agenda, monotonic = self._agenda, time.monotonic
        while not self._stopped:
            with self._lock:
                self.paced_at = now = monotonic()
                if agenda and agenda[0][0] <= now:
                    heapq.heappop(agenda)[2](now)
                wait = agenda[0][0] - monotonic() if agenda else _LONGEST_WAIT
            if wait > 0:
                self._bell.acquire(timeout=min(wait, _LONGEST_WAIT))

    def _begin_round(self, interval: float, beat: _Beat, number: int, now: float) -> None:
        if self._beats.get(interval) is not beat:
            return
        lanes = {}
        for route, probes in self._wanted.items():
            if route.interval == interval:
                channel, lane = self._channels[route.options], beat.lanes.get(route)
                if lane is None or (lane.probes is not probes and lane.probes != probes):
                    lane = Lane(route, probes, channel.token)
                    channel.lanes.append(lane)
                lanes[route], lane.probes = lane, probes
                channel.refresh()
                lane.begin_round(number)
                if channel.socket:
                    start = beat.origin + number * interval
                    self._plan(start + lane.batches[0][0], partial(self._send, channel, lane, start, 0))
        beat.lanes = lanes
        if not lanes:
            del self._beats[interval]

    def _send(self, channel: Channel, lane: Lane, start: float, batch: int, now: float) -> None:
        offset, first, stop = lane.batches[batch]
        # After a stall the past is skipped: catching up would be a burst.
        if now - start - offset > min(max(lane.route.interval / 2, 0.02), 1.0):
            self.late += stop - first
        elif channel.socket:
            self.drops += lane.send(channel.socket.descriptor, first, stop, self._clock.wall_ns())
            channel.note_sent(stop - first)
        if batch + 1 < len(lane.batches):
            action: Callable[[float], None] = partial(self._send, channel, lane, start, batch + 1)
            heapq.heappush(self._agenda, (start + lane.batches[batch + 1][0], next(self._tickets), action))

    def harvest(self, freeze: Callable[[Ints], Records]) -> Records:
        """The samples that have settled since the last call, oldest first, with their rows in `series`.

        `freeze` gives rows' standing forecasts. It is asked for the probes sent since the last call, before the
        caller has seen anything newer, so a forecast never rests on a sample that settled after its probe left.
        """
        with self._lock:
            # Read before the sockets are: a reply that came in time is then never missed, however long we stall.
            self.harvested_at = now = time.monotonic()
            for channel in self._channels.values():
                channel.collect()
                self.drops, channel.abandoned = self.drops + channel.abandoned, 0
            lanes = [lane for channel in self._channels.values() for lane in channel.lanes]
            if (steps := self._clock.steps()) != self._steps:
                self._steps = steps
                self.drops += sum(lane.abandon(answered_too=True) for lane in lanes)
            parts, due = [], now + min([_LONGEST_WAIT, *self._beats])
            for lane in lanes:
                part, oldest = lane.harvest(now, freeze)
                parts.append(part)
                # Come back just before the first probe that needs a reply which we have not yet passed on.
                interval = lane.route.interval
                due = min(due, max(min(oldest, now) + interval * 0.9, now + interval / 8))
            self.harvest_due = due
            self._retire()
        samples = joined(parts, SAMPLE)
        samples["time"] = self._clock.stamps(samples["time"])
        return samples.take(np.argsort(samples["time"], kind="stable"))

    def _retire(self) -> None:
        current = {lane for beat in self._beats.values() for lane in beat.lanes.values()}
        for options, channel in list(self._channels.items()):
            channel.lanes = [lane for lane in channel.lanes if lane in current or not lane.idle]
            if not channel.lanes and all(route.options != options for route in self._wanted):
                self._channels.pop(options).close()

    @property
    def idle(self) -> bool:
        """No probe is in flight."""
        with self._lock:
            return all(lane.idle for channel in self._channels.values() for lane in channel.lanes)

    def problems(self) -> dict[int, str]:
        """Why each row that cannot be probed cannot."""
        with self._lock:
            found = {
                row: f"cannot send: {os.strerror(code)}"
                for beat in self._beats.values()
                for lane in beat.lanes.values()
                for row, code in lane.errors.items()
            }
            for route, probes in self._wanted.items():
                if problem := self._channels[route.options].problem:
                    found |= dict.fromkeys((probe.row for probe in probes), str(problem))
        return found

    def stop(self) -> None:
        """Send no more. Replies can still be harvested until `close`."""
        with self._lock:
            self._stopped = True
            self._agenda.clear()
            if self._bell.locked():
                self._bell.release()

    def close(self) -> None:
        self.stop()
        with self._lock:
            for channel in self._channels.values():
                channel.close()
