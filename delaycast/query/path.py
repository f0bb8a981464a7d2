"""A path as JSON, whether it has just been traced or comes from the store."""

from typing import Any

from delaycast.hops.path import Hop, Known, Path
from delaycast.hops.verdict import verdict
from delaycast.series import DELAY, Series
from delaycast.store import incidents, traces
from delaycast.store.database import Database
from delaycast.units import format_share, format_time, format_value


def usual_hop(hop: Hop, usual: Path | None) -> Hop | None:
    """The same router on the usual path."""
    return next((one for one in usual.answering if one.address == hop.address), None) if usual else None


def document(target: str, known: Known) -> dict[str, Any]:
    path, usual = known.latest, known.usual
    suspect, sentence = verdict(path, usual)
    hops = [hop.document() | {"usual_ms": (before := usual_hop(hop, usual)) and before.median} for hop in path.hops]
    return {
        "target": target,
        "address": path.address,
        "time": format_time(path.time),
        "protocol": path.protocol,
        "reached": path.reached,
        "hops": hops,
        "suspect": suspect,
        "summary": sentence,
        "note": path.note,
        "changes": [{"time": format_time(time), "summary": text} for time, text in known.changes],
    }


def stored(db: Database, series: Series) -> dict[str, Any] | None:
    """The daemon's latest trace of a host. One that trouble has overtaken must not say that all is well."""
    if not (known := traces.read(db, [series.id]).get(series.id)):
        return None
    found, time = document(series.target, known), known.latest.time
    members = (member for one in incidents.read(db, time, of=[series.id]) for member in one.members)
    if any(one.series.id == series.id and one.origin == "measured" and one.start > time for one in members):
        found["summary"] = "This trace is from before its latest incident, and says nothing of that."
        found["suspect"] = None
    return found


def rows(found: dict[str, Any]) -> list[dict[str, str]]:
    """A document's hops as a table's cells, by heading."""

    def delay(value: float | None) -> str:
        return "-" if value is None else format_value(DELAY, value)

    has_usual = any(hop["usual_ms"] is not None for hop in found["hops"])
    return [
        {"Hop": str(hop["ttl"]), "Address": hop["address"] or "no answer", "Delay": delay(hop["rtt_ms"])}
        | ({"Usual": delay(hop["usual_ms"])} if has_usual else {})
        | {"Loss": format_share(hop["loss"]) if hop["address"] else "-", "Sent": str(hop["sent"])}
        for hop in found["hops"]
    ]
