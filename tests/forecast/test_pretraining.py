import numpy as np
import pytest

from delaycast.forecast.hourly.gate import Gate, pretrained
from pretraining.cases import hour_cases, peak_cases
from pretraining.fitting import TAILS, Cases, fit, gradients


def loss(gate, cases):
    errors = cases.actual - gate.band(cases.evidence)
    return (cases.weight * errors * (np.array([0.5, *TAILS])[:, None] - (errors < 0))).sum(axis=0).mean()


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(99)
    return {"hours": hour_cases(rng, 320), "peak": peak_cases(rng, 320, pretrained("hours"))}


@pytest.mark.parametrize("name", ["hours", "peak"])
def test_the_shipped_weights_fit_todays_evidence(cases, name):
    untrained = fit(cases[name], (8,), 0, np.random.default_rng(0))
    assert loss(pretrained(name), cases[name]) < 0.95 * loss(untrained, cases[name])
    below = (cases[name].actual < pretrained(name).band(cases[name].evidence)).mean(axis=1)
    np.testing.assert_allclose(below, [0.5, 0.05, 0.95], atol=0.05)


def test_the_gradients_are_those_of_the_loss(cases):
    rng = np.random.default_rng(0)
    some = Cases(*(part[::100].astype(float) for part in cases["hours"]))
    some = some._replace(weight=some.weight / 1000)  # so that no slope is clipped
    layers = [layer.astype(float) for layer in fit(cases["hours"], (8,), 50, rng).layers]
    steps = [1e-7 * rng.normal(size=layer.shape) for layer in layers]
    change = loss(Gate([*map(np.add, layers, steps)]), some) - loss(Gate(layers), some)
    assert change == pytest.approx(sum(map(np.vdot, gradients(Gate(layers), some), steps)), rel=0.01, abs=0)
