"""A model takes whatever its fit took, and keeps its whole specification."""

import modeweave as mw
import numpy as np
import pytest
from helpers import full, random_factors, sparse

KINDS = [
    {},
    {"nonnegative": True},
    {"reg": 3.0},
    {"l1": 1.0},
    {"nonnegative": True, "reg": 1.0, "l1": 2.0},
    {"loss": "poisson"},
    {"missing": "unknown"},
    {"missing": "unknown", "reg": 3.0},
    {"missing": "unknown", "reg": 1.0, "l1": 2.0},
    {"loss": "huber", "huber_delta": 1.0, "reg": 1.0},
]
RATES = full(np.full(2, 3), [abs(f) for f in random_factors((12, 9, 8), 2)])
COUNTS = np.random.default_rng(0).poisson(RATES).astype(float)


def array_for(kind):
    return np.where(COUNTS == 0, np.nan, COUNTS) if "missing" in kind else COUNTS


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_an_array_a_tensor_and_a_file_give_the_same_answers(kind, tmp_path):
    dense, x = array_for(kind), sparse(COUNTS)
    mw.write(x, tmp_path / "x.bitif")
    model = mw.cp(dense, 2, **kind)
    errors = np.sqrt(np.nansum((dense - full(*model)) ** 2, axis=(0, 2)))
    masked = np.ma.masked_invalid(dense)
    for given in (x, tmp_path / "x.bitif", masked, np.asfortranarray(dense, np.float32)):
        np.testing.assert_allclose(model.slice_errors(given, 1), errors)
        np.testing.assert_allclose(model.project(given, 0), model.project(dense, 0), atol=1e-7)
        model.report(tmp_path / "page.html", given)
        assert "Strangest cells" in (tmp_path / "page.html").read_text()
    surprise = model.score(dense)["surprise"].to_numpy().reshape(dense.shape)
    stored = model.score(tmp_path / "x.bitif")["surprise"]
    np.testing.assert_allclose(surprise[tuple(x.to_coo()[0].T)], stored)
    assert (surprise[COUNTS == 0] > 0).all() != ("missing" in kind)


def test_an_arrays_zero_can_be_its_strangest_cell(tmp_path):
    dense = np.full((8, 7, 6), 5.0)
    dense[6, 5, 4] = 0
    mw.cp(dense, 1).report(tmp_path / "page.html", dense)
    first_row = (tmp_path / "page.html").read_text().split("Surprise")[1].split("</tr>")[1]
    assert [part.split("<")[0] for part in first_row.split(">") if part[:1].isdigit()][:4] == list(
        "6540"
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if {"reg", "l1"} & set(kind)], ids=str)
@pytest.mark.parametrize("scale", [1, 1000])
def test_a_saved_model_projects_its_own_data_onto_its_own_penalised_rows(kind, scale, tmp_path):
    dense = scale * array_for(kind)
    kind = kind | {name: kind[name] * scale for name in {"reg", "l1", "huber_delta"} & set(kind)}
    mw.cp(dense, 2, tol=0, max_iters=3000, threads=1, **kind).save(tmp_path / "m.npz")
    model = mw.load(tmp_path / "m.npz")
    assert {name: getattr(model, name) for name in kind} == kind
    for mode, factor in enumerate(model.factors):
        np.testing.assert_allclose(model.project(dense, mode), factor, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "cause"),
    [(np.ones((12, 9)), "2 modes|shape"), (np.ones((12, 9, 9)), "9"), (COUNTS * np.nan, "NaN")],
)
def test_an_array_that_does_not_suit_the_model_is_refused(given, cause, tmp_path):
    model = mw.cp(COUNTS, 2)
    for call in (
        lambda: model.score(given),
        lambda: model.project(given, 0),
        lambda: model.slice_errors(given, 0),
        lambda: model.report(tmp_path / "page.html", given),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
