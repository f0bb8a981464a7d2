"""History from Prometheus.

A selector is read as the samples that were stored. Any other query has to be evaluated at steps, where Prometheus
repeats a sample for five minutes; so the step is the query's window, or else steps with no new sample are left out.
"""

import re
from contextlib import suppress

import numpy as np

from delaycast.readers.reading import Reading
from delaycast.readers.recording import Recording
from delaycast.readers.stores.prometheus_api import DAY, MINUTE, WEEK, Api, Steps
from delaycast.readers.stores.promql import Query, selector
from delaycast.readers.stores.results import NAME, Labels, Page, Quantity, choose, nothing_found
from delaycast.readers.stores.server import OverloadError, Request

_GLANCE_STEPS = 200
_PROBE = re.compile(r"probe_(?:(?:icmp|http|dns)_)?duration_seconds\b")
"""blackbox_exporter's delays. A probe that failed has one too: that of its time-out."""
_LOSSES = {
    _PROBE: ("probe_success", 0),
    re.compile(r"ping_(?:average|minimum|maximum)_response_ms"): ("ping_percent_packet_loss", 100),
    re.compile(r"delaycast_delay_seconds"): ("delaycast_delay_up", None),
}
"""For a delay, the metric that tells of losses and its value at one. None is any value, where the delay is absent."""
_SAMPLED_AT = {
    "delaycast_delay_seconds": "delaycast_delay_sample_timestamp_seconds",
    "delaycast_traffic_bytes_per_second": "delaycast_traffic_sample_timestamp_seconds",
}
"""Scrapes that come faster than the samples repeat them, and these tell which do."""


def read(request: Request, reading: Reading) -> Recording:
    query, api = Query(request.query), Api(request, reading)
    with api.pool:
        return _evaluated(api, query) if query.factor is None else _stored(api, query, query.factor)


def _stored(api: Api, query: Query, factor: float) -> Recording:
    if not (chosen := choose(api.series(query.selectors, api.since, api.until), api.reading)):
        raise nothing_found(api.reading)
    name = query.name if query.selectors[0][0] != "{" else f"{chosen[0].get(NAME, '')} {query.name}".strip()
    quantity, pages = Quantity(name, None, api.reading), []
    for labels in chosen:
        times, values = _samples(api, labels, 1 / len(chosen))
        pages.append(Page(times, values * factor))
        api.reading.check_count(sum(len(page.times) for page in pages), "samples")
    return quantity.recording(pages, chosen, api.product)


def _samples(api: Api, labels: Labels, share: float) -> Page:
    """One series, with the losses and without the repeats that the metrics beside it tell of."""
    name, others = labels.get(NAME, ""), {key: value for key, value in labels.items() if key != "phase"}
    teller, lost_at = next((told for delay, told in _LOSSES.items() if delay.fullmatch(name)), ("", None))
    needed = [labels, others | {NAME: teller}] if teller else [labels]
    if not (span := api.extent(list(map(selector, needed)))):
        return Page.of([])
    with suppress(OverloadError):
        counts = api.at_steps(f"count_over_time({selector(labels)}[1w])", span._replace(step=WEEK, lag=WEEK - 1))
        api.reading.check_count(max((page.values.sum() for _, page in counts), default=0), "samples")

    def fetch(wanted: Labels, share: float) -> Page:
        # The selector also matches series that have more labels.
        return Page.of([page for own, page in api.samples(selector(wanted), span, share) if own == wanted])

    times, values = fetch(labels, share / len(needed))
    if teller:
        told = fetch(needed[1], share / 2)
        if not len(told.times):
            api.reading.note(f"There is no {teller} beside it, so losses are not known.")
        lost = told.times[~np.isin(told.times, times) if lost_at is None else told.values == lost_at]
        replied = ~np.isin(times, lost)
        times, values = Page.of([Page(times[replied], values[replied]), Page(lost, np.full(len(lost), np.nan))])
    order = np.argsort(times, kind="stable")
    if clock := _SAMPLED_AT.get(name):
        stamps = fetch(others | {NAME: clock}, 0)
        order = order[~np.isin(times[order], stamps.times[1:][np.diff(stamps.values) == 0])]
    return Page(times[order], values[order])


def _evaluated(api: Api, query: Query) -> Recording:
    reading, window = api.reading, query.window
    if not (span := api.extent(query.selectors)):
        raise nothing_found(reading)
    # An increase is a rate for each window.
    name = query.name.replace("increase(", "rate(")
    quantity = Quantity(name, window, reading, window if window and name != query.name else 1.0)

    # A few moments show which series there are, though not a brief one. Choosing now saves fetching them all.
    glimpsed = []
    with suppress(OverloadError):
        moments = span._replace(step=max((span.end - span.start) // _GLANCE_STEPS, 1))
        glimpsed = [labels for labels, _ in api.at_steps(query.text, moments)]
    keys, chosen = {key for labels in glimpsed for key in labels}, choose(glimpsed, reading)
    if settled := len(chosen) == 1 < len(glimpsed):
        query = query.narrowed({key: chosen[0].get(key, "") for key in keys})
        span = api.extent(query.selectors) or span

    steps, source, probed = _steps(api, query, span), query.selectors[0], _PROBE.match(query.selectors[0])
    where = f"and on({'' if query.mixes_series else ','.join(filter(str.isidentifier, keys - {NAME, 'phase'}))})"
    in_step = f"[{max(steps.step - 1, 1)}ms]"
    text = query.text if window else f"({query.text}) {where} count_over_time({source}{in_step})"
    found = api.evaluated(text, query.selectors, steps, 0.5 if probed else 1)
    if not settled:
        chosen = choose([labels for labels, _ in found], reading)
    found = [(labels, page) for labels, page in found if labels in chosen]
    if probed:
        success = "probe_success" + re.sub(r'\bphase\s*[=!~]+\s*"[^"]*"\s*,?', "", source[probed.end() :])
        failures = api.evaluated(f"({text}) {where} min_over_time({success}{in_step}) == 0", [success], steps, 0.5)
        for labels, (times, values) in found:
            failed = np.isin(times, Page.of([page for own, page in failures if own == labels]).times)
            if not window:
                values[failed] = np.nan
            elif failed.any():
                reading.note(f"These include the time that failed probes took; {probed[0]} alone has them as losses.")
    return quantity.recording([page for _, page in found], chosen, api.product)


def _steps(api: Api, query: Query, span: Steps) -> Steps:
    """Whole windows, stamped with their starts. With no window, the latest interval of scrapes, each a little after."""
    if query.window:
        step = lag = max(round(query.window * 1000), 1)
        # A rate comes out too low in a window that its samples fill only in part.
        first, last = span[:2] if re.search(r"\b(rate|increase)\(", query.name) else (api.since, api.until)
        start, end, phase = max(span.start - step + 1, first), min(span.end, last - step + 1), 0
    else:
        start, end, last_day = span.start, span.end, Steps(span.end - DAY, span.end)
        one = api.series(query.selectors[:1], last_day.start, end)[:1]
        times = next((page.times for labels in one for _, page in api.samples(selector(labels), last_day)), np.zeros(0))
        step, phase = MINUTE, 0
        if len(times) > 1:
            step, phase = round(np.median(np.diff(times)) / 1000), int(times[-1]) // 1000
        lag = min(step // 2, MINUTE)
    api.reading.check_count((end - start) / step, "steps")
    return Steps(start + (phase - start) % step, end, step, lag)
