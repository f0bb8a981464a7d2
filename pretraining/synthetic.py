"""Made-up hourly delay and traffic, with the habits of real networks at widely varied strengths."""

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.forecast.hourly.table import HISTORY

LENGTH = HISTORY + 30 * 24
_TIME = np.arange(LENGTH)


class Maker:
    """Makes `count` series at a time, as `[count, LENGTH]`. Hour HISTORY is the local hour `origin`."""

    def __init__(self, rng: np.random.Generator, count: int, origin: int) -> None:
        self.rng, self.count = rng, count
        clock = origin - HISTORY + _TIME
        # The zone that a user states, or fails to, need not be that of the people on the link.
        local = clock + self.some(0.5) * rng.integers(-8, 9, (count, 1))
        summer_time = self.some(0.15) * rng.choice([-1, 1], (count, 1)) * (self.between(0, LENGTH) < _TIME)
        local += summer_time
        self.hour, self.day = local % 24, local // 24 - local.min(axis=1, keepdims=True) // 24
        self.weekday = (local // 24 + 3 + self.some(0.05)) % 7

    def some(self, share: float) -> Bools:
        return self.rng.random((self.count, 1)) < share

    def between(self, low: float, high: float) -> Floats:
        return self.rng.uniform(low, high, (self.count, 1))

    def size(self, low: float, high: float) -> Floats:
        """Spread evenly in logs."""
        return np.exp(self.between(np.log(low), np.log(high)))

    def normal(self, length: int = LENGTH) -> Floats:
        return self.rng.standard_normal((self.count, length), np.float32)

    def wander(self, hours: Floats, shocks: Floats | None = None) -> Floats:
        """An autoregression of unit variance that forgets over `hours`."""
        keep = np.exp(-1 / hours)
        response = np.sqrt(1 - keep**2) / (1 - keep * np.exp(-2j * np.pi * np.fft.rfftfreq(LENGTH)))
        return np.fft.irfft(np.fft.rfft(self.normal() if shocks is None else shocks) * response)

    def eased(self, hours: Floats, values: Floats) -> Floats:
        """The values, with each change spread over about `hours`."""
        return self.wander(hours, values) * np.sqrt(np.tanh(0.5 / hours))

    def daily(self) -> Floats:
        """A normal draw for each day."""
        return np.take_along_axis(self.normal(LENGTH // 24 + 2), self.day, 1)

    def episodes(self, every: Floats, lasting: Floats, clustering: Floats | float = 1) -> Floats:
        """0, but for stretches of widely varied length, each of which holds its own positive height."""
        rows, starts = np.nonzero(self.rng.random((self.count, LENGTH), np.float32) < clustering / every)
        lengths = np.ceil(lasting[rows, 0] * self.rng.lognormal(0, 1, len(rows))).astype(int)
        heights, changes = self.rng.lognormal(0, 0.7, len(rows)), np.zeros((self.count, LENGTH + 1))
        np.add.at(changes, (rows, starts), heights)
        np.add.at(changes, (rows, np.minimum(starts + lengths, LENGTH)), -heights)
        return changes.cumsum(axis=1)[:, :-1].round(6)

    def steps(self, every: Floats) -> Floats:
        """A level that jumps: now to a fresh value, now on from the last."""
        jumps, draws = self.rng.random((self.count, LENGTH), np.float32) < 1 / every, self.normal()
        fresh = np.take_along_axis(draws, np.maximum.accumulate(jumps * _TIME, axis=1), 1)
        return np.where(self.some(0.6), fresh, (jumps * draws).cumsum(axis=1))

    def bump(self, centre: Floats, width: Floats, edge: Floats) -> Floats:
        """1 for `width` hours either side of `centre`, falling to 0 over about `edge` hours."""
        away = np.abs((np.arange(24) - centre + 12) % 24 - 12)
        return np.take_along_axis(0.5 + 0.5 * np.tanh((width - away) / edge), self.hour, 1)

    def curve(self) -> Floats:
        """A smooth day from 0 to about 1."""
        day = self.bump(self.between(11, 19), self.between(4, 9), self.size(0.7, 5))
        return day + self.between(-0.25, 0.5) * self.bump(self.between(8, 23), self.between(1, 3), self.size(1, 3))

    def noise(self) -> Floats:
        """Of about unit size: several time scales, with heavy tails and calm and rough spells."""
        roughness = np.exp(self.between(0, 0.5) * self.wander(self.size(10, 400)))
        shocks = self.normal() * np.exp(self.between(0, 0.7) * self.normal()) * roughness
        quick = self.wander(self.size(0.3, 5), shocks / shocks.std(axis=1, keepdims=True))
        slow = self.size(0.1, 1.3) * self.wander(self.size(5, 60)) + self.size(0.05, 1) * self.wander(
            self.size(80, 1500)
        )
        return quick + slow * self.some(0.9)

    def traffic(self) -> Floats:
        # A crowd of people keeps to the clock and is hard to move far upwards. A few machines do as they please.
        crowd = self.some(0.6)
        machines = np.where(crowd, self.some(0.35), True)
        swing = self.size(0.4, 3.5) * np.where(crowd, 1, self.size(0.01, 0.4))
        holiday = self.episodes(self.size(400, 3000), self.size(15, 400))[:, ::24] > 0
        holiday = np.take_along_axis(holiday, self.day.clip(max=holiday.shape[1] - 1), 1) * self.some(0.7)
        day_off = (self.daily() > 2) * self.some(0.6)
        weekend = (self.weekday == 5) * self.between(0.7, 1.1) + (self.weekday == 6)
        weekend = weekend + (self.weekday == 4) * self.between(0, 0.4) * self.hour / 24
        holiday = self.eased(self.size(1, 60), holiday) * self.between(0.5, 1.3)
        weekend = self.eased(self.size(0.1, 4), np.maximum(weekend, day_off)) * self.some(0.8)
        rest = weekend + holiday - weekend * holiday * self.between(0.5, 1)
        noise = np.where(crowd, self.size(0.02, 0.6), self.size(0.1, 0.9))
        curve, slack = self.curve(), self.between(-0.15, 0.9)
        days = curve * (1 - slack * rest) + rest * self.between(0, 0.4) * (self.curve() - curve)
        days = days * (1 + self.size(0.02, 0.35) * self.wander(self.size(80, 1500)) + 0.2 * noise * self.daily())
        days += self.size(0.01, 0.15) * self.wander(self.size(30, 600)) * (self.curve() - curve)
        quirks = np.take_along_axis(self.normal(7), self.weekday, 1) * self.size(0.005, 0.1)
        logs = swing * (days + quirks * curve - rest * self.between(0, 0.2))
        wobble = noise * self.noise() * np.exp(self.between(-1, 0.3) * (days - 0.5))
        power = np.where(machines & self.some(0.6), 0.01, self.between(0.2, 0.8))
        logs += np.log(np.maximum(1 + power * wobble, 0.15)) / power
        logs += (
            self.some(0.6) * self.size(0.02, 0.25) * self.eased(self.size(5, 100), self.wander(self.size(100, 1500)))
        )
        logs -= holiday * self.between(-0.1, 0.6)
        logs += (
            np.where(machines, self.some(0.7), self.some(0.15))
            * np.maximum(noise, 0.1)
            * self.size(0.5, 3)
            * self.steps(self.size(100, 1500))
        )
        logs += self.some(0.3) * self.normal(1) * 0.25 * _TIME / LENGTH
        logs += (
            machines * self.some(0.5) * self.between(-1, 1) * self.episodes(self.size(200, 2000), self.size(10, 150))
        )
        rates = np.exp(logs.clip(-10, 10))
        level = np.median(rates, axis=1, keepdims=True)
        bursts = self.episodes(self.size(8, 300), self.size(0.4, 5), np.exp(self.wander(self.size(20, 400)) - 0.5))
        rates += machines * self.some(0.7) * level * noise * self.size(0.5, 6) * bursts
        job = self.bump(self.between(0, 24).round(), self.size(0.5, 2.5), 0.1) * np.exp(noise * self.daily())
        rates += (
            self.some(0.2)
            * level
            * self.size(0.3, 20)
            * job
            * (self.some(0.7) | (self.weekday == self.between(0, 6).round()))
        )
        rates = np.maximum(rates - self.some(0.06) * level * self.between(0.3, 2), 0)
        return rates * ~(self.some(0.15) & (self.episodes(self.size(300, 3000), self.size(1, 100)) > 0))

    def delay(self) -> Floats:
        noise = self.size(0.0005, 0.15)
        wobble = self.noise() * self.some(0.75) * self.size(0.3, 1) + self.normal() * self.size(0.1, 1)
        skew = self.between(0.01, 0.5)
        excess = noise * np.expm1(skew * wobble.clip(-6, 6)) / skew
        jump = np.maximum(self.size(0.01, 0.4), noise)
        routes = self.some(0.55) * jump * self.steps(self.size(40, 1500))
        detours = self.episodes(self.size(40, 800), self.size(1, 40))
        routes += self.some(0.4) * jump * self.between(-1, 2) * np.where(self.some(0.5), detours, detours > 0)
        busy = np.where(
            self.some(0.6), self.bump(self.between(17, 23), self.size(0.8, 4), self.size(0.1, 2)), self.curve()
        )
        busy = busy.clip(0) * (1 - self.some(0.3) * self.between(-0.3, 1) * (self.weekday >= 5))
        busy *= np.exp(self.size(0.03, 0.7) * self.daily() + self.size(0.03, 0.6) * self.normal())
        busy *= (self.daily() > self.between(-4, -0.3)) * (self.some(0.75) | (self.steps(self.size(300, 1500)) > 0))
        excess += self.some(0.45) * np.minimum(noise * self.size(0.5, 100), 5) * busy
        clustering = np.exp(self.between(0, 1.5) * self.wander(self.size(10, 200)))
        spikes = self.episodes(self.size(15, 500), self.size(0.2, 2), clustering)
        excess += self.some(0.8) * np.minimum(noise * self.size(2, 60), 2) * spikes ** self.between(1, 1.8)
        excess += self.some(0.12) * noise * self.size(1, 15) * np.abs(self.wander(self.size(30, 2000)) + 1)
        flips = (self.rng.random((self.count, LENGTH)) < 1 / self.size(2, 150)).cumsum(axis=1) + self.some(0.5)
        second_state = np.where(self.some(0.6), flips % 2, self.wander(self.size(1, 50)) > self.between(-1.5, 1.5))
        routes += self.some(0.15) * self.size(0.05, 4) * (second_state - 0.5)
        delays = np.maximum(np.exp(routes.clip(-3, 3)) + excess, 0.05)
        grain = noise * self.size(0.3, 3)
        return np.where(self.some(0.15), (delays / grain).round() * grain, delays)

    def clockwork(self) -> Floats:
        """Office hours and timed jobs that hardly vary."""
        working = (self.weekday - self.some(0.3) * self.rng.integers(7)) % 7 < np.where(self.some(0.6), 5, 7)
        office = self.bump(self.between(0, 24), self.between(1, 6), self.size(0.01, 2)) * working
        job = self.bump(self.between(0, 24).round(), self.size(0.5, 2), 0.01) * self.some(0.7)
        noise = self.size(1e-6, 0.1) * self.normal()
        return (1 + self.size(0.1, 20) * office + self.size(0.3, 20) * job) * np.exp(noise)

    def gaps(self) -> Bools:
        """Hours that were not measured: odd ones, long stretches, and all before the series began."""
        odd = self.rng.random((self.count, LENGTH)) < self.some(0.25) * self.size(0.005, 0.5)
        long = self.some(0.25) & (self.episodes(self.size(100, 1500), self.size(2, 80)) > 0)
        young = self.some(0.45) * np.where(self.some(0.3), self.size(1, 100), self.between(72, HISTORY))
        stale = self.some(0.04) * self.size(1, 330)
        before = (young > 0) & (HISTORY - stale - young > _TIME)
        return odd | long | before | ((HISTORY - stale <= _TIME) & (_TIME < HISTORY))
