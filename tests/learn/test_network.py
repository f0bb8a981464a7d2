import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.learn.losses import SQUARED, Huber
from delaycast.learn.network import Network
from delaycast.learn.objective import Objective

NETWORKS = [Network(2), Network(5), Network(2, output="logistic"), Network(3, hidden=4, output="logistic")]


def textbook(network, weights, x):
    cut = network.hidden * (network.inputs + 1)
    first = weights[:cut].reshape(network.hidden, -1)
    out = 1 / (1 + np.exp(-(x @ first[:, :-1].T + first[:, -1]))) @ weights[cut:-1] + weights[-1]
    return 1 / (1 + np.exp(-out)) if network.output == "logistic" else out


def differences(function, weights, step=1e-5):
    return np.array([(function(weights + h) - function(weights - h)) / (2 * step) for h in step * np.eye(len(weights))])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(NETWORKS), st.integers(1, 6), st.integers(0, 6), st.booleans())
def test_every_way_of_broadcasting_gives_the_textbook_network(network, series, steps, shared):
    rng = np.random.default_rng(0)
    weights, x = rng.normal(size=(series, network.size)), rng.normal(size=(series, steps, network.inputs))
    if shared:
        x[:] = x[0]
    expected = [textbook(network, *pair) for pair in zip(weights, x, strict=True)]
    np.testing.assert_allclose(network.predict(weights, x[0] if shared else x), expected, atol=1e-5)
    np.testing.assert_allclose(network.predict(weights[0], x)[0], expected[0], atol=1e-5)


@pytest.mark.parametrize("loss", [SQUARED, Huber(0.3)])
@pytest.mark.parametrize("network", NETWORKS)
def test_the_gradient_matches_finite_differences(network, loss):
    rng = np.random.default_rng(1)
    weights, x, y = rng.normal(size=network.size), rng.normal(size=(40, network.inputs)), rng.normal(size=40)
    objective = Objective(network, x, y, loss, decay=0.01)

    def exact(w):
        return loss.cost(textbook(network, w, x) - y).mean() + 0.01 * w @ w

    value, gradient = objective.gradient(weights)
    assert value == pytest.approx(exact(weights), rel=1e-5)
    np.testing.assert_allclose(gradient, differences(exact, weights), atol=1e-5)
    np.testing.assert_allclose(objective.curvature(weights)[0], gradient, atol=1e-5)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_curvature_is_the_hessian_where_the_fit_is_exact(network):
    rng = np.random.default_rng(2)
    weights, x = rng.normal(size=network.size), rng.normal(size=(40, network.inputs))
    objective = Objective(network, x, textbook(network, weights, x), decay=0.01)
    hessian = differences(lambda w: objective.gradient(w)[1], weights)
    np.testing.assert_allclose(objective.curvature(weights)[1], hessian, atol=1e-4)


def test_a_large_population_scores_as_its_members_do_alone():
    rng = np.random.default_rng(3)
    objective = Objective(Network(5), rng.normal(size=(2000, 5)), rng.normal(size=2000))
    population = rng.normal(size=(50, 71)).astype(np.float32)
    np.testing.assert_allclose(objective(population), [objective.gradient(w)[0] for w in population], rtol=1e-4)


@pytest.mark.parametrize(
    ("x", "y", "complaint"),
    [
        (np.zeros((0, 2)), np.zeros(0), "shape"),
        (np.zeros((4, 3)), np.zeros(4), "shape"),
        (np.zeros((4, 2)), np.zeros((4, 1)), "shape"),
        (np.full((4, 2), np.nan), np.zeros(4), "finite"),
        (np.zeros((4, 2)), np.full(4, np.inf), "finite"),
    ],
)
def test_unusable_samples_are_refused(x, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        Objective(Network(2), x, y)
