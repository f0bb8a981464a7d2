"""What a report found, and what it cannot say, in sentences."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

import numpy as np

from delaycast.query.incidents import by_kind
from delaycast.query.report import cells
from delaycast.query.report.cells import length, percent, span
from delaycast.query.report.figures import NOTABLE_LOSS, Figures, Means
from delaycast.query.report.report import Report
from delaycast.query.worst_hours import runs
from delaycast.series import DELAY, TRAFFIC
from delaycast.text import counted, first_few
from delaycast.units import format_size, format_value

_NOTABLE_GAP = 0.01
_NOTABLE_MS = 5
_PATTERN_DAYS = 4
_NAMES = 3


def finding(made: Report, zone: tzinfo) -> list[str]:
    """The first sentence is the headline."""
    hosts, links = made.measured
    if not hosts and not links:
        return ["Nothing was measured in this period."]
    sentences = list(of_host(hosts[0]) if len(hosts) == 1 else _of_hosts(hosts) if hosts else ())
    if len(links) > 2:
        sentences.append(f"Of {len(links):,} directions of interfaces, {links[0].series.title} was the busiest.")
    sentences += map(of_interface, links[: 1 if len(links) > 2 else 2])
    sentences += _of_incidents(made, zone)
    return [*sentences, *_of_gaps(hosts + links)]


def _of_gaps(found: list[Figures]) -> Iterator[str]:
    shares = list(map(cells.unmeasured, found))
    alike = max(shares) - min(shares) < 0.001
    if min(shares) > 0.9:
        longest = length(max(one.measured_seconds for one in found))
        yield f"{'Only' if len(found) == 1 else 'At most'} {longest} of the period was measured."
    elif max(shares) >= _NOTABLE_GAP and alike:
        yield f"There are no measurements for {percent(max(shares))} of the period."
    elif max(shares) >= _NOTABLE_GAP:
        least_measured = found[shares.index(max(shares))].series.title
        yield f"{least_measured}, the least measured, has no data for {percent(max(shares))} of the period."


def _of_incidents(made: Report, zone: tzinfo) -> Iterator[str]:
    if not (longest := made.longest):
        return
    began, lasted = f"began on {cells.moment(longest.start, zone)} and ", cells.lasted(made, longest)
    if longest.end:
        began += f"lasted {lasted}"
    else:
        began += "has not ended" if made.stopped is None else f"had lasted {lasted} when measuring stopped"
    if made.unmeasured_in_longest >= 1:
        began += f", though {length(made.unmeasured_in_longest)} of that time was not measured"
    if len(made.troubles) == 1:
        yield f"There was one incident ({longest.kind}), which {began}."
    else:
        yield f"There were {len(made.troubles):,} incidents: {by_kind(made.troubles)}."
        yield f"The longest ({longest.kind}) {began}."


def _outages(host: Figures) -> str:
    lasting = length(host.down_seconds)
    return (
        f"{counted(host.outages, 'outage')}, lasting {lasting} in all"
        if host.outages > 1
        else f"one outage of {lasting}"
    )


def of_host(host: Figures) -> Iterator[str]:
    name = host.series.target
    if host.coarse and not host.sent:
        yield f"{name} has only imported averages for this period: {_averages(host.coarse)}."
        return
    if host.partial:
        known = f"Outages and percentiles are known for only {length(host.detailed_seconds)}"
        yield f"{known} of the {length(host.measured_seconds)} for which {name} was measured."
    yield from _of_probes(host)
    if host.coarse and host.averaged:
        yield f"Imported averages for another {length(host.coarse.seconds)} show {_averages(host.coarse)}."


def _averages(means: Means) -> str:
    parts = [
        (means.mean >= 0, format_value(DELAY, means.mean)),
        (means.peak >= 0, f"at most {format_value(DELAY, means.peak)}"),
        (means.loss >= 0, f"{percent(means.loss)} lost"),
        (means.silent_seconds > 0, f"{length(means.silent_seconds)} without any reply"),
    ]
    return ", ".join(text for known, text in parts if known)


def _of_probes(host: Figures) -> Iterator[str]:
    name = host.series.target
    if host.lost == host.sent:
        yield f"{name} answered none of {counted(host.sent, 'probe')}, over {length(host.measured_seconds)}."
        return
    lost = f"lost {host.lost:,} of {counted(host.sent, 'probe')} ({percent(host.loss)})"
    if host.outages > 0 and host.loss >= max(NOTABLE_LOSS, 2 * (1 - host.availability)):
        yield f"{name} {lost}, and had {_outages(host)}."
        yield f"It was available for {cells.availability(host.availability)} of the measured time."
    elif host.outages > 0:
        yield f"{name} had {_outages(host)}."
        yield f"It was available for {cells.availability(host.availability)} of the measured time, and {lost}."
    elif not host.lost:
        yield f"{name} answered {'its one probe' if host.sent == 1 else f'all {host.sent:,} probes'}."
    else:
        yield f"{name} {lost}{'' if host.unknown_seconds or host.partial else ', but had no outage'}."
    p50, p95, mean, most = (format_value(DELAY, value) for value in (host.p50, host.p95, host.mean, host.max))
    if math.isnan(host.p50):
        yield f"Replies took {mean} on average, and the slowest {most}."
    else:
        yield f"Half of the replies came within {p50} and 95% within {p95}; the slowest took {most}."


def _of_hosts(hosts: list[Figures]) -> Iterator[str]:
    everyone = counted(len(hosts), "host")
    if failed := sorted((one for one in hosts if one.outages > 0), key=lambda one: one.availability):
        worst = failed[0]
        yield f"{len(failed):,} of {everyone} had {'outages' if len(failed) + worst.outages > 2 else 'an outage'}."
        yield (
            f"{worst.series.target}{', the least available,' * (len(failed) > 1)} had {_outages(worst)}, "
            f"was available for {cells.availability(worst.availability)} of the measured time, "
            f"and lost {percent(worst.loss)} of its probes."
        )
        if unsure := [one for one in hosts if one.partial or math.isnan(one.outages)]:
            yield f"There may have been more, since some of the history of {_names(unsure)} does not show outages."
    elif all(one.sent and not (one.unknown_seconds or one.partial) for one in hosts):
        yield f"None of {everyone} had an outage."
    else:
        yield f"No outage is on record for {everyone}, but some of their history does not show outages."
    silences = ((one.series.target, one.coarse.silent_seconds) for one in hosts if one.coarse)
    if silent := {name: seconds for name, seconds in silences if seconds}:
        names = first_few([f"{name} ({length(seconds)})" for name, seconds in silent.items()], _NAMES)
        yield f"Imported averages show hours without any reply for {names}."
    if lossy := [one for one in hosts if one.loss >= NOTABLE_LOSS and not one.outages > 0]:
        names = first_few([f"{one.series.target} ({percent(one.loss)})" for one in lossy], _NAMES)
        yield f"{counted(len(lossy), 'other host' if failed else 'host')} lost {NOTABLE_LOSS:.0%} or more: {names}."
    if timed := [one for one in hosts if one.p95 - one.p50 >= _NOTABLE_MS]:
        uneven = max(timed, key=lambda one: one.p95 - one.p50)
        p50, p95 = (format_value(DELAY, value) for value in (uneven.p50, uneven.p95))
        yield f"Delay varied most for {uneven.series.target}: half of its replies came within {p50}, 95% within {p95}."


def of_interface(link: Figures) -> str:
    text = f"{link.series.title} carried {format_size(link.volume_bytes)}"
    if not math.isnan(p95 := link.rough.p95 if link.rough else link.p95):
        text += f", with a 95th percentile of {'about ' * bool(link.rough)}{format_value(TRAFFIC, p95)}"
        text += f" ({percent(p95 / link.series.speed)} of its speed)" if link.series.speed > 0 else ""
    return text + ("." if math.isnan(link.peak) else f", and peaked at {format_value(TRAFFIC, link.peak)}.")


def daily_pattern(heat_map: dict[str, Any]) -> str | None:
    """Of a host: the hours whose median was a quarter, and 5 ms, above that of the day on most days."""
    medians = np.array(heat_map["p50"], float)
    medians = medians[:, (~np.isnan(medians)).sum(axis=0) >= 12]
    if medians.shape[1] < _PATTERN_DAYS:
        return None
    usual, days = np.nanmedian(medians, axis=0), (~np.isnan(medians)).sum(axis=1)
    slow = ((medians > np.maximum(1.25 * usual, usual + _NOTABLE_MS)).sum(axis=1) > days / 2) & (days >= _PATTERN_DAYS)
    if not slow.any():
        return None
    first, clock = int(slow.argmin()), heat_map["hours"]
    stretches = [f"{clock[(first + a) % 24]} to {clock[(first + b) % 24]}" for a, b in runs(np.roll(slow, -first))]
    then, otherwise = (format_value(DELAY, float(np.nanmedian(medians[rows]))) for rows in (slow, ~slow))
    return (
        f"On most days it was slower from {' and '.join(stretches)}: "
        f"a typical hour's median was {then} then, against {otherwise} at other times."
    )


def _names(found: list[Figures]) -> str:
    return first_few(list(dict.fromkeys(one.series.target for one in found)), _NAMES)


def caveats(made: Report, zone: tzinfo) -> Iterator[str]:
    """Where the figures are not simply those of the range."""
    everything = made.hosts + made.interfaces
    measured, widened = [one for one in everything if one.measured_seconds], defaultdict(list)
    for one in measured:
        if (one.since, one.until) != (made.since, made.until):
            widened[span(one.since, one.until, zone)].append(one)
    for period, own in list(widened.items())[:_NAMES]:
        whose = "" if len(own) == len(measured) else f" of {_names(own)}"
        yield f"The figures{whose} cover {period}, since only whole hours or days are kept at an end of the period."
    if len(widened) > _NAMES:
        yield "Some others' figures cover whole hours or days too; --json gives each one's range."
    if rough := [one.rough.resolution for one in measured if one.rough]:
        yield f"A 95th percentile with ≈ is of means over up to {length(max(rough))}, and so may be too low."
    if partial := [one for one in measured if one.starred or (one.averaged and one.series.metric.counts_losses)]:
        least = length(min(one.rough.seconds if one.rough else one.detailed_seconds for one in partial))
        yield f"Figures with a * are of part of the measured time: {'as little as ' * (len(partial) > 1)}{least}."
    if old := [one for one in measured if one.unknown_seconds and not one.rough]:
        longest = length(max(one.unknown_seconds for one in old))
        yield (
            f"For {'up to ' * (len(old) > 1)}{longest} of {_names(old)}, only counts, means and extremes were kept. "
            "Availability, outages and percentiles leave that time out."
        )
    averaged = list({one.series.identity[:2]: (one, one.coarse) for one in measured if one.coarse}.values())
    for one, means in averaged[:_NAMES]:
        text = f"For {length(means.seconds)}, {one.series.target} has only imported averages"
        if one.series.metric.counts_losses:
            in_finding = len(made.measured[0]) == 1 and (one.averaged or not one.sent)
            yield f"{text}{'' if in_finding else f' ({_averages(means)})'}, which its other figures leave out."
        else:
            yield f"{text}. They count towards its volume, and may hide a peak."
    if len(averaged) > _NAMES:
        yield f"Imported averages also stand in for part of {_names([one for one, _ in averaged[_NAMES:]])}."
    if measured and (absent := [one for one in everything if not one.measured_seconds]):
        yield f"Not measured in this period: {_names(absent)}."
    if made.damaged:
        yield "Some samples could not be read, since the store is damaged; their hours' totals were used."
