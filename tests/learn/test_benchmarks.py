import numpy as np
import pytest

from benchmarks import accuracy, papers
from delaycast.records import BAND

MIDNIGHT = 1_767_225_600


def saved(path, values, spacing):
    rows = (f"{MIDNIGHT + spacing * at},{value:.3f}" for at, value in enumerate(values))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["time,value", *rows]))
    return path


@pytest.mark.parametrize(
    ("case", "trained", "tested", "spacing"), [(papers.delay_case, 400, 100, 1), (papers.traffic_case, 360, 24, 3600)]
)
def test_the_papers_experiments_never_train_on_their_test_samples(tmp_path, case, trained, tested, spacing):
    rng = np.random.default_rng(0)
    values = rng.uniform(10, 20, trained + tested)
    changed = np.concatenate([values[:trained], 3 * values[trained:]])
    one, other = case(saved(tmp_path / "a.csv", values, spacing)), case(saved(tmp_path / "b.csv", changed, spacing))
    population = rng.normal(size=(5, one.objective.network.size))
    assert np.array_equal(one.objective(population), other.objective(population))
    np.testing.assert_allclose(other.actual, changed[trained:], atol=1e-3)


@pytest.mark.parametrize(("task", "spacing"), [("delay", 1), ("traffic", 10), ("day-ahead", 3600)])
def test_a_peer_that_repeats_its_history_scores_as_naive_does(tmp_path, task, spacing):
    def repeat(histories, steps):
        bands = np.zeros((len(histories), steps), BAND)
        bands["forecast"] = [history[-steps:] for history in histories]
        return bands

    saved(tmp_path / "source" / "a.csv", np.random.default_rng(0).uniform(10, 20, 600), spacing)
    rows = accuracy.score(task, tmp_path, ["naive"], {"repeat": repeat}, 50)
    assert [row[1:3] for row in rows] == [["delaycast naive", "1.000"], ["repeat", "1.000"]]
