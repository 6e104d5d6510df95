"""Scores of rows and of bursts, against their definitions."""

import pickle

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, densify, full, office_log
from scipy import special, stats

MODES = ["user", "host", "time:hour"]


@pytest.fixture(scope="module")
def log():
    return office_log(range(14))


@pytest.fixture(scope="module")
def model(log):
    return mw.cp(mw.from_frame(log, MODES), 3, loss="poisson")


def rows_at_nine(*pairs):
    return pd.DataFrame(pairs, columns=["user", "host"]).assign(time="2024-05-01 09:30")


@pytest.mark.parametrize("loss", ["gaussian", "poisson"])
def test_an_events_probability_backs_off_to_the_marginals(log, loss):
    x = mw.from_frame(log, MODES)
    fitted, counts = mw.cp(x, 3, loss=loss), densify(x)
    marginals = [counts.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    shares = [((m + 0.5) / (m.sum() + 0.5 * (len(m) + 1)))[:, None] for m in marginals]
    expected = 0.99 * full(*fitted).clip(0) + 0.01 * len(log) * full([1], shares)
    scores = fitted.score(np.ones(x.shape))
    np.testing.assert_allclose(scores.expected, expected.ravel(), rtol=0.01)
    np.testing.assert_allclose(scores.surprise, -np.log(expected.ravel() / len(log)), atol=0.01)


def test_rare_and_unseen_labels_are_ranked_and_blamed(model):
    scores = model.score(rows_at_nine(("u0", "h0"), ("eve", "h0"), ("u0", "lair"), ("eve", "lair")))
    assert scores.surprise[0] + 5 < scores.surprise[1:3].min()
    assert scores.surprise[1:3].max() + 5 < scores.surprise[3]
    assert scores.reason[1:3].tolist() == ["user", "host"]


def test_the_reason_is_the_mode_that_disagrees_with_the_others(model):
    # The first team has users 0 to 9, hosts 0 to 3 and the hours to 8. The second has the next.
    assert model.score(rows_at_nine(("u0", "h4"), ("u10", "h0"), ("u0", "h0"))).reason.tolist() == [
        "user",
        "host",
        "time:hour",
    ]


def test_frames_tensors_and_arrays_share_one_scale(log, model):
    row = log[:1]
    x = mw.from_frame(row, like=model)
    surprise = model.score(row).surprise[0]
    assert model.score(x).surprise.tolist() == [surprise]
    assert sorted(set(model.score(densify(x)).surprise)) == [0, surprise]


def test_one_odd_row_among_summed_values_comes_first(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, [20, 10], (5000, 2)), columns=["user", "host"])
    rows["bytes"] = rng.normal(100, 10, 5000)
    rows.loc[77, "bytes"] = 2500
    mw.cp(mw.from_frame(rows, ["user", "host"], "bytes"), 2).save(tmp_path / "m.npz")
    with pytest.warns(UserWarning, match="sums of rows"):
        scores = mw.load(tmp_path / "m.npz").score(rows)
    assert scores.surprise[77] > 20 and scores.surprise.drop(77).max() < 5
    np.testing.assert_allclose(scores.expected, 100, rtol=0.15)


def test_a_later_day_is_scored_on_the_other_modes(log):
    hourly = mw.cp(mw.from_frame(log, ["user", "host", "time:1h"]), 3, loss="poisson")
    with pytest.warns(UserWarning, match="2 rows have a time outside the model's time:1h"):
        scores = hourly.score(rows_at_nine(("u0", "h0"), ("u0", "h4")))
    assert scores.surprise[0] + 4 < scores.surprise[1] and not scores.unseen.any()


def test_a_model_that_has_scored_can_still_be_pickled(log, model):
    scores = model.score(log[:5])
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).score(log[:5]), scores)


@pytest.mark.parametrize("excess", [{}, {"drift": 0.3}, {"drift": 2}, {"clumping": 4}])
@pytest.mark.parametrize("rate", [0.2, 8])
def test_harmless_days_pass_a_tail_of_one_in_a_thousand_about_that_often(rate, excess):
    past, later = (office_log(days, rate, **excess) for days in (range(14), range(14, 24)))
    scores = mw.cp(mw.from_frame(past, MODES), 3, loss="poisson").score(later, window="1h")
    assert 0 < (scores.surprise > -np.log(0.001)).sum() <= 0.003 * (120 * 8 * 10)


@pytest.mark.parametrize("excess", [{}, {"drift": 0.3}])
def test_a_burst_of_ten_times_the_rate_is_among_the_first(excess):
    past, day = (office_log(days, 4, **excess) for days in (range(14), [14]))
    burst = pd.DataFrame(
        {"user": ["u3"] * 40, "host": "h1", "time": pd.Timestamp("2024-01-15 05:10")}
    )
    fitted = mw.cp(mw.from_frame(past, MODES), 3, loss="poisson")
    scores = fitted.score(pd.concat([day, burst]), window="1h")
    assert list(scores.columns) == ["user", "host", "window", "observed", "expected", "surprise"]
    first = scores.nlargest(1, "surprise").iloc[0]
    assert (first.user, first.host, first.window) == ("u3", "h1", pd.Timestamp("2024-01-15 05:00"))
    assert scores.observed.sum() == len(day) + 40


@pytest.mark.parametrize("count", [1, 2, 9, 40, 150])
@pytest.mark.parametrize("window", ["15min", "1h", "1d"])
def test_the_surprise_of_a_count_is_its_negative_binomial_tail(model, count, window):
    clumping, drift = model._watches[1].arrays()[1][0, 3:5]
    (row,) = model.score(rows_at_nine(*[("u10", "h4")] * count), window=window).itertuples()
    odds = max(clumping + drift * row.expected, 1e-6 * min(row.expected, 1))
    law = stats.nbinom(row.expected / odds, 1 / (1 + odds))
    tail = special.logsumexp(law.logpmf(count + np.arange(400)))
    assert row.surprise == pytest.approx(-tail, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.parametrize(
    "times", [["time:hour"], ["time:hour", "time:weekday"], ["time:1d", "time:hour"], ["time:1d"]]
)
def test_the_expected_count_follows_the_window_whatever_the_bins(times, zone):
    past, day = office_log(range(10), 3), office_log([10], 3)
    stray = past[:1].assign(time=pd.Timestamp("2023-01-01")) if "time:1d" not in times else past[:0]
    x = mw.from_frame(pd.concat([past, stray]), ["user", "host", *times], timezone=zone)
    fitted = mw.cp(x, 3, loss="poisson")
    assert fitted.score(day, window="1d").expected.median() == pytest.approx(24, rel=0.15)
    quarter = fitted.score(day, window="15min").expected.median()
    assert quarter == pytest.approx(0.75 if "time:hour" in times else 0.25, rel=0.15)


def test_windows_are_refused_where_they_have_no_meaning(log, model):
    released = mw.load(ROOT / "tests/stored/569191d/hour-text.npz")
    values = mw.from_frame(log.assign(size=1.0), MODES, "size")
    for fitted, given, window, cause in [
        (released, log, "1h", "fit it again"),
        (model, log, "hour", "a size like"),
        (model, mw.from_frame(log, MODES), "1h", "data frame"),
        (mw.cp(values, 2), log, "1h", "compares counts"),
        (mw.cp(mw.from_frame(log, MODES[:2]), 2), log, "1h", "mode of times"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fitted.score(given, window=window)


def test_the_command_groups_repeated_rows_and_finds_bursts(cli, log, model):
    model.save("m.npz")
    odd = rows_at_nine(*[("eve", "h4")] * 25, ("u0", "h4"))
    pd.concat([log[:500], odd.assign(time=pd.to_datetime(odd.time))]).to_csv("t.csv", index=False)
    header, first, second, *rest = cli.run("score", "m.npz", "t.csv")[1].splitlines()[3:]
    assert header.split()[-2:] == ["reason", "rows"] and len(rest) == 8
    assert (first.split()[0], *first.split()[-2:]) == ("eve", "user", "25")
    assert (second.split()[0], second.split()[-1]) == ("u0", "1")
    results = cli.json("score", "m.npz", "t.csv", "--window", "1h")["results"]
    assert max(results, key=lambda row: row["surprise"])["observed"] == 25
    assert len(results) == len(model.score(pd.read_csv("t.csv"), window="1h"))


def test_the_report_gives_reasons_and_sizes_in_events(log, model, tmp_path):
    model.report(tmp_path / "r.html", mw.from_frame(log, MODES))
    page = (tmp_path / "r.html").read_text()
    assert "Most at odds" in page and f"{(log.time.dt.hour < 8).sum():,} events" in page
