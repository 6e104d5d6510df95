"""Bernoulli, gamma, and Poisson with gaps, against their definitions and pyttb."""

import modeweave as mw
import numpy as np
import pytest
from helpers import full, sparse

SHAPE = (24, 20, 16)
TERMS = {
    "bernoulli": lambda x, m: np.log1p(m) - x * np.log(m + 1e-10),
    "gamma": lambda x, m: x / (m + 1e-10) + np.log(m + 1e-10),
    "poisson": lambda x, m: m - x * np.log(m + 1e-10),
}


def planted(loss, seed=0, shape=SHAPE):
    rng = np.random.default_rng(seed)
    factors = [rng.gamma(1, 1, (size, 2)) for size in shape]
    m = full(np.ones(2), factors)
    drawn = {
        "bernoulli": lambda: rng.random(shape) < m / (1 + m),
        "gamma": lambda: rng.gamma(10, m / 10),
        "poisson": lambda: rng.poisson(m),
    }
    return drawn[loss]().astype(float), factors


def with_gaps(x, share=0.4):
    return np.where(np.random.default_rng(9).random(x.shape) < share, np.nan, x)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("loss", TERMS)
def test_a_loss_reaches_the_objective_of_pyttb(loss, has_gaps):
    import pyttb
    from pyttb.gcp.handles import Objectives
    from pyttb.gcp.optimizers import LBFGSB

    x, factors = planted(loss)
    x = with_gaps(x) if has_gaps else x
    theirs = pyttb.gcp_opt(
        pyttb.tensor(np.nan_to_num(x, nan=1)),
        2,
        Objectives[loss.upper().replace("BERNOULLI", "BERNOULLI_ODDS")],
        LBFGSB(),
        init=pyttb.ktensor(factors),
        mask=pyttb.tensor(1.0 - np.isnan(x)),
        printitn=0,
    )[0]
    ours = mw.cp(x, 2, loss=loss, **({"missing": "unknown", "reg": 0} if has_gaps else {}))
    target = np.nansum(TERMS[loss](x, theirs.full().data))
    reached = np.nansum(TERMS[loss](x, full(*ours)))
    assert reached <= target + 1e-3 * abs(target)
    assert ours.log_likelihood == pytest.approx(-reached, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", TERMS)
def test_a_loss_finds_planted_factors_through_gaps(loss, seed):
    x, factors = planted(loss, seed)
    model = mw.cp(with_gaps(x), 2, loss=loss, missing="unknown", seed=seed)
    assert mw.match(model, (None, factors)).score > (0.75 if loss == "bernoulli" else 0.95)


def test_gamma_beats_least_squares_where_noise_grows_with_the_value():
    x, factors = planted("gamma")
    scores = [
        mw.match(mw.cp(x, 2, loss=loss), (None, factors)).score for loss in ("gamma", "gaussian")
    ]
    assert 1 - scores[0] < (1 - scores[1]) / 2


def test_bernoulli_predicts_chances():
    x, _ = planted("bernoulli")
    model = mw.cp(sparse(x), 2, loss="bernoulli")
    odds = full(*model)
    np.testing.assert_allclose(model.to_dense(), odds / (1 + odds), atol=1e-12)
    np.testing.assert_allclose(model.predict([[1, 2, 3]]), model.to_dense()[1, 2, 3])
    assert model.to_dense().mean() == pytest.approx(x.mean(), rel=0.02)


def test_sampled_zeros_give_the_likelihood_of_all_the_cells():
    rng = np.random.default_rng(0)
    factors = [rng.gamma(0.3, 0.6, (size, 2)) for size in (120, 100, 80)]
    odds = full(np.ones(2), factors)
    x = (rng.random(odds.shape) < odds / (1 + odds)) * 1.0
    model = mw.cp(sparse(x), 2, loss="bernoulli")
    reached = TERMS["bernoulli"](x, full(*model)).sum()
    assert reached < TERMS["bernoulli"](x, odds).sum()
    assert model.log_likelihood == pytest.approx(-reached, rel=5e-3)


def test_bernoulli_never_visits_every_zero():
    rng = np.random.default_rng(0)
    ones = np.unique(rng.integers(0, 12, (3000, 4)) + 5000 * rng.integers(0, 2, (3000, 1)), axis=0)
    model = mw.cp(mw.SparseTensor(ones, np.ones(len(ones)), [10_000] * 4), 2, loss="bernoulli")
    assert model.predict(ones).mean() == pytest.approx(len(ones) / (2 * 12**4), rel=0.1)


@pytest.mark.parametrize(
    "loss, value",
    [("bernoulli", 2), ("bernoulli", 0.5), ("gamma", 0), ("gamma", -1), ("poisson", -1)],
)
@pytest.mark.parametrize("missing", ["zero", "unknown"])
def test_a_value_outside_the_range_is_refused_by_name(loss, value, missing):
    x = np.ones((3, 4, 5))
    x[1, 2, 3] = value
    with pytest.raises(ValueError, match=f"(?i){loss}"):
        mw.cp(x, 1, loss=loss, missing=missing)


@pytest.mark.parametrize("loss", TERMS)
def test_scores_follow_the_loss_and_survive_a_file(loss, tmp_path):
    x, _ = planted(loss)
    model = mw.cp(x, 2, loss=loss, missing="unknown")
    model.save(tmp_path / "m.npz")
    quiet = np.unravel_index(model.to_dense().argmin(), SHAPE)
    busy = np.unravel_index(model.to_dense().argmax(), SHAPE)
    # The same error is strange where little is expected, and is not where much is.
    values = np.ones(2) if loss == "bernoulli" else np.ceil(model.predict([quiet, busy]) + 3)
    cells = mw.SparseTensor([quiet, busy], values, SHAPE)
    scores = mw.load(tmp_path / "m.npz").score(cells).sort_values("expected")
    assert scores["surprise"].iloc[0] > 2 > scores["surprise"].iloc[1]
    assert (
        scores["surprise"].tolist()
        == model.score(cells).sort_values("expected")["surprise"].tolist()
    )


def test_a_link_between_communities_is_ranked_by_popularity():
    block = np.argwhere(np.random.default_rng(0).random((20, 20, 20)) < np.linspace(0.02, 0.3, 20))
    ones = np.vstack([block, block + 5000])
    model = mw.cp(mw.SparseTensor(ones, np.ones(len(ones))), 2, loss="bernoulli")
    never_seen, rare, popular = model.predict([[0, 0, 100], [0, 0, 5000], [0, 0, 5019]])
    assert 0 < never_seen < rare < popular


def test_a_model_that_runs_away_where_cells_are_unknown_says_so():
    x = np.array([[1e-9, 1], [1, np.nan]])
    with pytest.warns(UserWarning, match="1000 times larger"):
        mw.cp(x, 1, loss="gamma", missing="unknown", reg=0)
