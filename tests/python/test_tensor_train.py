"""Tensor trains, against TensorLy and planted ones."""

import modeweave as mw
import numpy as np
import pytest
import tensorly
from hypothesis import given
from hypothesis import strategies as st
from tensorly.decomposition import tensor_train
from tensorly.random import random_tt


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=6),
    st.sampled_from([0, 1e-9, 1e-3, 0.1, 0.5]),
    st.sampled_from([1e-60, 1, 1e60]),
)
def test_the_error_is_within_what_was_asked_and_is_reported(shape, error, scale):
    x = scale * np.random.default_rng(0).random(shape)
    train = mw.tensor_train(x, error)
    assert distance(train.to_dense(), x) == pytest.approx(train.error, abs=1e-7)
    assert distance(train.to_dense(), x) <= error + 1e-13
    smaller = train.round(0.3)
    assert distance(smaller.to_dense(), train.to_dense()) <= 0.3
    assert distance(smaller.to_dense(), x) <= smaller.error + 1e-7
    np.testing.assert_allclose(
        train.predict(np.argwhere(x)), train.to_dense().ravel(), atol=1e-12 * scale
    )


def test_it_finds_planted_ranks():
    for seed in range(20):
        x = random_tt((6, 5, 7, 4), (1, 3, 4, 2, 1), full=True, random_state=seed)
        assert mw.tensor_train(x, 1e-10).ranks == (1, 3, 4, 2, 1)
        assert mw.tensor_train(x, ranks=5).round(1e-10).ranks == (1, 3, 4, 2, 1)


@pytest.mark.parametrize("shape", [(9, 8, 7, 6), (60, 30, 40), (700, 3, 5)])
def test_at_given_ranks_it_is_tensorlys(shape):
    x, ranks = np.random.default_rng(0).random(shape), [1, *[4] * (len(shape) - 1), 1]
    expected = tensorly.tt_to_tensor(tensor_train(x, ranks))
    for train in (mw.tensor_train(x, ranks=ranks), mw.tensor_train(x, 0).round(ranks=4)):
        assert [core.shape for core in train.cores] == list(
            zip(ranks, shape, ranks[1:], strict=False)
        )
        assert distance(tensorly.tt_to_tensor(train.to_tensorly()), expected) < 1e-9


def test_it_takes_32_modes(cli):
    x = np.sin(np.arange(2**16) / 300).reshape([2, 1] * 16)
    np.save("x.npy", x)
    assert max(cli.json("tensor-train", "x.npy", "--error", 1e-8, "--out", "m.npz")["ranks"]) == 2
    assert distance(mw.load("m.npz").to_dense(), x) < 1e-8


def test_bad_input_is_refused_by_its_cause():
    x = np.ones((3, 4, 5))
    for call, message in [
        (lambda: mw.tensor_train(x), "give an error or ranks"),
        (lambda: mw.tensor_train(x, ranks=[2]), "3 modes need 2"),
        (lambda: mw.tensor_train(x, 1.5), "below 1"),
        (lambda: mw.tensor_train(x * np.nan, 0.1), "NaN"),
        (lambda: mw.tensor_train(x, 0.1).predict([[0, 4, 0]]), "index 4 of mode 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
