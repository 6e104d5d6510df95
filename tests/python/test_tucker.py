"""Tucker with gaps, bounds, whole modes and a start."""

import modeweave as mw
import numpy as np
import pytest


def planted(seed, draw="standard_normal"):
    numbers = getattr(np.random.default_rng(seed), draw)
    factors = [numbers((size, rank)) for size, rank in [(20, 3), (18, 2), (16, 4)]]
    return np.einsum("abc,ia,jb,kc->ijk", numbers((3, 2, 4)), *factors)


def error(model, x):
    return np.linalg.norm(model.to_dense() - x) / np.linalg.norm(x)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("draw", ["standard_normal", "random"])
def test_half_the_cells_give_the_rest(draw, seed):
    x = planted(seed, draw)
    seen = np.where(np.random.default_rng(seed).random(x.shape) < 0.5, x, np.nan)
    assert error(mw.tucker(seen, (3, 2, 4), missing="unknown"), x) < 1e-3
    if draw == "random":
        model = mw.tucker(seen, (3, 2, 4), missing="unknown", nonnegative=True)
        assert error(model, x) < 1e-2
        assert min(part.min() for part in [model.core, *model.factors]) >= 0


@pytest.mark.parametrize("options", [{}, {"missing": "unknown"}, {"nonnegative": True}])
def test_a_mode_is_left_whole(options):
    x = planted(0, "random")
    model = mw.tucker(x, (3, None, 4), **options)
    np.testing.assert_array_equal(model.factors[1], np.eye(18))
    assert error(model, x) == pytest.approx(1 - model.fit, abs=1e-6) and model.fit > 0.99


def test_a_fit_goes_on_from_a_start(tmp_path):
    x = planted(0, "random")
    first = mw.tucker(x, (3, 2, 4), nonnegative=True, max_iters=10)
    first.save(tmp_path / "m.npz")
    loaded = mw.load(tmp_path / "m.npz")
    assert loaded.nonnegative
    second = mw.tucker(x, (3, 2, 4), nonnegative=True, init=loaded, max_iters=1)
    assert second.fit >= first.fit - 1e-9
    with pytest.raises(ValueError, match="other kind"):
        mw.cp(x, 3, init=first)


def test_the_command_takes_gaps_and_whole_modes_and_reports(cli):
    x = planted(0)
    np.save("x.npy", np.where(np.random.default_rng(0).random(x.shape) < 0.7, x, np.nan))
    cli.json(
        *[
            "tucker",
            "x.npy",
            "--ranks",
            "3,all,4",
            "--missing",
            "unknown",
            "--out",
            "m.npz",
            "--report",
            "r.html",
        ]
    )
    assert error(mw.load("m.npz"), x) < 1e-3
