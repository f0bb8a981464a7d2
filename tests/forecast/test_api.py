"""The names that `import delaycast` offers."""

import doctest
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import delaycast


def test_importing_the_package_does_not_import_numpy():
    code = "import sys, delaycast; print('numpy' in sys.modules); delaycast.backtest; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]


def test_every_exported_name_exists_and_no_other():
    assert [getattr(delaycast, name).__name__ for name in delaycast.__all__] == delaycast.__all__
    assert not hasattr(delaycast, "Fleet")


def test_the_manual_runs():
    result = doctest.testfile(str(Path(__file__).parents[2] / "docs" / "python-api.md"), module_relative=False)
    assert result.attempted > 5
    assert not result.failed


def test_feeding_one_by_one_or_at_once_matches_a_backtest():
    values = [*(20 + np.random.default_rng(0).gamma(2, 1, 150)), None, 22.0]
    single, bulk = delaycast.Forecaster(), delaycast.Forecaster()
    for value in values:
        single.update(value)
    bulk.extend(values)
    expected = delaycast.backtest([*values, 0])["forecast"][-1]
    assert (single.forecast().forecast, bulk.forecast().forecast) == pytest.approx((expected, expected), rel=1e-4)


def test_it_answers_from_the_first_value_and_says_that_it_is_warming():
    forecaster = delaycast.Forecaster("traffic")
    assert math.isnan(forecaster.forecast(50).forecast)
    forecaster.update(1e6)
    made = forecaster.forecast(50)
    assert made.warming
    assert made.lower < made.forecast == 1e6 < made.upper


@pytest.mark.parametrize("horizon", [0, 601])
def test_a_horizon_out_of_range_names_the_limit(horizon):
    forecaster = delaycast.Forecaster()
    with pytest.raises(ValueError, match="1 to 600"):
        forecaster.forecast(horizon)
    with pytest.raises(ValueError, match="1 to 600"):
        forecaster.set_threshold(5, horizon)


def test_a_table_is_not_a_series():
    with pytest.raises(ValueError, match="one row"):
        delaycast.backtest(np.ones((5, 2)))
