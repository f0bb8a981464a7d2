"""The rows of a device's interface table, and what each says of itself."""

from collections import Counter

from delaycast.sources.counters import mib
from delaycast.sources.counters.agent import Agent
from delaycast.sources.counters.ports import Port, trimmed

_TRAITS = {mib.DESCR: "descr", mib.TYPE: "type", mib.PHYS_ADDRESS: "address", mib.ALIAS: "alias"}


class Table:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._names: dict[int, bytes] = {}
        self._described: dict[int, Port] = {}

    def ports(self) -> list[Port]:
        """Every row, with its name alone."""
        agent = self._agent
        names = agent.texts(mib.NAME)
        expected, descriptions = agent.number(mib.IF_NUMBER), {}
        if not names or not all(map(trimmed, names.values())) or len(names) < (expected or len(names) + 1):
            descriptions = agent.texts(mib.DESCR)
        # An error ends a walk early, and the rows after it must not change their names for their descriptions.
        if names and (lacking := descriptions.keys() - names.keys()):
            for number, row in agent.rows(lambda _: [mib.NAME], lacking).items():
                if mib.NAME in row and isinstance(name := row[mib.NAME].value, bytes):
                    names[number] = name
        self._names = {number: self._names[number] for number in descriptions if number in self._names} | names
        return [
            Port(number, name, by_descr=False)
            if trimmed(name := self._names.get(number, b""))
            else Port(number, descriptions.get(number, b""), by_descr=True)
            for number in sorted(self._names.keys() | descriptions.keys())
        ]

    def described(self, ports: list[Port]) -> list[Port]:
        """These with their traits, which are read when a row is new, and each time where only they tell rows apart."""
        known = {
            port.number: before
            for port in ports
            if (before := self._described.get(port.number)) and before.name == port.name
        }
        shared = Counter(port.family for port in ports)
        unsure = [port.number for port in ports if port.number not in known or shared[port.family] > 1]
        rows = self._agent.rows(lambda _: _TRAITS, unsure)
        self._described = {}
        for port in ports:
            before = known.get(port.number, port)
            traits = {
                trait: found.value
                for column, trait in _TRAITS.items()
                if (found := rows.get(port.number, {}).get(column)) and type(found.value) is type(getattr(port, trait))
            }
            self._described[port.number] = before._replace(**traits)  # type: ignore[arg-type]
        return list(self._described.values())
