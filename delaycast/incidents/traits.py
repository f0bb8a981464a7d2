"""What targets that fail together have in common."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from delaycast.addresses import machine_of
from delaycast.series import Series

_MOST_NAMED = 3
_SUBNET_BITS = {4: 24, 6: 64}


class Trait(NamedTuple):
    """Its words follow a count, as in "20 of 20 with upstream=east"."""

    preposition: str
    name: str
    weak: bool = False
    """Whether unrelated targets often share it."""


def traits(series: Series) -> list[Trait]:
    """The most telling first."""
    found, details = [Trait("with", f"{name}={value}") for name, value in series.labels.items()], series.details
    if series.direction and "/" in series.target:
        found.append(Trait("on", series.device))
    found += [Trait(word, details[key]) for key, word in (("interface", "via"), ("source", "from")) if key in details]
    with suppress(ValueError):
        machine = machine_of(written := details.get("address", series.target))
        found += [Trait("at", machine)] * (machine != written)
        address = ip_address(machine)
        subnet = ip_network((address.packed, _SUBNET_BITS[address.version]), strict=False)
        found.append(Trait("in", str(subnet), weak=True))
    return found


class Census:
    """The watched targets of one metric. They are counted only once an incident asks."""

    def __init__(self, watched: Iterable[Series]) -> None:
        self._targets = {series.target: series for series in watched}

    def __len__(self) -> int:
        return len(self._targets)

    @cached_property
    def having(self) -> Counter[Trait]:
        return Counter(trait for series in self._targets.values() for trait in traits(series))

    def explain(self, failed: Mapping[Trait, set[str]], count: int) -> dict[Trait, str]:
        """The few traits that best tell `count` failed targets from the others, each with its words.

        `failed` has those targets by trait. A trait counts for as many as it explains, but for much less if many
        other targets have it too and are well.
        """
        shares = {trait: len(own) / max(self.having[trait], len(own)) for trait, own in failed.items() if len(own) > 1}
        telling = [
            trait
            for trait, share in shares.items()
            if share > 0.5 or (len(failed[trait]) == count and self.having[trait] < len(self))
        ]
        chosen, explained = dict[Trait, str](), set[str]()
        while telling and len(chosen) < _MOST_NAMED:
            best = max(telling, key=lambda trait: (len(failed[trait] - explained) * shares[trait] ** 2, not trait.weak))
            own, total = failed[best], max(self.having[best], len(failed[best]))
            alike = (one for one in telling if one[0] == best[0] and (failed[one], shares[one]) == (own, shares[best]))
            names = ", ".join([one.name for one in alike][:_MOST_NAMED])
            chosen[best] = f"{len(own):,} of {total:,} {best.preposition} {names}"
            explained |= own
            telling = [trait for trait in telling if len(failed[trait] - explained) > max(len(failed[trait]) / 2, 1)]
        # A few racks out of a hundred would mislead.
        return chosen if 2 * len(explained) > count else {}
