"""Many Bayesian linear regressions at once, on series with gaps and autocorrelated noise.

The noise is white plus an AR(1) wander, and every regression is made under each of several such noises. A Kalman filter
reduces the data to a Gram matrix. Each regressor in turn is then either swept into the model or left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats, Ints

_NOISES = np.array(
    [
        # The wander's correlation from one value to the next, its variance over the white noise's, and the prior.
        (0.0, 0.0, 0.25),
        (0.5, 1.0, 0.12),
        (0.5, 10.0, 0.08),
        (0.75, 1.0, 0.1),
        (0.75, 10.0, 0.1),
        (0.9, 0.5, 0.06),
        (0.9, 3.0, 0.07),
        (0.9, 20.0, 0.06),
        (0.98, 2.0, 0.05),
        (0.98, 12.0, 0.05),
        (0.98, 100.0, 0.06),
    ]
)
_PHI, _WANDER, _PRIOR = _NOISES.T[:, :, None]
_LASTING = _PHI**13
"""The share of the wander that outlasts a quarter's weeks. That much of it is part of the level."""
_VALUE, _LEVEL, _SLOPE = -3, -2, -1
"""The last rows of a Gram matrix. Sweeping leaves the estimates of level and slope, and their covariance, there."""


class Regressions(NamedTuple):
    """Arrays end in `[model, noise, series]`."""

    gram: Floats
    """It begins with the regressors that are still to be included or left out."""
    log_weight: Floats
    """The log of the prior and the marginal likelihood, but for the residuals' part."""
    freedom: Floats
    variance: Floats
    """The white noise's, by which priors are scaled."""
    steps: Floats
    """`[row, time]`: for a step at each time, its products with the rows of `gram`, and last with itself."""

    def without(self, count: int = 1) -> "Regressions":
        """With the next regressors left out."""
        return self._replace(gram=self.gram[count:, count:], steps=self.steps[count:])

    def including(self, size: float) -> "Regressions":
        """With the next regressor, whose coefficient has a prior of this standard deviation."""
        return self._swept(self.variance / size**2)

    def given(self, count: int) -> "Regressions":
        """With the next regressors, of any size. One that is all zero changes nothing."""
        for _ in range(count):
            self = self._swept(1e-9)._replace(freedom=self.freedom - (self.gram[0, 0, 0, 0] > 1e-6))
        return self

    def _swept(self, ridge: Floats | float) -> "Regressions":
        row, pivot, step = self.gram[0, 1:], self.gram[0, 0] + ridge, self.steps[0]
        shares = row / pivot
        return self._replace(
            gram=self.gram[1:, 1:] - row[:, None] * shares,
            log_weight=self.log_weight - 0.5 * np.log(pivot / ridge),
            steps=self.steps[1:] - np.concatenate([shares[:, None] * step, [step**2 / pivot]]),
        )

    def scaled(self, fitted: "Regressions") -> "Regressions":
        """With the variance that another regression has left."""
        return self._replace(variance=fitted.residual_variance)

    def weighted(self, odds: Floats | float) -> "Regressions":
        return self._replace(log_weight=self.log_weight + np.log(np.maximum(odds, 1e-300)))

    @property
    def residual_variance(self) -> Floats:
        return np.asarray(self.gram[_VALUE, _VALUE] / np.maximum(self.freedom, 1))

    def mean_slope(self) -> Floats:
        return np.asarray((self.chances() * self.gram[_VALUE, _SLOPE]).sum(axis=(0, 1)))

    def estimates(self, sizes: Sequence[float]) -> Floats:
        """`[series, regressor]`: the mean coefficients of the next regressors, were they included with these priors."""
        count, fitted = len(sizes), self
        for size in sizes:
            fitted = fitted.including(size)
        gram = np.moveaxis(self.gram[:count], (0, 1), (-2, -1))
        ridges = self.variance[..., None, None] * np.diag(np.power(sizes, -2))
        each = np.linalg.solve(gram[..., :count] + ridges, gram[..., _VALUE, None])[..., 0]
        return np.asarray((fitted.chances()[..., None] * each).sum(axis=(0, 1)))

    def _log_chances(self) -> Floats:
        logs = self.log_weight - 0.5 * self.freedom * np.log(self.gram[_VALUE, _VALUE])
        logs -= logs.max(axis=(0, 1))
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=(0, 1))))

    def chances(self) -> Floats:
        """The posterior probability of each model and noise."""
        return np.exp(self._log_chances())

    def step_factors(self, size: float) -> Floats:
        """`[series, time]`: the Bayes factor of one more step, with a prior of this standard deviation."""
        ridge = self.variance / size**2
        pivot = np.maximum(self.steps[-1], 0) + ridge
        explained = np.minimum(self.steps[_VALUE - 1] ** 2 / pivot / self.gram[_VALUE, _VALUE], 1 - 1e-12)
        logs = self._log_chances() - 0.5 * (np.log(pivot / ridge) + self.freedom * np.log1p(-explained))
        return np.asarray(np.exp(np.minimum(logs, 600)).sum(axis=(1, 2)).T)

    def draw(self, first: Floats, second: Floats) -> tuple[Ints, Floats, Floats]:
        """The model, level and slope `[series, draw]`: a draw from the posterior for each pair of standard normals."""
        count = len(first)
        chances = self.chances()
        series = np.arange(chances.shape[-1])[:, None]
        cumulative = chances.reshape(-1, len(series)).T.cumsum(axis=1)
        places = (cumulative + series).ravel().searchsorted((np.arange(count) + 0.5) / count + series)
        model, noise = np.divmod(places % cumulative.shape[1], len(_NOISES))
        variance = self.residual_variance * self.freedom / np.maximum(self.freedom - 2, 1)
        gram, at = self.gram, (model, noise, series)
        slope_error = np.sqrt(np.maximum(-gram[_SLOPE, _SLOPE] * variance, 0))
        shared = -gram[_LEVEL, _SLOPE] * variance / np.maximum(slope_error, 1e-12)
        level_error = np.sqrt(np.maximum(-gram[_LEVEL, _LEVEL] * variance - shared**2, 0))
        level = gram[_VALUE, _LEVEL][at] + shared[at] * first + level_error[at] * second
        return model, level, gram[_VALUE, _SLOPE][at] + slope_error[at] * first


def either(*choices: Regressions) -> Regressions:
    """The models of all these, which have got to the same regressor."""
    gram, log_weight, steps = (
        np.concatenate([getattr(one, name) for one in choices], axis=-3) for name in ("gram", "log_weight", "steps")
    )
    return choices[0]._replace(gram=gram, log_weight=log_weight, steps=steps)


class Noise:
    """The Kalman filter of each noise, for values that are `known[series, time]`."""

    def __init__(self, known: Bools) -> None:
        self.known = known
        self._weights, self._gains = np.zeros((2, known.shape[1], len(_NOISES), len(known)))
        doubt = _WANDER + np.zeros(len(known))
        for time, seen in enumerate(known.T):
            self._weights[time] = seen / (doubt + 1)
            self._gains[time] = doubt * self._weights[time]
            doubt = _PHI**2 * doubt * (1 - self._gains[time]) + _WANDER * (1 - _PHI**2)
        self._doubt = doubt

    def regress(
        self,
        values: Floats,
        regressors: Sequence[Floats],
        least_noise: float,
        *,
        slopes: Sequence[int] = (),
        scan: bool = False,
    ) -> Regressions:
        """The first regressor is the constant, and `slopes` lists the slopes. `scan` prepares `step_factors`."""
        columns = np.stack(np.broadcast_arrays(*regressors, np.nan_to_num(values))).transpose(2, 0, 1)[:, :, None]
        times, count = columns.shape[:2]
        innovations = np.empty((times, count, *self._doubt.shape))
        wander = np.zeros(innovations.shape[1:])
        for column, innovation, gain in zip(np.ascontiguousarray(columns), innovations, self._gains, strict=True):
            np.subtract(column, wander, out=innovation)
            wander += gain * innovation
            wander *= _PHI
        whitened = np.ascontiguousarray((innovations * np.sqrt(self._weights)[:, None]).transpose(2, 3, 1, 0))
        gram = np.zeros((count + 2, count + 2, *self._doubt.shape))
        gram[:count, :count] = (whitened @ whitened.swapaxes(2, 3)).transpose(2, 3, 0, 1)
        gram[_VALUE, _VALUE] += least_noise**2 * self._weights.sum(axis=0)
        gram[_LEVEL, :count] = _LASTING * wander
        gram[_LEVEL, 0] -= 1
        gram[_LEVEL, _LEVEL] = -(_LASTING**2 * self._doubt + _LASTING * (1 - _LASTING**2) * _WANDER)
        gram[_SLOPE, : count - 1][list(slopes)] = -1
        gram[:count, _LEVEL:] = gram[_LEVEL:, :count].swapaxes(0, 1)
        steps = np.zeros((count + 3, times * scan, *self._doubt.shape))
        if scan:
            steps[:count], steps[-1] = self._step_products(innovations)
        log_weight = np.log(_PRIOR) + 0.5 * np.log(np.where(self._weights, self._weights, 1)).sum(axis=0)
        freedom = self.known.sum(axis=1).astype(float)
        return Regressions(gram[:, :, None], log_weight[None], freedom, np.ones(1), steps[:, :, None])

    def _step_products(self, innovations: Floats) -> tuple[Floats, Floats]:
        """The products of a step at each time with each column and with itself, from one backward pass.

        A step's innovation is 1 at first, and then `1 - phi + decay * the last`. So the weighted sum of its squares
        from any time on is a quadratic in the innovation at that time.
        """
        crossed, own = np.empty_like(innovations), np.empty_like(self._weights)
        carried, total = np.zeros((2, *innovations.shape[1:]))
        square, linear, constant = np.zeros((3, *self._doubt.shape))
        rest = 1 - _PHI
        for time in reversed(range(len(innovations))):
            weight, gain = self._weights[time], self._gains[time]
            smoothed = weight * innovations[time] - _PHI * gain * carried
            carried = smoothed + _PHI * carried
            crossed[time] = total = total + smoothed
            decay = _PHI * (1 - gain)
            constant = constant + rest * (rest * square + 2 * linear)
            square, linear = weight + decay**2 * square, decay * (rest * square + linear)
            own[time] = square + 2 * linear + constant
        return crossed.swapaxes(0, 1), own
