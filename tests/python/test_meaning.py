"""A cell is a count, a sum or a mean, and every call goes by that."""

import pickle
import subprocess
import sys

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import office_log


def readings(level, repeats=3, noise=0.0, seed=0, labels=range(6)):
    rows = pd.MultiIndex.from_product([labels, range(5), range(repeats)], names=["a", "b", "n"])
    values = level + noise * np.random.default_rng(seed).standard_normal(len(rows))
    return rows.to_frame(index=False).assign(v=values)


@pytest.mark.parametrize("fit", [mw.cp, mw.tucker])
def test_repeated_readings_are_averaged_unless_sums_were_asked_for(fit, tmp_path):
    rows = readings(7.0)[4:]
    x = mw.from_frame(rows, ["a", "b"], "v")
    mw.write(x, tmp_path / "x.bitif")
    for given in (x, pickle.loads(pickle.dumps(x)), tmp_path / "x.bitif"):
        assert fit(given, 1, missing="unknown").predict(rows) == pytest.approx(7, rel=1e-3)
    summed = mw.from_frame(rows[2:], ["a", "b"], "v", duplicates="sum")
    assert fit(summed, 1, missing="unknown").predict(rows) == pytest.approx(21, rel=1e-3)


def test_a_converted_table_keeps_its_readings_under_another_traversal(cli):
    rows = readings(7.0).sample(70, random_state=0)
    rows.to_csv("t.csv", index=False)
    cli.json("convert", "t.csv", "x.bitif", "--modes", "a,b", "--value", "v")
    cli.json("convert", "x.bitif", "y.bitif", "--traversal", "hilbert")
    cli.json("cp", "y.bitif", "--rank", 1, "--missing", "unknown", "--out", "m.npz")
    assert mw.load("m.npz").predict(rows) == pytest.approx(7, rel=1e-3)


@pytest.mark.parametrize("missing", ["zero", "unknown"])
def test_a_model_of_means_stays_one(missing):
    x = mw.from_frame(readings(10.0), ["a", "b"], "v", duplicates="mean")
    model, rows = mw.cp(x, 1, missing=missing), readings(10.0)
    for news in (rows, mw.from_frame(rows, like=model)):
        assert model.update(news, forget=0.9).predict(rows) == pytest.approx(10, rel=1e-3)
    assert model.update(readings(20.0)).predict(rows) == pytest.approx(15, rel=0.02)


def test_single_rows_are_judged_by_all_that_the_model_has_taken_in():
    model = mw.cp(mw.from_frame(readings(40, noise=1), ["a", "b"], "v"), 1)
    for seed in range(30):
        model = model.update(readings(140, noise=1, seed=seed), forget=0.8)
    model = model.update(newest := readings(500, noise=1, labels=[6]))
    with pytest.warns(UserWarning, match="sums of rows"):
        expected = model.score(pd.concat([readings(140), newest])).expected
    assert expected[:90].mean() == pytest.approx(140, rel=0.01)
    assert expected[90:].mean() == pytest.approx(500, rel=0.01)


def sensors(days, level=20):
    rows = pd.MultiIndex.from_product([range(8), days], names=["s", "day"]).to_frame(index=False)
    noise = 0.5 * np.random.default_rng(list(days)).standard_normal(len(rows))
    return rows.assign(
        t=pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.day, "D"), v=level + noise
    )


@pytest.mark.parametrize("missing", ["zero", "unknown"])
def test_steady_sensors_do_not_drift_as_the_past_fades(missing):
    model = mw.cp(mw.from_frame(sensors(range(30)), ["s", "t:1d"], "v"), 1, missing=missing)
    for day in range(30, 90):
        model = model.update(sensors([day]), forget=0.99)
    with pytest.warns(UserWarning, match="average one"):
        scores = model.score(sensors(range(90, 110)))
    assert scores.expected.mean() == pytest.approx(20, abs=0.1)
    assert scores.surprise.mean() == pytest.approx(0.8, abs=0.2)
    assert model.predict(sensors([3])) == pytest.approx(20, abs=0.7)
    later = sensors([200])
    assert model.predict(later, unseen="average") == pytest.approx(20, abs=0.3)


def test_predict_says_when_it_gives_nan_and_can_give_an_average():
    rows = readings(3.0, 1).assign(a=lambda t: 10 * t.a)
    model = mw.cp(mw.from_frame(rows, ["a", "b"], "v"), 1, missing="unknown")
    with pytest.warns(UserWarning, match="1 rows have a label"):
        assert np.isnan(model.predict(rows[:1].assign(a=7))).all()
    assert model.predict(rows[:1].assign(a=7), unseen="average") == pytest.approx([3], rel=1e-3)
    with pytest.warns(UserWarning, match="taken as positions"):
        model.predict([[0, 1]])


def test_a_history_without_the_context_excludes_in_every_context():
    log = office_log(range(3))
    model = mw.cp(mw.from_frame(log, ["user", "host", "time:hour"]), 3, loss="poisson")
    best = model.top("host", {"user": "u0", "time:hour": 3}, 12, log[["user", "host"]])
    assert len(best) == 8 and not set(best.host) & set(log.host[log.user == "u0"])


def test_rows_that_are_piped_twice_are_taken_in_once(cli):
    mw.cp(mw.from_frame(office_log([0]), ["user", "host"]), 3, loss="poisson").save("m.npz")
    rows, command = office_log([1]), [sys.executable, "-m", "modeweave", "update", "m.npz", "-"]
    for _ in range(2):
        subprocess.run([*command, "--out", "m.npz"], input=rows.to_csv().encode(), check=True)
    assert mw.load("m.npz").to_dense().sum() == pytest.approx(len(office_log([0])) + len(rows))
