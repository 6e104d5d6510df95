"""The daily job: what alarms, what is learnt, and what attacks cannot teach."""

import pickle
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, office_log
from hypothesis import given, settings
from hypothesis import strategies as st
from modeweave._models.watches import past_of

MODES = ["user", "host", "time:hour"]
ALARM, TAIL = 6, -np.log(0.001)


def fitted(log, modes=MODES):
    return mw.cp(mw.from_frame(log, modes), 3, loss="poisson")


def events(day, count, user="u3", host="h1", hour=5):
    when = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day, hours=hour, minutes=10)
    return pd.DataFrame({"user": [user] * count, "host": host, "time": when})


def today(day, *more):
    return pd.concat([office_log([day], 4), *more])


@pytest.fixture(scope="module")
def model():
    return fitted(office_log(range(14), 4))


def test_a_harmless_day_raises_no_alert(model):
    alerts = model.alerts(day := today(14))
    assert list(alerts.columns) == ["user", "host", "window", "observed", "surprise", "reason"]
    assert alerts.surprise.is_monotonic_decreasing and alerts.surprise[0] < ALARM
    assert alerts.observed.sum() == len(day)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (events(14, 1, "eve"), "new user: active 0 times a day so far, against a usual 31"),
        (events(14, 400), "burst: 40"),
        (events(14, 1, host="h9"), "unlikely combination"),
        (pd.concat([events(14, 1, host=f"x{n}") for n in range(200)]), "new host"),
    ],
)
def test_each_kind_of_alert_comes_first_with_its_reason(model, rows, reason):
    first = model.alerts(today(14, rows)).iloc[0]
    assert first.surprise > ALARM and first.reason.startswith(reason)
    assert first.user == rows.user.iloc[0]


@pytest.mark.parametrize("excess", [{}, {"drift": 0.3}])
def test_a_flood_over_all_cells_alarms_since_it_cannot_widen_the_spread(excess):
    scores = fitted(office_log(range(14), 4, **excess)).score(office_log([14], 40), window="1h")
    assert (scores.surprise > TAIL).mean() > 0.99


@pytest.mark.parametrize("flood", [lambda d: office_log([d], 400), lambda d: events(d, 400)])
def test_a_flood_still_alarms_on_its_third_day(model, flood):
    before = model.score(today(16), window="1h").expected
    for day in (14, 15):
        model = model.update(today(day, flood(day)), forget=0.99)
    rows = today(16, flood(16))
    assert model.alerts(rows).surprise[0] > ALARM
    assert model.score(rows, window="1h").query("observed > 300").surprise.min() > TAIL
    assert model.score(today(16), window="1h").expected.max() < 1.1 * before.max()


def newcomer(day):
    rows = office_log([day], 4, seed=1)
    return rows[rows.user == "u0"].assign(user="newcomer")


@pytest.mark.parametrize(
    "change",
    [newcomer, lambda d: events(d, 300, "u25", "h1", 2), lambda d: office_log([d], 36, seed=2)],
    ids=["a new user", "a nightly job", "ten times the traffic"],
)
def test_a_lasting_change_alarms_and_is_then_learnt(model, change):
    alarms = []
    for day in range(14, 23):
        rows = today(day, change(day))
        bursts = model.score(rows, window="1h").surprise
        alarms.append([(model.alerts(rows).surprise > ALARM).sum(), (bursts > 2 * TAIL).sum()])
        model = model.update(rows, forget=0.99)
    assert min(alarms[0]) > 0 and np.max(alarms[-2:]) == 0


def test_a_new_user_has_their_own_rate_after_one_day(model):
    scores = model.update(today(14, newcomer(14))).score(newcomer(15), window="1h")
    assert scores.expected.mean() == pytest.approx(4, rel=0.2)


def steady(days, hours=range(24), rate=10):
    rng = np.random.default_rng([*days, *hours])
    day, hour, user, host = (a.ravel() for a in np.meshgrid(days, hours, range(5), range(2)))
    counts = rng.poisson(rate, len(day))
    minutes = 60 * (24 * day + hour).repeat(counts) + rng.integers(0, 60, counts.sum())
    time = pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"user": user.repeat(counts), "host": host.repeat(counts), "time": time})


def hourly_rate(model, day):
    return model.score(steady([day]), window="1h").expected.mean()


@settings(max_examples=25)
@given(
    st.sampled_from(["hour", "weekday", "month", "1d", "2d", "6h", "1h", "30min"]),
    st.lists(st.tuples(st.sampled_from([1, 1, 2, 60]), st.integers(8, 24)), min_size=1, max_size=3),
    st.sampled_from([1, 0.9]),
)
def test_one_batch_or_many_expect_the_true_rate(bins, steps, forget):
    """A part of a day is followed by a pause, or is the last."""
    day, parts = 6, []
    for (gap, hours), (after, _) in zip(steps, [*steps[1:], (2, 0)], strict=True):
        day += gap
        parts.append(steady([day], range(hours if after > 1 else 24), 40))
    modes, past = ["user", "host", f"time:{bins}"], steady(range(7), rate=40)
    many = first = mw.cp(mw.from_frame(past, modes), 1, loss="poisson")
    for part in parts:
        many = many.update(part, forget)
    refit = mw.cp(mw.from_frame(pd.concat([past, *parts]), modes), 1, loss="poisson")
    for model in (many, first.update(pd.concat(parts), forget), refit):
        assert hourly_rate(model, day + 2) == pytest.approx(40, rel=0.05)


def test_a_stray_date_changes_no_rate_and_costs_no_memory():
    stray = steady([0])[:1].assign(time=pd.Timestamp("1970-01-01"))
    with pytest.warns(UserWarning, match="far from the other"):
        x = mw.from_frame(pd.concat([steady(range(7)), stray]), ["user", "host", "time:1d"])
    model = mw.cp(x, 1, loss="poisson")
    assert hourly_rate(model, 8) == pytest.approx(10, rel=0.03)
    rows = pd.concat([steady([8]), stray])
    assert model.score(rows, window="1s").observed.sum() == len(rows)


def test_a_month_that_was_never_watched_is_an_average_one():
    model = mw.cp(mw.from_frame(steady(range(7)), ["user", "host", "time:month"]), 1)
    with pytest.warns(UserWarning, match="average one"):
        april = model.score(steady([40]))
    assert april.surprise.mean() == pytest.approx(np.log(10), abs=0.02)


def test_the_record_survives_files_and_pickles_and_does_not_grow(model, tmp_path):
    mw.write(mw.from_frame(office_log(range(14), 4), MODES), tmp_path / "x.bitif")
    mw.cp(tmp_path / "x.bitif", 3, loss="poisson").save(tmp_path / "m.npz")
    rows = today(14, events(14, 50))
    for other in (mw.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(other.alerts(rows), model.alerts(rows))
    for day in range(14, 44):
        model = model.update(today(day), forget=0.99)
    model.save(tmp_path / "n.npz")
    assert (tmp_path / "n.npz").stat().st_size < 1.5 * (tmp_path / "m.npz").stat().st_size


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "UTC-05:00"])
@pytest.mark.parametrize("bins", ["1h", "15min"])
def test_bins_within_an_hour_need_no_second_copy_of_the_events(zone, bins, tmp_path):
    log = office_log(range(84, 98))  # The clocks of Paris go forward in these weeks.
    log = log[log.time.dt.hour != 2].assign(time=lambda rows: rows.time.dt.tz_localize(zone))
    mw.write(mw.from_frame(log, ["user", "host", f"time:{bins}"]), tmp_path / "x.bitif")
    x = mw.read(tmp_path / "x.bitif")
    assert x._labelling.meaning.hourly is None

    coords, counts, hours = past_of(x)()
    found = pd.Series(counts).groupby([x.labels[0][coords[:, 0]], hours[coords[:, -1]]]).sum()
    wall = log.time.dt.tz_localize(None).to_numpy().astype("datetime64[h]").astype(int)
    assert found.to_dict() == log.groupby([log.user.to_numpy(), wall]).size().to_dict()


def test_a_model_of_consecutive_hours_alarms_and_is_not_taught_by_a_flood():
    model = fitted(office_log(range(14), 4), ["user", "host", "time:1h"])
    rows = today(14, events(14, 4000))
    assert model.alerts(rows).reason[0].startswith("burst: 4,0")
    assert model.update(rows).to_dense().max() < 100


def test_a_damaged_record_is_refused(model, tmp_path):
    model.save(tmp_path / "m.npz")
    arrays = dict(np.load(tmp_path / "m.npz"))
    for name in (name for name in arrays if name.startswith("watch_")):
        np.savez(tmp_path / "bad.npz", **arrays | {name: arrays[name][:, 1:]})
        with pytest.raises(ValueError, match="impossible"):
            mw.load(tmp_path / "bad.npz")


def test_an_older_model_says_what_it_lacks():
    stored = ROOT / "tests/stored/569191d"
    rows, old = (
        pd.read_csv(stored / "table.csv", dtype={"user": str}),
        mw.load(stored / "poisson.npz"),
    )
    with pytest.raises(ValueError, match="fit it again"):
        old.alerts(rows)
    with pytest.warns(UserWarning, match="no record of how much"):
        assert len(old.score(rows, window="1d")) > 0


def test_the_command_groups_an_incident_and_draws_it(cli, model):
    model.save("m.npz")
    scan = [events(14, 1, "<b>eve", f"h{n}", hour) for n in range(12) for hour in (3, 4)]
    today(14, *scan, events(14, 300, "u12", "h5", 9)).to_csv("t.csv", index=False)
    facts = cli.json("alerts", "m.npz", "t.csv", "--report", "r.html", "--out", "a.csv")
    first, second, *others = facts["incidents"]
    assert (first["user"], first["host"], first["events"]) == ("<b>eve", "(12 of them)", 24)
    assert second["user"] == "u12" and not others
    assert len(pd.read_csv("a.csv")) == facts["rows"]
    assert "&lt;b&gt;eve" in (page := Path("r.html").read_text()) and "<b>" not in page
    assert "new user" in cli.run("alerts", "m.npz", "t.csv")[1]
