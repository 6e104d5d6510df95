"""Models that take in new rows and labels, and their best labels."""

from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, densify, full, office_log, random_factors

KINDS = [{}, {"nonnegative": True}, {"reg": 1.0}, {"loss": "poisson"}]


def newcomers(day):
    rows = office_log([day], seed=1)
    return rows[rows.user == "u0"].assign(user="newcomer")


@pytest.mark.parametrize("forget", [1, 0.7])
@pytest.mark.parametrize("time", ["time:hour", "time:1d"])
@pytest.mark.parametrize("kind", KINDS)
def test_daily_updates_end_near_a_fit_of_all_the_faded_days(kind, time, forget, tmp_path):
    days = [office_log(range(4)), *(office_log([day]) for day in range(4, 9)), newcomers(9)]
    model = mw.cp(mw.from_frame(days[0], ["user", "host", time]), 3, **kind)
    for day in days[1:]:
        model.update(day, forget=forget).save(tmp_path / "m.npz")
        model = mw.load(tmp_path / "m.npz")
    assert model.labels[0][-1] == "newcomer" and model.shape[2] in (10, 24)
    faded = [day.assign(share=forget**age) for age, day in enumerate(days[::-1])]
    # The newcomer's rows weigh next to nothing until they recur.
    faded[0] = faded[0].assign(share=1e-5)
    x = mw.from_frame(pd.concat(faded), like=model, value="share")
    refit = mw.cp(x, 3, **kind)
    assert np.linalg.norm(full(*model) - full(*refit)) < 0.02 * np.linalg.norm(full(*refit))
    truth = 1 - np.linalg.norm(densify(x) - full(*model)) / np.linalg.norm(densify(x))
    assert model.fit == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("forget", [1, 0.5])
def test_rates_stay_right_as_days_are_added_even_in_parts(forget):
    model = mw.cp(
        mw.from_frame(office_log(range(3), 3), ["user", "host", "time:hour"]), 3, loss="poisson"
    )
    for day in (office_log([day], 3) for day in (3, 4, 20)):
        model = model.update(day[::2], forget).update(day[1::2])
    assert model.score(office_log([21], 3), window="1h").expected.mean() == pytest.approx(
        3, rel=0.05
    )


def ratings(count, seed, users=range(200)):
    rng, (people, films) = np.random.default_rng(seed), random_factors((220, 80), 3)
    rows = pd.DataFrame({"user": rng.choice(users, count), "film": rng.integers(0, 80, count)})
    truth = (people[rows.user] * films[rows.film]).sum(axis=1)
    return rows.assign(truth=truth, stars=truth + 0.3 * rng.standard_normal(count))


def fit_ratings(rows):
    x = mw.from_frame(rows, ["user", "film"], "stars", duplicates="mean")
    return mw.cp(x, 3, missing="unknown")


def test_completion_takes_in_new_observations_nearly_as_a_refit_does():
    parts = [ratings(2500, 0), *(ratings(1000, seed, range(220)) for seed in range(1, 6))]
    model = first = fit_ratings(parts[0])
    for part in parts[1:]:
        model = model.update(part)
    test = ratings(3000, 9, range(220))
    old, ours, refit = (
        np.sqrt(np.nanmean((m.predict(test) - test.truth) ** 2))
        for m in (first, model, fit_ratings(pd.concat(parts)))
    )
    assert ours < 1.4 * refit < 0.8 * old and np.isfinite(model.predict(test)).all()


def test_updates_that_cannot_be_made_are_refused_by_name():
    log = office_log([0])
    x, stored = mw.from_frame(log, ["user", "host"]), ROOT / "tests/stored/569191d"
    for model, forget, cause in [
        (mw.tucker(x, 2), 1, "Tucker"),
        (mw.cp(x, 2, loss="huber", huber_delta=1), 1, "'huber'"),
        (mw.load(stored / "completion.npz"), 1, "fit it again"),
        (mw.cp(x, 2), 0, "forget is 0"),
        (mw.cp(x, 2), 1.5, "at most 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.update(log, forget=forget)


@pytest.mark.parametrize("method", ["update", "score"])
def test_a_model_with_no_labels_refuses_a_table(method):
    model = mw.cp(mw.SparseTensor([[0, 0], [1, 1]], [1.0, 2.0]), 1)
    with pytest.raises(ValueError, match="not fitted to a table"):
        getattr(model, method)(office_log([0]))


@pytest.mark.parametrize("kind", ["als", "hals", "poisson"])
def test_a_released_model_doubles_on_its_own_table(kind):
    stored = ROOT / "tests/stored/569191d"
    rows = pd.read_csv(stored / "table.csv", dtype={"user": str})
    model = mw.load(stored / f"{kind}.npz")
    assert model.update(rows).predict(rows).sum() == pytest.approx(
        2 * model.predict(rows).sum(), rel=0.1
    )


def test_init_takes_a_model_with_fewer_labels():
    first, modes = office_log(range(3)), ["user", "host", "time:1d"]
    model = mw.cp(mw.from_frame(first[first.user != "u1"], modes), 3)
    x = mw.from_frame(pd.concat([first, office_log([3]), newcomers(3)]), modes)
    assert mw.cp(x, 3, init=model, tol=0, max_iters=2).fit == pytest.approx(
        mw.cp(x, 3).fit, abs=1e-3
    )
    with pytest.raises(ValueError, match="other labels for mode 0, which is frozen"):
        mw.cp(x, 3, init=model, frozen=["user"])


def test_with_rows_adds_new_users_and_changes_nothing_else():
    model, fresh = fit_ratings(ratings(6000, 0)), ratings(900, 1, range(190, 220))
    newer = model.with_rows(fresh, "user")
    assert newer.shape == (220, 80)
    np.testing.assert_array_equal(newer.factors[0][:200], model.factors[0])
    np.testing.assert_array_equal(newer.factors[1], model.factors[1])
    test = ratings(500, 2, range(200, 220))
    assert np.sqrt(np.mean((newer.predict(test) - test.truth) ** 2)) < 0.2
    assert len(newer.update(test).top("film", {"user": 219})) == 10


@pytest.mark.parametrize("missing", ["zero", "unknown"])
def test_top_is_the_sorted_model_without_the_known_cells(missing):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, [70, 1200, 4], (9000, 3)), columns=["user", "item", "shop"])
    rows = rows.assign(user="u" + rows.user.astype(str), stars=rng.random(9000))
    x = mw.from_frame(rows, ["user", "item", "shop"], "stars")
    model = mw.cp(x, 4, missing=missing, reg=0.1, max_iters=3)
    dense = (np.sum if missing == "zero" else np.mean)(full(*model), axis=2)
    dense[densify(x).any(axis=2)] = -np.inf
    best = np.argsort(-dense, axis=1, kind="stable")[:, :7]
    for exclude in (x, rows, mw.from_frame(rows.assign(shop=9), ["user", "item", "shop"])):
        found = model.top("item", pd.DataFrame({"User": model.labels[0]}), 7, exclude)
        assert found.User.tolist() == np.repeat(model.labels[0], 7).tolist()
        assert found["item"].tolist() == model.labels[1][best].ravel().tolist()
        np.testing.assert_allclose(found.expected, np.take_along_axis(dense, best, 1).ravel())
    one = model.top("item", given={"user": "u0"}, k=10**9, exclude=x)
    assert list(one.columns) == ["item", "expected"] and len(one) == np.isfinite(dense[0]).sum()


def test_top_takes_times_and_indices_and_names_what_it_lacks():
    x = mw.from_frame(office_log(range(3)), ["user", "host", "time:hour"])
    model = mw.cp(x, 3, loss="poisson")
    for given in ({"time": "2030-01-01 09:30"}, {"time:hour": "9"}, {2: 9}):
        assert set(model.top("host", given, 4).host) == {"h4", "h5", "h6", "h7"}
    plain = mw.cp(np.outer([1, 2], [3, 5, 4]), 1).top(1, {0: 1}, 2)
    np.testing.assert_allclose(plain, [[1, 10], [2, 8]])
    with pytest.warns(UserWarning, match="1 queries have a user"):
        assert len(model.top("host", pd.DataFrame({"user": ["u0", "eve"]}), 2)) == 4
    for mode, given, cause in [
        ("host", {"user": "eve"}, "no user 'eve'"),
        ("hots", {}, "no mode 'hots'; the modes are user, host"),
        ("host", {"host": "h0"}, "cannot be given"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.top(mode, given)


def test_the_commands_update_in_place_once_for_each_file(cli):
    for day in range(3):
        office_log([day]).to_csv(f"{day}.csv", index=False)
    cli.json("cp", "0.csv", "--modes", "user,host,time:1d", "--rank", 3, "--out", "m.npz")
    expected = mw.load("m.npz").update(office_log([1]), 0.9)
    status, _, notes = cli.run(
        "update", "m.npz", "0.csv", "1.csv", "--out", "m.npz", "--forget", 0.9
    )
    assert status == 0 and "0.csv: the model has already taken in" in notes
    Path("copy.csv").write_bytes(Path("1.csv").read_bytes())
    assert cli.json("update", "m.npz", "copy.csv", "--out", "m.npz")["skipped"] == ["copy.csv"]
    Path("bad.csv").write_text("user,host,time\nu0,h0,never\n")
    assert "bad.csv" in cli.error("update", "m.npz", "2.csv", "bad.csv", "--out", "m.npz")
    np.testing.assert_allclose(full(*mw.load("m.npz")), full(*expected), atol=1e-9)
    top = ["top", "m.npz", "--mode", "host", "--given", "user=u0", "-k", 4]
    assert {row["host"] for row in cli.json(*top)["results"]} == {"h0", "h1", "h2", "h3"}
    assert "h0" not in cli.run(*top, "--exclude", "0.csv")[1]
