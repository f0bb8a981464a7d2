"""A port's claim to a name, which is stored with its series, and finding that port again in a changed table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from delaycast.sources.counters.ports import Port


class Claim(NamedTuple):
    """The port as it was last seen, and the name that it would have if it were alone in its family."""

    port: Port
    plain_name: str

    def to_record(self) -> dict[str, Any]:
        fields = self.port._asdict().items()
        texts = {key: value.decode("latin-1") if isinstance(value, bytes) else value for key, value in fields}
        return {key: value for key, value in texts.items() if value or key in ("number", "name")} | {
            "plain_name": self.plain_name
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Claim":
        fields: dict[str, Any] = {key: record[key] for key in Port._fields if key in record}
        fields |= {key: value.encode("latin-1") for key, value in fields.items() if isinstance(value, str)}
        return cls(Port(**fields), record["plain_name"])


def pair(claims: Mapping[str, Claim], rows: Sequence[Port]) -> dict[int, str]:
    """The rows of one family that are these claims' ports, wherever in the table they now are."""
    if len(claims) == len(rows) == 1:
        ((name, claim),) = claims.items()
        if name == claim.plain_name and rows[0].family:
            return {rows[0].number: name}
    old, new = sorted(claim.port.number for claim in claims.values()), sorted(row.number for row in rows)
    shifts = {after - before for before, after in zip(old, new, strict=True)} if len(old) == len(new) else set()
    shift = shifts.pop() if len(shifts) == 1 else 0

    names: dict[int, str] = {}
    waiting = dict(sorted(claims.items(), key=lambda item: item[1].port.number))
    # From the surest likeness to the weakest. Rows that are equally alike keep their order.
    for fields in (
        ("traits", "address", "alias", "number"),
        ("traits", "address", "alias"),
        ("traits", "address"),
        ("traits", "alias"),
        ("traits", "number"),
        ("traits",),
        ("type", "number"),
    ):
        # What is blank is no likeness.
        needed = [field for field in ("address", "alias") if field in fields and "number" not in fields]
        candidates = defaultdict(list)
        for row in sorted(rows, reverse=True):
            if row.number not in names and (not needed or any(getattr(row, field) for field in needed)):
                candidates[tuple(getattr(row, field) for field in fields)].append(row)
        for name, claim in list(waiting.items()):
            was = claim.port._replace(number=claim.port.number + shift)
            # A description may have been edited, but a name that quotes it is not another port's to take.
            allowed = "traits" in fields or name == claim.plain_name
            if allowed and (found := candidates.get(tuple(getattr(was, field) for field in fields))):
                names[found.pop().number] = name
                del waiting[name]
    return names
