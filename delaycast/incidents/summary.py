"""An incident in plain sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median_high

from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import UPLINK, Closing, Expected, Identity, Incident, Member, Traced
from delaycast.local_time import format_length
from delaycast.outcomes import LOSS_REASONS
from delaycast.records import HOUR, SECOND, IncidentKind
from delaycast.series import Series
from delaycast.text import counted, first_few
from delaycast.units import format_age, format_share, format_value

_MOST_NAMED = 3
_UPLINK_HOPS = 2
"""Trouble that begins by this hop is on the local network or on its line."""
_MOST_OF, _NOTICED_GAP_SECONDS = 0.9, 120.0
_ANOTHER = "yet another outage"
_STATES: dict[IncidentKind, str] = {"threshold": "over the threshold", "fault": "not measured"}
_CLOSINGS: dict[Closing, tuple[str, str]] = {
    "recovered": ("has recovered", "have recovered"),
    "new level": ("has stayed there, so this is the new level", "have stayed there, so this is the new level"),
    "no threshold": ("no longer has a threshold", "no longer have a threshold"),
    "removed": ("was removed and is no longer watched", "were removed and are no longer watched"),
    "moved": ("has moved to another shard, and may still be so", "have moved to other shards, and may still be so"),
    "end of data": ("was still so at the end of the data", "were still so at the end of the data"),
    "while stopped": ("recovered at some time while delaycast was stopped",) * 2,
    "withdrawn": ("is no longer expected to", "are no longer expected to"),
    "superseded": ("goes on in a later incident", "go on in a later incident"),
}


def summarised(incident: Incident) -> Incident:
    """With a summary written from its members. It is short however many they are."""
    # A series that failed again is in it twice, and an interface may be there for both directions.
    latest = list({one.series.identity: one for one in incident.members}.values())
    leading = leading_members(incident)
    sentences, named = [_headline(incident, leading)], {one.series.target for one in leading}
    if others := [one for one in latest if one.series.target not in named]:
        states = Counter({one.series.target: _state(one) for one in others}.values())
        listed = " and ".join(f"{count:,} {state}" for state, count in states.items())
        sentences.append(f"At the same time, {listed}: {_names(others)}")
    if incident.shared:
        sentences.append(f"That is {incident.shared}")
    traces, over = _telling_traces(incident.members), not any(map(_is_affected, incident.members))
    for found, target in traces:
        which = "its path" if len(latest) == 1 else f"the path to {target}"
        sentences.append((f"A trace of {which} said: " if over else f"On {which}, ") + found.text)
    if incident.cause == UPLINK and not (traces and traces[0][0].suspect > _UPLINK_HOPS):
        sentences.append("Every host failed at once, so this machine's own uplink is the likely cause")
    return incident._replace(summary=". ".join(filter(None, [*sentences, _closings(latest)])) + ".")


def _telling_traces(members: Sequence[Member]) -> list[tuple[Traced, str]]:
    """With their targets: the one that finds trouble nearest, and then one for each other router that is blamed."""
    traces = [(one.traced, one.series.target) for one in members if one.traced and one.traced.text]
    traces.sort(key=lambda pair: (pair[0].suspect or math.inf, not pair[0].router))
    by_router: dict[str, tuple[Traced, str]] = {}
    for found, target in traces:
        if found.router or not by_router:
            by_router.setdefault(found.router, (found, target))
    return list(by_router.values())[:_MOST_NAMED]


def leading_members(incident: Incident) -> list[Member]:
    """Those that its kind and its headline speak of."""
    of_kind = [one for one in incident.members if one.kind == incident.kind] or list(incident.members)
    leading = [one for one in of_kind if one.origin != "forecast"] or of_kind
    if len({one.series.target for one in leading}) > 1:
        return leading
    # One direction of an interface may have recovered.
    return [one for one in leading if one.end is None] or leading


def lasted(members: Sequence[Member]) -> str:
    """How long a typical one of these, which have ended, was what its kind says."""
    unseen = any(one.closing in ("while stopped", "removed", "moved", "end of data") for one in members)
    return "at least " * unseen + format_length(median_high(_seconds_each(members).values()))


def _seconds_each(members: Sequence[Member]) -> dict[Identity, float]:
    """A lone outage may be a part of its episode."""
    seconds = defaultdict[Identity, float](float)
    for one in members:
        whole, episode = _span([one]), one.episode
        # One that was ended from outside, as by its removal, has figures from earlier.
        is_lone = episode and (one.kind, episode.outages, one.closing) == ("down", 1, "recovered")
        lone = episode.longest if episode and is_lone else 0
        seconds[one.series.identity] += lone if 0 < lone < _MOST_OF * whole else whole
    return seconds


def _span(members: Sequence[Member]) -> float:
    """If the clock was set back past their start, the samples still tell how long it was."""
    seconds = (max(one.end or 0 for one in members) - min(one.start for one in members)) / SECOND
    counted_out = (one.episode.measured for one in members if one.episode and one.episode.measured > 0)
    return seconds or max(counted_out, default=0)


def _has_gaps(member: Member, episode: Episode) -> bool:
    """Traffic is left out, since a device may refresh its counters less often than it is polled."""
    whole = _span([member])
    return member.series.metric.counts_losses and episode.measured < min(_MOST_OF * whole, whole - _NOTICED_GAP_SECONDS)


def subject_of(members: Sequence[Member]) -> str:
    """As in "20 hosts"."""
    return counted(len({one.series.target for one in members}), members[0].series.metric.subject.split()[-1])


def _names(members: Sequence[Member]) -> str:
    return first_few(list(dict.fromkeys(one.series.target for one in members)), _MOST_NAMED)


def _state(member: Member) -> str:
    if member.origin == "forecast" or (member.kind == "threshold" and member.episode and member.episode.foreseen):
        full = member.origin == "forecast" and member.expected and member.expected.basis == "capacity"
        return "expected to be full" if full else "expected to pass the threshold"
    if member.kind == "slow" and member.episode and member.episode.jittery:
        return "jittery"
    return _STATES.get(member.kind, member.kind)


def _is_affected(member: Member) -> bool:
    return member.end is None and not (member.episode and member.episode.respite)


def _how_long(members: Sequence[Member]) -> str:
    text, whole = f" for {lasted(members)}", _span(members)
    if median_high(_seconds_each(members).values()) < _MOST_OF * whole:
        text += f", in {format_length(whole)} of trouble"
    if len(members) == 1 and (episode := members[0].episode) and _has_gaps(members[0], episode):
        text += f", of which only {format_length(episode.measured)} was measured"
    return text


def _headline(incident: Incident, members: Sequence[Member]) -> str:
    """That of an open incident speaks of those who are still affected."""
    everyone, affected = subject_of(members), list(filter(_is_affected, members))
    back = not affected and all(one.closing in (None, "recovered") for one in members)
    answering = back and incident.end is None and incident.kind == "down"
    all_count, members = len({one.series.target for one in members}), affected or members
    worst, count = max(members, key=_severity), len({one.series.target for one in members})
    state, figures = _state(worst), figures_of(worst)
    if incident.end is not None and not state.startswith("expected"):
        state += _how_long(members)
    elif answering:
        state += f", and {'answer' if count > 1 else 'answers'} again"
    elif count < all_count:
        everyone, state = f"{count:,} of {everyone}", f"still {state}"
    both = len({one.series.direction for one in members}) > 1
    verb = (("is", "are"), ("was", "were"))[incident.end is not None or answering][count > 1 or both]
    if all_count == 1:
        name = f"{worst.series.target} in and out" if both else worst.series.title
        return f"{name} {verb} {state}" + f": {figures}" * bool(figures)
    if worst.kind == "down" and figures in LOSS_REASONS.values():
        reasons = Counter(LOSS_REASONS.get(one.episode.outcome) for one in members if one.episode)
        figures = first_few([reason for reason, _ in reasons.most_common() if reason], _MOST_NAMED)
    if figures and worst.kind not in ("down", "fault") and not figures.startswith(_ANOTHER):
        figures = f"at worst {figures}"
    return f"{everyone} {verb} {state}{f' ({figures})' * bool(figures)}: {_names(members)}"


def _severity(member: Member) -> float:
    if not (episode := member.episode):
        return -member.expected.time if member.expected else 0
    figure = {"slow": episode.value - episode.usual, "threshold": episode.above, "flapping": episode.outages}
    return -math.inf if math.isnan(severity := figure.get(member.kind, episode.loss)) else severity


def figures_of(member: Member) -> str:
    """What was found of it, such as why its probes were lost."""
    if member.episode:
        forecast = ", as was forecast" * bool(
            member.expected and member.kind == "threshold" and not member.episode.foreseen
        )
        return _measured(member.series, member.episode) + forecast
    return _expected(member.series, member.expected) if member.expected else member.problem


def _measured(series: Series, episode: Episode) -> str:
    def show(value: float) -> str:
        return format_value(series.metric, value)

    if episode.kind == "threshold":
        if episode.foreseen:
            return f"{show(episode.threshold)} within a minute"
        return f"{format_share(episode.above)} of samples above {show(episode.threshold)}"
    if episode.kind == "slow":
        if episode.jittery:
            return f"jitter went from {show(episode.usual_jitter)} to {show(episode.jitter)}"
        return f"delay went from {show(episode.usual)} to {show(episode.value)}"
    reason = LOSS_REASONS.get(episode.outcome, "")
    if episode.kind == "down" and episode.outages <= 1:
        return reason
    parts = [f"{format_share(episode.loss)} lost", reason]
    if episode.kind == "flapping" and episode.outages == 1:
        return ", ".join(filter(None, [_ANOTHER, reason]))
    if episode.outages:
        parts.insert(0, f"{counted(episode.outages, 'outage')} of up to {format_length(episode.longest)}")
    return ", ".join(filter(None, parts))


def _expected(series: Series, expected: Expected) -> str:
    value, threshold = (format_value(series.metric, one) for one in (expected.value, expected.threshold))
    wait = f"in about {format_age(max(expected.time - expected.issued, HOUR) / SECOND)}"
    if expected.basis == "day ahead":
        return f"{value} is forecast {wait}, against {threshold}"
    if expected.time <= expected.issued:
        return f"a typical week's busiest hour is already {value}, against {threshold}"
    return f"a typical week's busiest hour is {value}, and will reach {threshold} {wait}"


def _closings(members: Sequence[Member]) -> str:
    lasting = [one for one in members if one.end is None]
    still = {one.series.target for one in lasting}
    by_target = {one.series.target: one for one in members if one.series.target not in still}
    parts = []
    for closing, count in Counter(one.closing for one in by_target.values()).items():
        if closing:
            own = [one for one in by_target.values() if one.closing == closing]
            subject = ("All" if count > 1 else "It") if count == len(by_target) and not lasting else _names(own)
            verb = _CLOSINGS[closing][count > 1]
            if closing == "recovered" and own[0].kind == "fault":
                verb = f"{'are' if count > 1 else 'is'} being measured again"
            elif closing == "recovered" and _state(own[0]).startswith("expected"):
                verb = _CLOSINGS["withdrawn"][count > 1]
            parts.append(f"{subject} {verb}")
    if parts and lasting:
        what = " recovered" * any(one.closing != "recovered" for one in by_target.values())
        parts.append(f"{_names(lasting)} {'have' if len(still) > 1 else 'has'} not{what}")
    return "; ".join(parts)
