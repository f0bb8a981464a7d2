"""How right and how fast `capacity` is: python -m benchmarks.capacity [FOLDER]

FOLDER has real hourly traffic, as CSV files of time and value. `python -m benchmarks capacity` times the command.
"""

import json
import resource
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from delaycast import periods
from delaycast.arrays import blank
from delaycast.forecast.growth import YEAR
from delaycast.query.capacity import DEFAULT_THRESHOLD, REACH, judged
from delaycast.records import DAY, HOUR, SAMPLE, SECOND
from delaycast.series import TRAFFIC, Series
from delaycast.store import catalog, coarse, rollup_tables, rollups
from delaycast.store.database import Database
from delaycast.store.opening import open_store
from delaycast.store.usage import DAYS, SPANS, Usage
from tests.rig.daemon import PROGRAM
from tests.store.damage import connect
from tests.store.frozen import thaw

_LINKS = 100
_HISTORIES = 13, 26, 104
_WEEK_HOURS, _YEAR_HOURS = 168, 8766
_END = 20_000 * DAY


def _pink(rng, count):
    spectrum = np.fft.rfft(rng.normal(size=2 * count))
    wave = np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)) + 1))[:count]
    return (wave - wave.mean()) / wave.std()


def _stretches(rng, count, a_year, hours):
    """1 during some stretches of up to so many hours, and otherwise 0."""
    during = np.zeros(count)
    for start in rng.integers(0, count, rng.poisson(a_year * count / _YEAR_HOURS)):
        during[start : start + rng.integers(1, hours)] = 1
    return during


def _terms(rng, hours):
    """A university: empty in summer and at Christmas, and thin at Easter."""
    day = (hours / 24 + rng.uniform(0, 365)) % 365.25
    return 1 - 0.45 * ((day > 180) & (day < 250)) - 0.6 * ((day > 354) | (day < 4)) - 0.3 * ((day > 95) & (day < 109))


def _winters(rng, hours):
    return 1 + 0.5 * np.abs((hours / _YEAR_HOURS + rng.random()) % 1 - 0.5)


def _random_walk(rng, hours):
    steps = rng.normal(0, 0.15 / np.sqrt(_YEAR_HOURS), len(hours))
    return np.exp(steps.cumsum() - steps.sum())


def _two_states(rng, hours):
    """Another link's traffic is routed over it, for up to a month at a time."""
    return 1 + 0.4 * _stretches(rng, len(hours), 3, 720)


def _backups(rng, hours):
    return 1 + 8 * ((hours + rng.integers(_WEEK_HOURS)) % _WEEK_HOURS < 3)


def _shopping(rng, hours):
    """Five weeks of every year are up to half as busy again."""
    return 1 + 0.5 * np.clip(1 - ((hours / _YEAR_HOURS + rng.random()) % 1) * 10, 0, 1)[::-1]


def _slow_days(rng, hours):
    days = np.convolve(rng.normal(size=len(hours) // 24 + 29), np.ones(30) / np.sqrt(30), "valid")
    return np.exp(0.07 * days.repeat(24))


# Each multiplies an office's or a home's week. Nothing was chosen or changed after a look at these.
UNSEEN = {
    "noisy hours": lambda rng, hours: rng.gamma(4, 0.25, len(hours)),
    "weekly backups": _backups,
    "patch days": lambda rng, hours: 1 + rng.uniform(0.5, 3) * _stretches(rng, len(hours), 12, 60),
    "wander over a month": _slow_days,
    "random walk": _random_walk,
    "rerouted for weeks": _two_states,
    "a shopping season": _shopping,
    "busy quarter-ends": lambda rng, hours: 1 + 0.25 * ((hours / _YEAR_HOURS * 4 + rng.random()) % 1),
    "a third of days missing": lambda rng, hours: np.where(rng.random(len(hours) // 24) < 1 / 3, np.nan, 1).repeat(24),
}
# The method was developed on these.
SEEN = {
    "steady": lambda rng, hours: np.ones(len(hours)),
    "1/f noise": lambda rng, hours: np.exp(0.2 * _pink(rng, len(hours))),
    "heavy-tailed days": lambda rng, hours: np.exp(0.08 * rng.standard_t(3, len(hours) // 24).repeat(24)),
    "40 bursts a year": lambda rng, hours: 1 + rng.uniform(0.5, 2) * _stretches(rng, len(hours), 40, 12),
    "month-end runs": lambda rng, hours: 1 + 0.6 * ((hours + rng.integers(730)) % 730 < 48),
    "university terms": _terms,
    "busy winters": _winters,
    "ends in a holiday": lambda rng, hours: 1 - 0.5 * (hours > -rng.integers(7, 18) * 24),
    "outages and lost polls": lambda rng, hours: np.where(
        _stretches(rng, len(hours), 5, 700), np.nan, 1 - _stretches(rng, len(hours), 3, 300)
    ),
}
KINDS = SEEN | UNSEEN


def _synthetic(kind, seed):
    """Four years of hourly rates without growth."""
    rng, hours = np.random.default_rng(seed), np.arange(-208 * _WEEK_HOURS, 0)
    daily = np.exp(rng.uniform(0.4, 1.2) * np.cos(2 * np.pi * (hours / 24 + rng.random())))
    weekly = np.where(hours // 24 % 7 < 2, rng.uniform(0.3, 1.1), 1)
    noise = rng.normal(0, rng.uniform(0.05, 0.2), len(hours)) + rng.normal(0, 0.06, len(hours) // 24).repeat(24)
    return 1e8 * daily * weekly * np.exp(noise) * KINDS[kind](rng, hours)


def _real(folder, weeks):
    """Stretches of each file, forwards and backwards, with the typical week's peak of the whole."""
    for path in sorted(folder.rglob("*.csv")):
        times, values = np.genfromtxt(path, delimiter=",", skip_header=1, unpack=True)
        rates = np.full(int(times[-1] - times[0]) // 3600 + 1, np.nan)
        rates[(times - times[0]).astype(int) // 3600] = values
        for own in (rates, rates[::-1]):
            for start in range(0, len(own) - weeks * _WEEK_HOURS + 1, 2 * _WEEK_HOURS):
                yield from [(own[start : start + weeks * _WEEK_HOURS], _typical(own))] * (10 if weeks == 52 else 1)


def _peaks(rates):
    return np.fmax.reduce(rates[len(rates) % _WEEK_HOURS :].reshape(-1, _WEEK_HOURS), axis=1)


def _typical(rates):
    return np.nanmedian(_peaks(rates))


def _case(rng, rates, typical, growths, stepped):
    """The rates with growth and a step laid over them, a limit, and the weeks until a typical week reaches that."""
    years = np.arange(-len(rates), 0) / _YEAR_HOURS
    span = -years[0]
    if stepped:
        # A migration takes up to ten days, and two of three add traffic.
        done = np.clip((years + rng.uniform(0.1, 0.9) * span) * 365 / rng.uniform(0.01, 10), 0, 1)
        rates = rates * rng.uniform(1.2, 2) ** ((done - 1) * rng.choice([1, 1, -1]))
    if not growths:
        return rates, typical * rng.uniform(1.15, 1.6), np.inf
    factor, ahead = 1 + rng.uniform(*growths), rng.uniform(0.25, 1.25) * min(span, 1.5)
    years = np.append(years, ahead)
    curve = factor**years if rng.random() < 0.5 else 1 + years * (1 - factor**-span) / span
    return rates * curve[:-1], typical * curve[-1], ahead * YEAR


def _links(cases, kept=(DAYS, 0, 0)):
    """`kept` is for how many days the means over each of SPANS are known."""
    usages = []
    for number, (rates, limit, _) in enumerate(cases):
        peaks = np.full((len(SPANS), DAYS), np.nan)
        for own, span, days in zip(peaks, SPANS, kept, strict=True):
            if days := min(days, len(rates) // 24):
                own[-days:] = np.fmax.reduce(rates[-days * 24 :].reshape(days, -1, span // 3600).mean(axis=2), axis=1)
        series = Series(TRAFFIC, "link", "in", 300, {}, {"speed_bps": limit / DEFAULT_THRESHOLD}, number)
        usages.append(Usage(series, _END, _END, peaks, np.nan, 0))
    return sorted(judged(usages, _END), key=lambda link: link.series.id)


def _dates(link):
    """In weeks ahead."""
    if link.full and link.state != "over":
        return [np.inf if time is None else (time - _END) / DAY / 7 for time in link.full]
    return None


def _delaycast(cases, kept=(DAYS, 0, 0)):
    return list(map(_dates, _links(cases, kept)))


def _least_squares(weeks, logs):
    (slope, _), covariance = np.polyfit(weeks, logs, 1, cov=True)
    return slope, np.sqrt(covariance[0, 0]), np.mean


def _theil_sen(weeks, logs):
    first, second = np.triu_indices(count := len(weeks), 1)
    slopes = (logs[second] - logs[first]) / (weeks[second] - weeks[first])
    share = np.sqrt(count * (count - 1) * (2 * count + 5) / 18) / len(slopes) / 2
    low, slope, high = np.quantile(slopes, [0.5 - share, 0.5, 0.5 + share])
    return slope, (high - low) / 2, np.median


def _one_step(weeks, logs):
    """Least squares with the best step if BIC wants one, and errors widened for AR(1) residuals."""
    fits = []
    for place in (0, *range(3, len(weeks) - 2)):
        design = np.column_stack([weeks, np.ones(len(weeks)), *[weeks < weeks[place]] * bool(place)])
        inverse = np.linalg.inv(design.T @ design)
        residuals = logs - design @ (fitted := inverse @ design.T @ logs)
        bic = len(weeks) * np.log(residuals.var()) + 3 * np.log(len(weeks)) * bool(place)
        fits.append((bic, fitted, inverse[0, 0], residuals))
    _, fitted, scale, residuals = min(fits, key=lambda fit: fit[0])
    lag = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals), 0, 0.95)
    return fitted[0], np.sqrt(scale * residuals.var() * (1 + lag) / (1 - lag)), lambda _: fitted[1]


def _rival(fit):
    """A line through the logs of the weekly peaks, which gives a date if its slope is two standard errors above 0."""

    def dates(rates, limit):
        peaks = _peaks(rates)
        weeks, logs = np.flatnonzero(peaks > 0) + 0.5 - len(peaks), np.log(peaks[peaks > 0])
        slope, error, centre = fit(weeks, logs)
        room = np.log(limit) - centre(logs - slope * weeks)
        if slope < 2 * error or not 0 < room / slope <= REACH * len(weeks):
            return None
        return [(room + change * weeks.mean()) / (slope + change) for change in (0, 1.645 * error, -1.645 * error)]

    return lambda cases: [dates(rates, limit) for rates, limit, _ in cases]


METHODS = {
    "delaycast": _delaycast,
    "least squares": _rival(_least_squares),
    "Theil-Sen": _rival(_theil_sen),
    "least squares with a step and AR(1) errors": _rival(_one_step),
}
_COLUMNS = (
    "false dates: flat",
    "stepped",
    "growing: dated",
    "in range",
    "error",
    "and stepped: dated",
    "in range",
    "error",
)


def _trial(method, backgrounds, growths, seed):
    """For flat, stepped, growing, and growing and stepped links: each one's true weeks, and its dates or None."""
    found = []
    for grows, stepped in ((None, False), (None, True), (growths, False), (growths, True)):
        rng = np.random.default_rng([seed, len(found)])
        cases = [_case(rng, rates, typical, grows, stepped) for rates, typical in backgrounds]
        found.append(list(zip((truth for *_, truth in cases), method(cases), strict=True)))
    return found


def _figures(trials):
    cells = []
    for place, parts in enumerate(zip(*trials, strict=True)):
        outcomes = [outcome for part in parts for outcome in part]
        truth, expected, earliest, latest = np.reshape([(true, *own) for true, own in outcomes if own], (-1, 4)).T
        cells.append(f"{len(truth) / len(outcomes):.{int(place < 2)}%}")
        if place >= 2 and len(truth):
            held = (earliest <= truth) & (truth <= latest)
            cells += f"{held.mean():.0%}", f"{np.median(np.abs(expected / truth - 1)):.0%}"
        elif place >= 2:
            cells += "-", "-"
    return cells


def _plateau(rng, years):
    return 1 + rng.uniform(0.2, 0.5) * np.minimum(years + rng.uniform(0.3, 0.6), 0), 1.15


def _ramp(rng, years):
    return 1 + rng.uniform(0.3, 0.55) * np.clip((years + rng.uniform(0.15, 0.4)) / rng.uniform(0.1, 0.3), -1, 0), 1.2


def _take_off(rng, years):
    gained = rng.uniform(0.35, 0.6)
    return 1 + gained * np.maximum(years / rng.uniform(0.2, 0.5), -1), 1 + gained / 2


def _summers(rng, years):
    swing = rng.uniform(0.15, 0.35)
    season = 1 - swing * np.cos(2 * np.pi * (years + rng.uniform(-0.2, 0.2)))
    return season, 1 + swing / 2


# Each gives a curve over the years, and a limit.
_SHAPES = {
    "a plateau for 4 to 7 months, after growth": (104, _plateau),
    "a ramp that ended 2 to 5 months ago": (52, _ramp),
    "a take-off 2 to 6 months ago": (52, _take_off),
    "over the limit in each of two summers": (104, _summers),
    "doubling in a year, for 13 weeks": (13, lambda rng, years: (2**years, 1.25)),
    "doubling in a year, for 26 weeks": (26, lambda rng, years: (2**years, 1.25)),
    "flat, for 13 weeks": (13, lambda rng, years: (1 + 0 * years, 1.25)),
}


def _shapes():
    backgrounds = [
        _synthetic(kind, [number, link]) for number, kind in enumerate(UNSEEN) for link in range(_LINKS // 4)
    ]
    typical = list(map(_typical, backgrounds))
    for name, (weeks, shape) in _SHAPES.items():
        rng, past, cases, nows = np.random.default_rng(0), weeks * _WEEK_HOURS, [], []
        for rates, usual in zip(backgrounds, typical, strict=True):
            curve, limit = shape(rng, np.arange(-past, _YEAR_HOURS) / _YEAR_HOURS)
            reached = np.flatnonzero(curve[past:] >= limit) / _WEEK_HOURS
            cases.append((rates[-past:] * curve[:past], usual * limit, reached.min(initial=np.inf)))
            nows.append(usual * curve[past])
        links = _links(cases)
        held = [own[1] <= case[2] <= own[2] for case, link in zip(cases, links, strict=True) if (own := _dates(link))]
        warned = np.mean([link.state in ("over", "was_over", "too_far", "may_grow") for link in links])
        error = np.nanmedian(np.abs(np.divide([link.peak for link in links], nows) - 1))
        yield (
            name,
            f"{len(held) / len(links):.0%}",
            f"{np.mean(held):.0%}" if held else "-",
            f"{warned:.0%}",
            f"{error:.0%}",
        )


def accuracy(folder):
    kinds, lengths, methods = defaultdict(list), defaultdict(list), defaultdict(list)
    for number, kind in enumerate(KINDS):
        whole = [_synthetic(kind, [number, link]) for link in range(_LINKS)]
        typical = list(map(_typical, whole))

        def trial(method, weeks, whole=whole, typical=typical, seed=number):
            last = (rates[-weeks * _WEEK_HOURS :] for rates in whole)
            return _trial(method, list(zip(last, typical, strict=True)), (0.2, 1), seed)

        kinds[kind if kind in UNSEEN else "the nine kinds that it was developed on"].append(trial(_delaycast, 52))
        if kind in UNSEEN:
            for name, method in METHODS.items():
                methods[name].append(trial(method, 52))
            for weeks in _HISTORIES:
                lengths[f"{weeks} weeks"].append(trial(_delaycast, weeks))
            lengths["104 weeks, as MRTG keeps them"].append(trial(partial(_delaycast, kept=(16, 66, 800)), 104))
    tables = {"a year, by method": methods, "a year, by kind": kinds, "by history": lengths}
    if folder:
        tables["real links"] = {
            f"{weeks} weeks, +{growths[0]:.0%} to +{growths[1]:.0%} a year{named}": [
                _trial(METHODS[name], list(_real(folder, weeks)), growths, 0)
            ]
            for name, named in (("delaycast", ""), ("least squares", ", least squares"))
            for weeks, growths in ((26, (0.2, 1)), (52, (0.2, 1)), (52, (1, 4)))
        }
    for title, rows in tables.items():
        print_table((title, *_COLUMNS), ((name, *_figures(trials)) for name, trials in rows.items()))
    print_table(("by shape", "dated", "in range", "warned without a date", "error of the busiest hour"), _shapes())


def _hours(series, start, rates, seconds):
    samples = blank(len(rates), SAMPLE)
    samples["series"], samples["time"], samples["actual"] = (
        series,
        start + np.arange(len(rates)) * seconds * SECOND,
        rates,
    )
    return rollups.merge([rollups.summarise(samples, np.zeros(len(samples), int), 300)], HOUR)


def _five_minute_means(db, series, start, rates):
    finer = rates.repeat(12) * np.random.default_rng(series).gamma(100, 0.01, 12 * len(rates))
    rollup_tables.add(db, _hours(series, start, finer, 300), 10**9)


def _hourly_table(db, series, start, rates):
    rollup_tables.add(db, _hours(series, start, rates, 3600).without_percentiles(), 10**9, imported=True)


def _hourly_means(db, series, start, rates):
    coarse.add(db, series, periods.of_means(start + np.arange(len(rates)) * HOUR, 3600, rates))


def _mrtg(db, series, start, rates):
    for seconds, rows in ((1800, 800), (7200, 800), (86400, 800)):
        means = rates.repeat(2).reshape(-1, seconds // 1800).mean(axis=1)
        coarse.add(
            db, series, periods.of_means(start + np.arange(len(means)) * seconds * SECOND, seconds, means)[-rows:]
        )


def _format_1(db, series, start, rates):
    with db.transaction(write=True) as sql:
        sql.executemany(
            f"INSERT INTO hourly VALUES (?1, {series}, 60, 0, 60 * ?2, 0.8 * ?2, 1.2 * ?2, 60, 54, 3 * ?2, 4 * ?2)",
            enumerate(rates.tolist(), start // HOUR),
        )


_STORES = {
    "measured": (_five_minute_means, "rollups"),
    "imported hourly tables": (_hourly_table, "rollups"),
    "imported from a downsampled query": (_hourly_means, "coarse"),
    "imported from MRTG": (_mrtg, "coarse"),
    "left by store format 1": (_format_1, "hourly"),
}


def _fill(folder, interfaces, add, table):
    """Ten interfaces' years are made, of which half have a step, and the other interfaces get copies."""
    if table == "hourly":
        thaw("format-1", folder)
    folder.mkdir(exist_ok=True)
    start, rng = (time.time_ns() // 1000 // DAY - 365) * DAY, np.random.default_rng(0)
    with open_store(folder, write=True) if table == "hourly" else Database(folder, write=True) as db:
        wanted = [
            Series(TRAFFIC, f"core/port-{number}", direction, 60, {}, {"speed_bps": 1e9})
            for number in range(interfaces)
            for direction in TRAFFIC.directions
        ]
        ids = [series.id for series in catalog.register(db, wanted)]
        with db.transaction(write=True):
            db.rows(f"DELETE FROM {table}")
            for series in ids[:20]:
                add(db, series, start, _case(rng, _synthetic("1/f noise", series)[-8760:], 1, (0, 1), series % 2)[0])
    with connect(folder) as db:
        db.execute(f"CREATE TEMP TABLE made AS SELECT * FROM {table}")
        db.execute("DROP INDEX rollups_by_expiry")
        names = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
        columns = ", ".join("series + copy.value" if name == "series" else f"made.{name}" for name in names)
        db.execute(f"DELETE FROM {table}")
        copies = "made CROSS JOIN json_each(?) copy" if table == "hourly" else "json_each(?) copy CROSS JOIN made"
        offsets = json.dumps(list(range(0, len(ids), 20)))
        db.execute(f"INSERT INTO {table} SELECT {columns} FROM {copies}", [offsets])


def speed(folder, scale):
    interfaces, rows = round(500 * scale), []
    for name, (add, table) in _STORES.items():
        _fill(own := folder / add.__name__, interfaces, add, table)
        times = []
        for _ in range(3):
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            subprocess.run([PROGRAM, "capacity", "--state-dir", own], stdout=subprocess.DEVNULL, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            times.append((sum(after[:2]) - sum(before[:2]), time.perf_counter() - start))
        rows.append((name, *(f"{seconds:.1f} s" for seconds in np.median(times, axis=0))))
    print_table((f"{interfaces} interfaces, a year each way", "CPU", "elapsed"), rows)


if __name__ == "__main__":
    accuracy(Path(sys.argv[1]) if sys.argv[1:] else None)
