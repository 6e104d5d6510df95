"""The ranker and the serving of recommendations, against planted tastes and plain NumPy."""

from functools import cache

import modeweave as mw
import numpy as np
import pandas as pd
import pytest


@cache
def shop():
    """Each user buys mostly within one of six groups of items. The day means nothing."""
    rng = np.random.default_rng(0)
    users = rng.integers(0, 300, 3000)
    items = np.where(
        rng.random(3000) < 0.9,
        users % 6 * 15 + rng.integers(0, 15, 3000),
        rng.integers(0, 90, 3000),
    )
    rows = pd.DataFrame(
        {"user": users, "day": rng.integers(0, 7, 3000), "item": [f"i{n:02}" for n in items]}
    )
    rows = rows.drop_duplicates(["user", "item"])
    return rows[:-400], rows[-400:]


@cache
def shop_model(modes=("user", "item")):
    return mw.ranker(mw.from_frame(shop()[0], modes), "item", rank=12)


def test_it_learns_tastes_and_a_useless_context_does_no_harm():
    train, test = shop()
    plain, with_days = shop_model(), shop_model(("user", "day", "item"))
    found = [model.evaluate(test, train[["user", "item"]]) for model in (plain, with_days)]
    assert found[0].recall > 0.75 > 0.2 > found[0].popularity_recall
    assert found[1].mrr > found[0].mrr - 0.04 and found[1].recall > found[0].recall - 0.03
    assert plain.validation.error < plain.validation.baseline - 0.1


def test_evaluate_top_and_predict_agree_with_the_scores():
    (train, test), model = shop(), shop_model()
    scores = pd.DataFrame(model.to_dense(), *model.labels)
    reciprocals, recalls = [], []
    for user, own in test.groupby("user"):
        left = scores.loc[user].drop(train.item[train.user == user])
        best = model.top("item", {"user": user}, 5, train)
        assert best.item.tolist() == left.nlargest(5).index.tolist()
        assert best.expected.tolist() == pytest.approx(left.nlargest(5).tolist(), abs=1e-4)
        reciprocals += [1 / (1 + (left.drop(own.item) > left[item]).sum()) for item in own.item]
        recalls.append(own.item.isin(best.item).mean())
    found = model.evaluate(test, train, k=5)
    assert (found.mrr, found.recall) == pytest.approx((np.mean(reciprocals), np.mean(recalls)))
    many = model.top("item", pd.DataFrame({"user": [user, 0]}), 5, train)
    assert many.item[:5].tolist() == best.item.tolist()


@pytest.mark.parametrize("modes", [("user", "item"), ("user", "day", "item")])
def test_a_new_user_is_served_from_their_history(modes):
    history = pd.DataFrame({"user": 999, "day": [0, 1, 1, 2], "item": ["i30", "i31", "i32", "new"]})
    model = shop_model(modes).with_rows(history, "user")
    best = model.top("item", {"user": 999}, 8, history)
    assert best.item.between("i33", "i44").all() and model.shape[0] == 301
    with pytest.raises(ValueError, match="fit it again"):
        model.with_rows(history, "item")


def ring(relations):
    """Each relation steps forward by a few places, so direction matters."""
    rng = np.random.default_rng(1)
    head, relation = rng.integers(0, 600, 9000), rng.integers(0, relations, 9000)
    tail = (head // 10 + 1 + 2 * relation) % 60 * 10 + rng.integers(0, 10, 9000)
    rows = pd.DataFrame({"head": head, "relation": relation, "tail": tail}).drop_duplicates()
    return rows[:-300], rows[-300:]


@pytest.mark.parametrize("modes", [["head", "relation", "tail"], ["tail", "head"]])
def test_links_are_ranked_in_both_directions_and_a_sample_is_as_good_as_all(modes, tmp_path):
    train, test = ring(len(modes) - 1)
    x, options = mw.from_frame(train[train["head"] != 7], modes), {"rank": 32, "penalty": 0.02}
    sampled, full = (
        mw.ranker(x, "tail", same=("head", "tail"), negatives=n, **options) for n in (96, 600)
    )
    recalls = [model.evaluate(test, train).recall for model in (sampled, full)]
    assert min(recalls) > 0.9 and abs(np.diff(recalls)) < 0.04
    sampled.save(tmp_path / "m.npz")
    given = {"relation": 0} if "relation" in modes else {}
    for model in (sampled, mw.load(tmp_path / "m.npz")):
        assert set(model.top("tail", given | {"head": 25}, 5)["tail"] // 10) == {3}
        assert set(model.top("head", given | {"tail": 25}, 5)["head"] // 10) == {1}


def test_a_seed_and_a_thread_count_give_one_result():
    x = mw.from_frame(ring(2)[0], ["head", "relation", "tail"])
    first, second = (
        mw.ranker(x, "tail", rank=8, negatives=48, max_iters=5, threads=2) for _ in range(2)
    )
    np.testing.assert_array_equal(first.factors[2], second.factors[2])


def test_rows_of_noise_are_ranked_no_worse_than_by_popularity():
    rng = np.random.default_rng(2)
    cells = np.column_stack([rng.integers(0, 500, 3000), rng.zipf(1.5, 3000) % 60])
    model = mw.ranker(mw.SparseTensor(cells, np.ones(3000)), 1, rank=8)
    assert model.validation.error <= model.validation.baseline + 0.005


def test_the_commands_fit_evaluate_and_recommend(cli):
    for name, rows in zip(("train.csv", "test.csv"), shop(), strict=True):
        rows.to_csv(name, index=False)
    flags = ["--modes", "user,item", "--target", "item", "--rank", 12, "--out", "m.npz"]
    facts = cli.json("ranker", "train.csv", *flags, "--test", "test.csv")
    assert facts["test"] == pytest.approx(vars(shop_model().evaluate(*shop()[::-1])))
    best = cli.json("top", "m.npz", "--mode", "item", "--given", "user=1", "--exclude", "train.csv")
    expected = shop_model().top("item", {"user": 1}, exclude=shop()[0])
    assert [row["item"] for row in best["results"]] == expected.item.tolist()


def test_bad_input_is_refused_by_its_cause():
    x = mw.from_frame(shop()[0], ["user", "day", "item"])
    for call, message in [
        (lambda: mw.ranker(x, "price"), "no mode 'price'"),
        (lambda: mw.ranker(x, "item", same=("user", "day")), "the target must be one of them"),
        (lambda: mw.ranker(x, "item", same=("user", "item")), "no label in common"),
        (lambda: mw.ranker(-np.eye(3), 1), "must be 0 or more"),
        (lambda: mw.ranker(np.zeros((3, 3)), 1), "all zeros"),
        (lambda: shop_model().top("user", {"item": "i01"}), "ranks only its target"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("kind", [int, str, "category"])
def test_indexed_exclusions_follow_an_edit_to_their_frame(kind):
    rows = shop()[0][["user", "item"]].astype({"user": kind}).reset_index(drop=True)
    model, user = mw.cp(mw.from_frame(rows, ["user", "item"]), 6), rows.user[0]
    first = model.top("item", {"user": user}, 1, rows).item[0]
    assert model.top("item", {"user": user}, 1, rows).item[0] == first
    rows.loc[rows.item.eq(first).idxmax(), "user"] = user
    assert model.top("item", {"user": user}, 1, rows).item[0] != first


@pytest.mark.parametrize(
    "options",
    [{}, {"nonnegative": True}, {"loss": "poisson"}, {"reg": 0.5}, {"missing": "unknown"}],
)
def test_a_new_users_cp_row_is_the_whole_projections(options):
    rows = shop()[0].assign(n=lambda own: 1.0 + own.user % 3 + own.day % 2)
    model = mw.cp(mw.from_frame(rows[rows.user < 290], ["user", "day", "item"], "n"), 4, **options)
    new = rows[rows.user >= 290]
    expected = model.project(mw.from_frame(new, like=model), "user")[290:]
    np.testing.assert_allclose(model.with_rows(new, "user").factors[0][290:], expected, atol=1e-5)
