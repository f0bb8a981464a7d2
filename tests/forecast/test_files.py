"""A Forecaster saved and restored."""

import pickle
import zlib

import numpy as np
import pytest

from delaycast import Forecaster


def trained(kind="delay", model="auto", count=250):
    forecaster = Forecaster(kind, model, seed=7)
    forecaster.extend(20 + np.random.default_rng(0).gamma(2, 1, count))
    return forecaster


@pytest.mark.parametrize(
    ("kind", "model", "count"),
    [
        ("delay", "auto", 0),
        ("delay", "auto", 2800),
        ("traffic", "auto", 250),
        ("delay", "bp", 5),
        ("delay", "naive", 9),
    ],
)
def test_a_restored_forecaster_carries_on_exactly_through_losses_events_and_a_training(tmp_path, kind, model, count):
    kept = trained(kind, model, count)
    kept.set_threshold(30, horizon=10)
    kept.update(None)
    kept.save(tmp_path / "saved")
    restored, events = Forecaster.load(tmp_path / "saved"), []
    for value in [*[None] * 6, *(40 + np.random.default_rng(1).gamma(2, 1, 70))]:
        events += (raised := kept.update(value))
        assert repr(restored.update(value)) == repr(raised)
        assert repr(restored.forecast(60, quantile=0.99)) == repr(kept.forecast(60, quantile=0.99))
        restored = Forecaster.from_bytes(restored.to_bytes())
    assert "threshold" in [event.name for event in events]
    assert restored.to_bytes() == kept.to_bytes()


def test_any_flipped_bit_and_any_cut_is_refused():
    data, rng = trained().to_bytes(), np.random.default_rng(0)
    for place in [*range(120), *rng.integers(0, len(data), 100), len(data) - 1]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            with pytest.raises(ValueError, match=r"is damaged|is not a saved"):
                Forecaster.from_bytes(damaged)


@pytest.mark.parametrize("content", [b"", b"time,rtt\n1,2\n", pickle.dumps({"kind": "delay"})])
def test_a_foreign_file_is_named(tmp_path, content):
    (path := tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="other is not a saved delaycast Forecaster"):
        Forecaster.load(path)


@pytest.mark.parametrize(("old", "new"), [(b" v1 ", b" v9 "), (b'"auto"', b'"lstm"'), (b"{", b"["), (b"}\n", b"}\n0")])
def test_another_version_is_told_from_damage(old, new):
    body = trained().to_bytes()[:-4].replace(old, new, 1)
    with pytest.raises(ValueError, match="another version"):
        Forecaster.from_bytes(body + zlib.crc32(body).to_bytes(4))


def test_a_failed_save_names_the_file_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError, match="taken"):
        trained().save(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
