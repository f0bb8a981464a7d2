"""Giving each port a name of its own, which it keeps for good. docs/traffic.md has the rules.

Ports that state the same name are a family. One of them has the plain name, and the others add what sets them apart.
Each series is stored with a record of its port, so that it finds that port again in any later run.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

from delaycast.sources.counters.claims import Claim, pair
from delaycast.sources.counters.patterns import matches
from delaycast.sources.counters.ports import Life, Port, is_utf8, showable, trimmed
from delaycast.sources.interface import Stored

_LAYERS = {1, 24, 53, 131, 135, 136, 137, 150, 166}
"""The ifTypes of what rides on a port: other, loopback, virtual, tunnel, the three VLANs and the two of MPLS."""
_LONGEST_QUALIFIER = 64


class Names:
    """Of one device's ports."""

    def __init__(self) -> None:
        self._claims: dict[str, Claim] = {}
        self._unclaimed: dict[str, Stored] = {}
        self.informed = False
        """Whether it has been told what the store has."""
        self._foreign: list[bytes] = []
        self._encoding = "utf-8"
        self._present: set[int] = set()
        self._in_use: set[str] = set()
        self._moved: set[int] = set()
        self._twins: set[int] = set()
        """Rows that have been in use beside one with the same traits, and so do not replace it."""
        self._replaced: set[int] = set()
        self.contested: set[str] = set()
        """Names for which a possible successor has just appeared, so that their rates may be only a part."""

    def inform(self, stored: Mapping[str, Stored]) -> None:
        """`stored` is by interface name. Of the ports that are gone, only what it has is remembered."""
        self.informed, self._unclaimed = True, {}
        self._claims = {name: claim for name, claim in self._claims.items() if name in self._in_use}
        for name, found in stored.items():
            record = found.series.details.get("port")
            claim = Claim.from_record(record) if record else None
            # A history that was renamed to another port's name is that port's now.
            if claim and (name == claim.plain_name or name.startswith(f"{claim.plain_name} (")):
                self._claims.setdefault(name, claim)
            else:
                self._unclaimed[name] = found

    def record(self, name: str) -> dict[str, Any]:
        return self._claims[name].to_record()

    def shared(self) -> list[list[str]]:
        """The names in each family that has several, the plain one first."""
        families = defaultdict(list)
        for name, claim in self._claims.items():
            if name in self._in_use and claim.port.family:
                families[claim.port.family].append(name)
        return [sorted(names, key=len) for names in families.values() if len(names) > 1]

    def layers_in_front(self) -> list[str]:
        """The plain names that a layer has, because their history is its own, although its port is watched too."""
        return [
            plain
            for plain, *others in self.shared()
            if self._claims[plain].port.type in _LAYERS
            and any(self._claims[name].port.type not in _LAYERS for name in others)
        ]

    def read_encoding(self, ports: Iterable[Port]) -> None:
        """A name is too short to show its encoding, so all of a device's are judged together."""
        texts = (trimmed(text) for port in ports for text in (port.name, port.descr, port.alias))
        if new := {text for text in texts if not is_utf8(text)}.difference(self._foreign):
            import chardet

            self._foreign = sorted(new.union(self._foreign))[:1000]
            self._encoding = chardet.detect(b" ".join(self._foreign))["encoding"] or "utf-8"

    def _text(self, text: bytes) -> str:
        text = trimmed(text)
        return showable(text.decode("utf-8" if is_utf8(text) else self._encoding, "backslashreplace"))

    def plain_name(self, port: Port) -> str:
        return self._text(port.name) or self._text(port.alias) or f"ifIndex {port.number}"

    def may_match(self, ports: Sequence[Port], patterns: Sequence[str]) -> list[Port]:
        """Each family, whole, in which some port may get a name that matches."""
        stems = {pattern[: found.start()] for pattern in patterns for found in re.finditer(r" \(", pattern)}
        families = {claim.port.family for name, claim in self._claims.items() if matches(name, patterns)}
        families |= {port.family for port in ports if self.matches(port, patterns) or self.plain_name(port) in stems}
        return [port for port in ports if port.family in families]

    def matches(self, port: Port, patterns: Sequence[str]) -> bool:
        return matches(self.plain_name(port), patterns) or matches(port.lossy_name, patterns)

    def assign(self, ports: Sequence[Port], life: Mapping[int, Life]) -> dict[int, str]:
        """By row. One that may be the remnant of another, or is about to replace it, gets no name yet."""
        rows = {port.number for port in ports}
        arrived = rows - self._present if self._present else set()
        self._present, self.contested = rows, set()
        self._moved = (self._moved & rows) | {number for number in rows if life[number].moving}
        self._twins &= rows
        self._replaced &= rows

        names = self._find_claimed(ports)
        free = [port for port in ports if port.number not in names]
        if free:
            self._name_new(free, ports, names, life, arrived)
        for port in ports:
            if (name := names.get(port.number)) and port.family == self._claims[name].port.family:
                self._claims[name] = self._claims[name]._replace(port=port)
        self._in_use = set(names.values())
        return names

    def _find_claimed(self, ports: Sequence[Port]) -> dict[int, str]:
        claims: dict[bytes, dict[str, Claim]] = defaultdict(dict)
        for name, claim in self._claims.items():
            claims[claim.port.family][name] = claim
        families = defaultdict(list)
        for port in ports:
            families[port.family].append(port)
        names: dict[int, str] = {}
        for family, rows in families.items():
            names |= pair(claims[family], rows)
        if nameless := [port for port in ports if port.by_descr and port.number not in names]:
            # An agent that fails to give its ifNames has not renamed its ports.
            taken = set(names.values())
            named = {
                (claim.port.number, claim.port.traits): name
                for name, claim in self._claims.items()
                if not claim.port.by_descr and name not in taken
            }
            names |= {port.number: named[key] for port in nameless if (key := (port.number, port.traits)) in named}
        return names

    def _name_new(
        self,
        free: list[Port],
        ports: Sequence[Port],
        names: dict[int, str],
        life: Mapping[int, Life],
        arrived: set[int],
    ) -> None:
        """Adds to `names`."""
        sizes = Counter(port.lossy_name for port in ports)
        if not self.informed:
            # Only the store knows whose an ambiguous name is.
            free = [port for port in free if sizes[port.lossy_name] == 1 and port.lossy_name == self.plain_name(port)]
        holders = {(port.family, port.traits): port for port in ports if port.number in names}
        for port, name in self._heirs(free, life):
            self._claims[name], names[port.number] = Claim(port, name), name

        reserved = {self.plain_name(port) for port in ports}
        alike = Counter((port.family, port.traits) for port in ports)
        kin = defaultdict(list)
        for port in ports:
            kin[port.family].append(port)
        for port in sorted(free, key=lambda port: _rank(port, life[port.number]), reverse=True):
            if port.number in names:
                continue
            key = port.family, port.traits
            if port.family and alike[key] > 1:
                if (holder := holders.get(key)) and port.number not in self._twins:
                    if holder.number in names and self._replaces(port, holder, life):
                        names[port.number] = names.pop(holder.number)
                        self._twins.add(holder.number)
                        self._replaced.add(holder.number)
                    elif holder.number in names and port.number in arrived:
                        self.contested.add(names[holder.number])
                    if port.number not in self._twins:
                        continue
                self._twins.add(port.number)
                in_use = life[port.number].moving or (life[port.number].up and port.number not in self._replaced)
                if not in_use and self.plain_name(port) in self._claims:
                    continue
            plain = self.plain_name(port)
            others = (f"{plain} ({text})" for text in self._qualifiers(port, kin[port.family]))
            choices = chain([plain], (name for name in others if name not in reserved))
            name = names[port.number] = next(name for name in choices if name not in self._claims)
            self._claims[name] = Claim(port, plain)

    def _heirs(self, ports: Iterable[Port], life: Mapping[int, Life]) -> list[tuple[Port, str]]:
        """The port that each history without a record was of: the last row with its name, and with its speed."""
        rivals = defaultdict(list)
        for port in ports:
            stored = self._unclaimed.get(port.lossy_name)
            if stored and port.lossy_name not in self._claims and (stored.measured or not is_utf8(port.name)):
                rivals[port.lossy_name].append((life[port.number].speed_bps == stored.series.speed, port))
        return [(max(own)[1], name) for name, own in rivals.items()]

    def _replaces(self, new: Port, old: Port, life: Mapping[int, Life]) -> bool:
        """A recreated interface's old row lingers beside its new one. A row that proves not to is noted as a twin."""
        ours, theirs = life[new.number], life[old.number]
        if theirs.up is False:
            return ours.up is not False
        if ours.moving is None or theirs.moving is None:
            return False
        if theirs.moving or (theirs.up and old.number not in self._moved):
            self._twins.add(new.number)
            return False
        return ours.moving

    def _qualifiers(self, port: Port, family: Sequence[Port]) -> Iterable[str]:
        for trait in ("descr", "alias"):
            own = trimmed(getattr(port, trait))
            if own and own != port.family and sum(trimmed(getattr(one, trait)) == own for one in family) == 1:
                yield self._text(own)[:_LONGEST_QUALIFIER]
        yield f"ifIndex {port.number}"
        yield from (f"ifIndex {port.number}, {again}" for again in count(2))


def _rank(port: Port, life: Life) -> tuple[bool, bool, int]:
    """Who has first choice of a name."""
    return port.type not in _LAYERS, life.up is not False, port.number
