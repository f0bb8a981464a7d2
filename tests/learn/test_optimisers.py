from dataclasses import replace

import numpy as np
import pytest

from delaycast.learn.bp import BP
from delaycast.learn.de import DE
from delaycast.learn.foa import FOA
from delaycast.learn.marquardt import Marquardt
from delaycast.learn.mpso import MPSO
from delaycast.learn.network import Network
from delaycast.learn.objective import Objective
from delaycast.learn.pso import PSO

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(100, 2))
OBJECTIVE = Objective(Network(2), X, 0.3 * X[:, 0] - 0.2 * X[:, 1])
OPTIMISERS = {"bp": BP(rate=0.1), "marquardt": Marquardt(), "pso": PSO(), "mpso": MPSO(), "foa": FOA()} | {
    f"de-{base}-{differences}-{varying}": DE(base=base, differences=differences, varying=varying, factor=0.4)
    for base in ("rand", "best")
    for differences in (1, 2)
    for varying in (False, True)
}


def fit(optimiser, seed=0, start=None):
    return optimiser.minimise(OBJECTIVE, np.random.default_rng(seed), start)


@pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)
class TestContract:
    def test_it_learns_and_reports_the_true_loss(self, optimiser):
        result = fit(optimiser)
        assert (result.weights.shape, result.weights.dtype) == ((41,), np.float32)
        assert result.loss < result.history[0] / 2
        assert result.loss == pytest.approx(OBJECTIVE(result.weights[None])[0], rel=1e-3, abs=1e-7)
        assert (np.diff(result.history) <= 0).all()
        assert result.iterations <= optimiser.iterations

    def test_a_batch_is_solved_problem_by_problem(self, optimiser):
        x, y = np.array([X, -X, X]), np.array([0.3 * X[:, 0], 0.3 * X[:, 0], -0.3 * X[:, 1]])
        start = np.array([np.full(41, np.nan), np.zeros(41) + 0.1, np.full(41, np.nan)])
        result = optimiser.minimise(Objective(Network(2), x, y), np.random.default_rng(0), start)
        alone = [Objective(Network(2), x[at], y[at])(result.weights[at, None])[0] for at in range(3)]
        assert result.loss == pytest.approx(alone, rel=1e-3, abs=1e-7)
        assert (result.loss < result.history[0] / 2).all()

    def test_the_seed_decides_the_result(self, optimiser):
        brief = replace(optimiser, iterations=5)
        assert np.array_equal(fit(brief).weights, fit(brief).weights)
        assert not np.array_equal(fit(brief).weights, fit(brief, seed=1).weights)

    def test_a_warm_start_is_neither_lost_nor_changed(self, optimiser):
        good = fit(Marquardt(iterations=4))
        start = good.weights.copy()
        assert fit(replace(optimiser, iterations=3), start=start).loss <= good.loss * 1.001
        assert np.array_equal(start, good.weights)

    def test_a_damaged_start_is_ignored(self, optimiser):
        brief = replace(optimiser, iterations=3)
        assert np.array_equal(fit(brief, start=np.full(41, np.nan)).weights, fit(brief).weights)

    def test_it_stops_at_the_goal(self, optimiser):
        goal = fit(optimiser).history[0] * 0.7
        history = fit(replace(optimiser, goal=goal)).history
        assert history[-1] <= goal < history[-2]
        assert fit(replace(optimiser, goal=1e9)).iterations == 0


def test_the_swarm_keeps_to_its_box():
    far = Objective(Network(2), X, np.full(100, 50.0))
    assert np.abs(PSO().minimise(far, np.random.default_rng(0)).weights).max() == 0.5


def test_inertia_falls_linearly():
    assert [PSO(iterations=10).inertia(k) for k in (0, 5, 10)] == pytest.approx([0.9, 0.65, 0.4])


def test_a_varying_factor_falls_from_twice_its_constant_to_it():
    factors = [DE(factor=0.3, varying=True).factor_at(generation) for generation in range(1, 101)]
    assert (factors[0], factors[-1]) == pytest.approx((0.6, 0.3))
    assert (np.diff(factors) <= 0).all()


def test_de_refuses_a_population_too_small_for_its_differences():
    with pytest.raises(ValueError, match="at least 6"):
        DE(population=5, differences=2)


def test_flies_can_change_the_sign_of_a_weight():
    assert (fit(FOA(), start=np.ones(41)).weights < 0).any()


def test_a_diverging_descent_ends_with_its_best_weights():
    result = fit(BP(rate=100))
    assert result.iterations < 1000
    assert np.abs(result.weights).max() <= 0.5
