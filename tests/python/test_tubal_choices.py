"""What completion and robust PCA choose for themselves, and the inputs past plain order 3."""

import numpy as np
import pytest
import scipy.fft
from modeweave import tubal
from tubal_reference import corrupted, draw, error, hidden, low_rank


def of_order_4(shape, rank, transform="fft"):
    forward = {"fft": scipy.fft.fftn, "dct": scipy.fft.dctn}[transform]
    backward = {"fft": scipy.fft.ifftn, "dct": scipy.fft.idctn}[transform]
    p, q = draw((shape[0], rank, *shape[2:])), draw((rank, *shape[1:]), seed=1)
    product = np.einsum("irab,rjab->ijab", forward(p, axes=(2, 3)), forward(q, axes=(2, 3)))
    a = backward(product, axes=(2, 3)).real
    return a / a.std() / 10


def street(seed):
    """A still scene that three dark blocks cross, and where they are."""
    rng = np.random.default_rng(seed)
    scene = 140 + 30 * rng.standard_normal((30, 4)) @ rng.standard_normal((4, 40)) / 2
    people = np.zeros((30, 40, 60), bool)
    for top, left, speed in zip([2, 11, 20], rng.integers(0, 40, 3), [1, 1, -1], strict=True):
        for frame in range(60):
            people[top : top + 7, (left + speed * frame + np.arange(4)) % 40, frame] = True
    video = np.where(people, 20, scene[..., None]) + rng.standard_normal(people.shape)
    return video.astype(np.float32), scene[..., None], people


@pytest.mark.parametrize(("axis", "transform"), [(0, "fft"), (1, "dct"), (2, "fft")])
def test_auto_finds_the_planted_axis_and_transform(axis, transform):
    clean = np.moveaxis(low_rank(24, 20, 8, 2, transform), 2, axis)
    filled, info = tubal.complete(
        hidden(clean, 0.7), axis="auto", transform="auto", return_info=True
    )
    assert (info.axis, info.transform) == (axis, transform)
    assert error(filled, clean) < 1e-5 and info.expected_rmse < 0.05 * clean.std()


def test_a_learnt_transform_wins_if_the_tubes_share_few_shapes():
    clean = np.einsum("ijk,kt->ijt", draw((20, 20, 2)), draw((2, 16), seed=1))
    observed = hidden(clean, 0.6)
    filled, info = tubal.complete(observed, transform="auto", return_info=True)
    assert info.transform == "learnt"
    assert error(filled, clean) < error(tubal.complete(observed), clean) / 3


@pytest.mark.parametrize("transform", ["fft", "dct"])
def test_order_4_is_recovered_under_the_transform_along_two_axes(on, transform):
    clean = of_order_4((30, 30, 5, 3), 2, transform)
    assert error(tubal.complete(hidden(clean, 0.6), transform=transform, **on), clean) < 1e-5
    video = np.moveaxis(corrupted(clean, 0.04), 2, 0)
    low, sparse = tubal.robust_pca(video, axis=0, transform=transform, **on)
    assert error(low, np.moveaxis(clean, 2, 0)) < 1e-5 and error(low + sparse, video) < 1e-6


def test_auto_finds_both_axes_of_order_4():
    clean = of_order_4((16, 16, 4, 3), 1).transpose(2, 3, 0, 1)
    filled, info = tubal.complete(hidden(clean, 0.7), axis="auto", return_info=True)
    assert info.axis == (0, 1) and error(filled, clean) < 1e-5


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("transform", ["fft", "dct"])
@pytest.mark.parametrize("empty", [[3], [0, 1, 2, 3, 4]])
def test_an_empty_slice_gets_a_sensible_value_and_a_warning(on, axis, transform, empty):
    a = 53 + draw((8, 9, 10)) / 2
    np.moveaxis(a, axis, 0)[empty] = np.nan
    options = {"transform": transform, **on}
    with pytest.warns(UserWarning, match=f"axis {axis} have no known cell, first index {empty[0]}"):
        assert abs(tubal.complete(a, **options) - 53).max() < 3
    with pytest.warns(UserWarning, match=f"along axis {axis}"):
        assert abs(tubal.robust_pca(a, axis=0, **options)[0] - 53).max() < 3


def test_robust_pca_fills_gaps_and_finds_no_outlier_there(on):
    clean = low_rank(50, 50, 10, 2)
    observed = np.where(np.isnan(hidden(clean, 0.8, seed=5)), np.nan, corrupted(clean, 0.05))
    low, sparse = tubal.robust_pca(observed, **on)
    assert error(low, clean) < 1e-5
    assert error(sparse, np.nan_to_num(observed - clean)) < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_auto_sparsity_leaves_no_ghosts_in_a_video(on, seed):
    video, scene, people = street(seed)

    def ghosts(**options):
        low, _, info = tubal.robust_pca(video, return_info=True, **options, **on)
        assert info.converged
        return np.sqrt(np.mean((low - scene)[people] ** 2))

    assert ghosts() < min(5, ghosts(sparsity=None) / 3)


@pytest.mark.parametrize(
    "outliers", [lambda a: corrupted(a, 0.2), lambda a: a + (draw(a.shape) > 1.3), lambda a: a]
)
def test_auto_sparsity_keeps_the_usual_weight_for_scattered_outliers(outliers):
    observed = outliers(low_rank(60, 60, 30, 6))
    info = tubal.robust_pca(observed, sparsity="auto", return_info=True)[2]
    assert info.sparsity == pytest.approx(1 / np.sqrt(60 * 30))


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((3, 3), {}, "3 dimensions, or 4"),
        ((2, 2, 65, 64), {}, "the limit is 4096"),
        ((2, 2, 2000), {"transform": "learnt"}, "too long"),
        ((2, 2, 2, 2), {"axis": (1, 1)}, "two different"),
        ((2, 2, 2), {"axis": "auto", "transform": np.eye(2)}, "a named transform"),
    ],
)
def test_impossible_tubes_are_refused(shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        tubal.complete(np.ones(shape), **options)
