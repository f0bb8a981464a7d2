"""What is said below the table of series: open incidents, why probes were lost, silences and the daemon's troubles."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo

from delaycast.incidents.incident import Incident
from delaycast.local_time import format_moment
from delaycast.query.incidents import is_silenced
from delaycast.query.snapshot import UNMEASURED, Snapshot
from delaycast.records import INCIDENT_KINDS
from delaycast.store.silences import Silence
from delaycast.text import first_few, printable
from delaycast.units import unix_microseconds

_NAMED = 3


def _open_incident(incident: Incident, silences: Sequence[Silence], zone: tzinfo) -> str:
    since = format_moment(incident.start, unix_microseconds(), zone)
    return f"since {since}{', silenced' * is_silenced(incident, silences)}: {incident.summary}"


def of_network(incidents: Sequence[Incident]) -> list[Incident]:
    """The gravest and largest first. Faults are left out, since `troubles` has a line for each."""
    own = (one for one in incidents if one.kind != "fault")
    return sorted(own, key=lambda one: (INCIDENT_KINDS.index(one.kind), -len(one.members)))


def network(found: Snapshot, states: list[str], silences: Sequence[Silence], zone: tzinfo, most: int) -> list[str]:
    """`found` is worst first. It names at most so many incidents and silences."""
    incidents = of_network(found.incidents)
    lines = [f"Incident {_open_incident(one, silences, zone)}" for one in incidents[:most]]
    if len(incidents) > most:
        lines.append(f"and {len(incidents) - most:,} more, which `delaycast incidents --open` lists")
    losing = defaultdict(list)
    for series, state, reason in zip(found.series, states, found.loss_reasons(), strict=True):
        if reason and state not in UNMEASURED:
            losing[reason].append(series.title)
    lines += (f"Lost probes, {reason}: {first_few(names, _NAMED)}" for reason, names in losing.items())
    if silences:
        ends = [f"{one.pattern} until {format_moment(one.end, unix_microseconds(), zone)}" for one in silences]
        lines.append(f"Silenced: {first_few(ends, most)}")
    if shard := found.notes.shard:
        share = "shows only its share" if found.series else "watches nothing"
        lines.append(f"This is shard {shard} of {found.notes.probe}, which {share}.")
    return list(map(printable, lines))


def troubles(found: Snapshot, most: int) -> list[str]:
    """The daemon's faults, and then the series' problems."""
    pairs = zip(found.series, found.problems(), strict=True)
    problems = [f"{series.title}: {problem.text}" for series, problem in pairs if problem.text]
    lines = [*(fault for fault in found.notes.faults if not any(line in fault for line in problems[:most])), *problems]
    return [printable(line) for line in lines[:most]] + [f"and {len(lines) - most:,} more"] * (len(lines) > most)
