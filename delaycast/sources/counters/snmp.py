"""Traffic on a device's interfaces, over SNMP."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from delaycast.config import Snmp
from delaycast.series import TRAFFIC
from delaycast.sources.counters import mib
from delaycast.sources.counters.agent import OIDS_A_REQUEST, Agent, Value
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.patterns import matches, setting_for
from delaycast.sources.counters.ports import Life, Port
from delaycast.sources.counters.rates import PollError, Rate, uptime
from delaycast.sources.counters.refresh import BRIEF_SECONDS, Fresh, Refreshes
from delaycast.sources.counters.table import Table
from delaycast.sources.counters.widths import Row, Widths
from delaycast.text import first_few
from delaycast.units import format_age

_NAMES_SHOWN = 30
_FOR_32_BITS = (*mib.PACKETS[0], *mib.PACKETS[1], mib.MTU)
_ERRORS = "an error (genErr, or tooBig even for a single value)"


class SnmpCounters:
    """One device. `poll` blocks, and only one thread may call it at a time."""

    def __init__(self, device: Snmp, names: Names, watch_seconds: float | None = None) -> None:
        """A poll may watch for fresh counters for so long, or by default until the next is due."""
        self.settings, self._names = device, names
        self._watch_seconds = watch_seconds or device.interval
        self._agent = Agent(device)
        self._table = Table(self._agent)
        self._refreshes = Refreshes(self._watch_seconds, self._read, self._look)
        self._widths: dict[int, Widths] = defaultdict(Widths)
        self._wide = mib.OCTETS[64] if device.version != "1" else ()
        self._failures = 0
        self._booted: Value | None = None
        self._unreadable: set[int] = set()
        self.quirks: dict[str, str] = {}
        """What the last poll had to work round, by its kind."""
        self.trouble = ""
        """What kept the last poll from reading some ports properly."""

    @property
    def unmoved_for(self) -> float:
        return self._refreshes.unmoved_for

    def poll(self) -> list[Rate]:
        """Mean rates since each port's last reading."""
        device, agent, began = self.settings, self._agent, uptime()
        try:
            agent.begin(max(self._watch_seconds, BRIEF_SECONDS) + max(device.interval, 5 * device.timeout))
            ports = self._choose_ports()
            states = {
                number: _numbers(row)
                for number, row in agent.rows(lambda _: (mib.SPEED, mib.HIGH_SPEED, mib.OPER_STATUS), ports).items()
            }
            self._refreshes.stated_period = agent.number(mib.CACHE_SECONDS) or math.inf
            self._unreadable = set()
            fresh = self._refreshes.poll(ports, began)
            if self._refreshes.stopped and self._choose_ports().keys() != ports.keys():
                # The old row of a recreated interface stands still too. The next poll will tell which this is.
                fresh = {number: one for number, one in fresh.items() if number not in self._refreshes.stopped}
            if self._unreadable >= ports.keys():
                raise self._no_counters(ports)
            restarted = self._restarted()
        except PollError:
            self._failures += 1
            raise
        finally:
            agent.session.end()
        # The mean over a long outage is not the rate of the interval that ends it.
        kept = () if restarted or self._failures > 1 else ports.keys() - self._unreadable
        self._widths = defaultdict(Widths, {number: self._widths[number] for number in kept})
        self._failures = 0
        rates = self._rates(ports, states, fresh)
        if restarted:
            self._table = Table(agent)
        return rates

    def _choose_ports(self) -> dict[int, Port]:
        patterns, error = self.settings.interfaces, self._agent.session.error
        if not (ports := self._table.ports()):
            first = f"{mib.DESCR}.1"
            if self._agent.values([first]) or not self._agent.failed(first):
                raise error("it lists no interfaces; let this login read IF-MIB")
            hidden = "let this login read IF-MIB, or " * (self.settings.version == "1")
            raise error(f"it lists no interfaces, and answers with {_ERRORS}; {hidden}restart or update its agent")
        self._names.read_encoding(ports)
        if not (chosen := self._table.described(self._names.may_match(ports, patterns))):
            raise self._no_match([self._names.plain_name(port) for port in ports])
        self._names.read_encoding(chosen)
        return {port.number: port for port in chosen}

    def _no_match(self, names: Collection[str]) -> PollError:
        listing = first_few(sorted(set(names)), _NAMES_SHOWN)
        return self._agent.session.error(
            f"no interface matches {', '.join(self.settings.interfaces)}; it has {listing}"
        )

    def _no_counters(self, numbers: Collection[int]) -> PollError:
        if self._wide and any(map(self._has_failed, numbers)):
            return self._agent.session.error(f"it answers requests for byte counters with {_ERRORS}; restart its agent")
        return self._agent.session.error(
            "the chosen interfaces have no byte counters; let this login read all of IF-MIB"
        )

    def _has_failed(self, number: int) -> bool:
        return any(self._agent.failed(f"{column}.{number}") for column in (*self._wide, *mib.OCTETS[32]))

    def _in_use(self, number: int) -> tuple[str, ...]:
        return self._wide if self._widths[number].proven else (*self._wide, *mib.OCTETS[32])

    def _row(self, number: int, found: Mapping[str, Value]) -> Row:
        values = _numbers(found)
        octets = {column: values[column] for column in self._in_use(number) if column in values}
        failing = any(self._agent.failed(f"{column}.{number}") for column in self._wide)
        seconds = next((found[column].seconds for column in octets), uptime())
        return Row(seconds, values, octets, failing)

    def _look(self, numbers: Collection[int]) -> dict[int, Row]:
        return {number: self._row(number, found) for number, found in self._agent.rows(self._in_use, numbers).items()}

    def _read(self, numbers: Collection[int]) -> dict[int, Row]:
        found = self._agent.rows(lambda _: (*self._wide, *mib.OCTETS[32], mib.DISCONTINUITY), numbers)
        rows = {number: self._row(number, values) for number, values in found.items()}
        narrow = [number for number, row in rows.items() if not row.has(64) or not self._widths[number].proven]
        narrow = [number for number in narrow if self._may_need_32_bits(number, rows[number])]
        for number, more in self._agent.rows(lambda _: _FOR_32_BITS, narrow).items():
            rows[number].values.update(_numbers(more))
        self._unreadable |= {number for number, row in rows.items() if not row.has(64) and not row.has(32)}
        return {number: row for number, row in rows.items() if row.has(64) or row.has(32)}

    def _may_need_32_bits(self, number: int, row: Row) -> bool:
        unused = (
            row.values.get(wide) == 0 < row.values.get(narrow, 0)
            for wide, narrow in zip(*mib.OCTETS.values(), strict=True)
        )
        return not row.has(64) or self._widths[number].stuck or any(unused)

    def _restarted(self) -> bool:
        """An agent's restart counts too: it cannot be told from a reboot after which the counters caught up."""
        before, now = self._booted, self._agent.values([mib.SYS_UP_TIME]).get(mib.SYS_UP_TIME)
        self._booted = now or before
        if not (before and now and isinstance(before.value, int) and isinstance(now.value, int)):
            return False
        return mib.restarted(before.value, now.value, now.seconds - before.seconds)

    def _rates(
        self, ports: Mapping[int, Port], states: Mapping[int, Mapping[str, int]], fresh: Mapping[int, Fresh[Row]]
    ) -> list[Rate]:
        measured, life = {}, {}
        for number, port in ports.items():
            state = states[number]
            speed = mib.link_speed(state.get(mib.SPEED, 0), state.get(mib.HIGH_SPEED, 0))
            both = self._advance(port, fresh[number], speed) if number in fresh else (math.nan, math.nan)
            up = state[mib.OPER_STATUS] == mib.UP if mib.OPER_STATUS in state else None
            moving = True if any(bps > 0 for bps in both) else None if math.isnan(sum(both)) else False
            measured[number], life[number] = both, Life(up, moving, speed)

        named = self._names.assign(list(ports.values()), life)
        patterns = self.settings.interfaces
        names = {
            number: name
            for number, name in sorted(named.items())
            if matches(name, patterns) or self._names.matches(ports[number], patterns)
        }
        if named and not names:
            raise self._no_match(named.values())
        self._note(names, states, fresh)
        return [
            Rate(
                name,
                *((math.nan, math.nan) if name in self._names.contested else measured[number]),
                life[number].speed_bps,
                number not in fresh,
                self._names.record(name),
            )
            for number, name in names.items()
            if number not in self._unreadable
        ]

    def _advance(self, port: Port, fresh: Fresh[Row], speed: float) -> tuple[float, float]:
        row = fresh.reading._replace(seconds=fresh.reading.seconds - fresh.age)
        name = self._names.plain_name(port)
        circuit = max(setting_for(self.settings.speed, [name], way) or 0 for way in TRAFFIC.directions) or math.nan
        inward, outward = self._widths[port.number].advance(
            row, (port.family, port.traits, port.address), speed, circuit
        )
        if fresh.unmoved:
            return 0.0, 0.0
        return inward * fresh.share, outward * fresh.share

    def _note(
        self, names: Mapping[int, str], states: Mapping[int, Mapping[str, int]], fresh: Mapping[int, Fresh[Row]]
    ) -> None:
        def some(numbers: Collection[int]) -> str:
            return first_few([name for number, name in names.items() if number in numbers], 5)

        agent, interval, period = self._agent, self.settings.interval, self._refreshes.slowest_period
        speeds = {number: (row.get(mib.SPEED, 0), row.get(mib.HIGH_SPEED, 0)) for number, row in states.items()}
        narrow = {number for number, one in fresh.items() if not one.reading.has(64) and not one.reading.failing}
        size = min(agent.request_size, agent.walk_size if self._wide else OIDS_A_REQUEST)
        quirks = {}
        if which := some({number for number in names if self._widths[number].stuck}):
            quirks["stuck"] = f"the 64-bit counters of {which} are stuck, so the 32-bit ones are used"
        if which := some({number for number in narrow if mib.link_speed(*speeds[number]) * interval / 8 >= 1 << 32}):
            quirks["narrow"] = (
                f"only 32-bit counters are offered for {which}, and at full speed they wrap between polls; "
                "shorten the interval if that leaves gaps"
            )
        if which := some({number for number, pair in speeds.items() if mib.in_wrong_unit(*pair)}):
            quirks["speed"] = f"ifHighSpeed is not in Mbit/s for {which}, so it is not taken at its word"
        if size < OIDS_A_REQUEST:
            quirks["size"] = f"it fails large requests (tooBig), so it is asked for {size} at a time"
        if period > max(1.1 * interval, BRIEF_SECONDS):
            quirks["slow"] = (
                f"its counters refresh only about every {format_age(period)}, so the polls between share one mean; "
                "make the interval that long"
            )
        self.quirks = quirks

        failing = {number for number in names if number in fresh and fresh[number].reading.failing}
        troubles = []
        if which := some(failing):
            troubles.append(f"the 64-bit counters of {which} with {_ERRORS}; if that lasts, the 32-bit ones are used")
        if which := some({number for number in self._unreadable if self._wide and self._has_failed(number)}):
            troubles.append(f"the counters of {which} with {_ERRORS}")
        self.trouble = "; and ".join(f"it answers requests for {text}" for text in troubles)


def _numbers(row: Mapping[str, Value]) -> dict[str, int]:
    return {column: found.value for column, found in row.items() if isinstance(found.value, int)}
