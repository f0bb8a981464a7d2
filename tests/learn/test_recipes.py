import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from delaycast.learn.losses import HUBER, SQUARED
from delaycast.learn.network import Network
from delaycast.learn.recipes import METHODS, PAPERS, train

pytestmark = pytest.mark.filterwarnings("error")

NETWORK = Network(2)
X, UNSEEN = np.random.default_rng(0).normal(size=(2, 600, 2))


def curved(x):
    return np.tanh(2 * x[:, 0]) + np.abs(x[:, 1]) / 2


def error(weights):
    return np.abs(NETWORK.predict(weights, UNSEEN) - curved(UNSEEN)).mean()


@pytest.mark.parametrize("method", METHODS)
def test_a_thorough_fit_learns_a_curve_that_no_line_fits(method):
    assert error(train(method, NETWORK, X, curved(X), np.random.default_rng(0), effort="thorough")) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_cheap_warm_started_fits_build_on_each_other(method):
    rng = np.random.default_rng(0)
    first = weights = train(method, NETWORK, X, curved(X), rng)
    for _ in range(5):
        weights = train(method, NETWORK, X, curved(X), rng, start=weights)
    assert error(weights) < min(error(first), 0.05)


def test_spikes_mislead_the_squared_loss_but_not_the_default_one():
    y = curved(X) + 30 * (np.arange(len(X)) % 20 == 0)
    robust, squared = (
        error(train("pso-bp", NETWORK, X, y, np.random.default_rng(0), loss=loss, effort="thorough"))
        for loss in (HUBER, SQUARED)
    )
    assert robust < 0.06 < 1 < squared


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(METHODS),
    arrays(np.float32, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(-1e4, 1e4, width=32)),
    st.sampled_from([None, np.zeros(41), np.full(41, np.nan), np.full(41, 1e3)]),
)
def test_any_finite_samples_give_finite_weights(method, samples, start):
    weights = train(method, NETWORK, samples[:, :2], samples[:, 2], np.random.default_rng(0), start)
    assert np.isfinite(weights).all()


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_the_published_recipes_learn_a_wave(paper):
    network = paper.network
    windows = np.lib.stride_tricks.sliding_window_view(0.5 + 0.4 * np.sin(np.arange(200) / 8), network.inputs + 1)
    x, y = windows[:, :-1], windows[:, -1]
    weights = paper.train(x, y, np.random.default_rng(0))
    assert np.abs(network.predict(weights, x) - y).mean() < np.abs(y - y.mean()).mean() / 3


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="foa-bp"):
        train("adam", NETWORK, X, curved(X), np.random.default_rng(0))
