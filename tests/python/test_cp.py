import modeweave as mw
import numpy as np
import pytest
import pyttb
import tensorly
from helpers import full, random_dense, random_factors, sparse

both_storages = pytest.mark.parametrize("store", [sparse, np.asfortranarray])


def check_model(model, dense, scale=1.0, tolerance=1e-7):
    """The reported fit is the true one, and the model is in its standard form."""
    weights, factors = model
    assert np.all(np.diff(weights) <= 0) and weights[-1] >= 0
    for factor in factors:
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1, atol=max(tolerance, 1e-12))
    residual = np.linalg.norm(dense - full(weights / scale, factors)) / np.linalg.norm(dense)
    assert model.fit == pytest.approx(1 - residual, abs=tolerance)
    assert max(model.history) <= 1


@pytest.mark.parametrize(
    ("shape", "density", "rank", "order"),
    [
        ((30, 25), 0.3, 3, (0, 1)),
        ((20, 30, 25), 0.1, 16, (0, 1, 2)),
        ((6, 9, 300), 0.3, 33, (2, 0, 1)),
        ((5000, 8, 12), 0.004, 3, (1, 2, 0)),
        ((5, 4, 6, 7, 8), 0.2, 4, (3, 1, 4, 0, 2)),
    ],
)
@both_storages
def test_fit_follows_pyttb(shape, density, rank, order, store):
    dense = random_dense(shape, density)
    start = random_factors(shape, rank)
    model = mw.cp(store(dense), rank, init=start, mode_order=order, max_iters=10, tol=0)
    reference = pyttb.sptensor(np.argwhere(dense), dense[dense != 0][:, None], shape)
    for iterations in (1, 4, 10):
        _, _, output = pyttb.cp_als(
            reference,
            rank,
            init=pyttb.ktensor(start),
            dimorder=list(order),
            maxiters=iterations,
            stoptol=0,
            printitn=0,
        )
        assert model.history[iterations - 1] == pytest.approx(output["fit"], abs=1e-8)
    check_model(model, dense)


@both_storages
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-3)])
@pytest.mark.parametrize("seed", range(3))
def test_exact_models_report_a_fit_of_one_and_never_more(store, dtype, tolerance, seed, simd):
    truth = random_factors((30, 40, 20), 3, seed)
    planted = full([3, 2, 1], truth)
    for dense, rank in [
        (planted, 3),
        (np.ones((4, 5, 6)), 3),
        (np.ones((60, 70, 80)), 3),
        (random_dense((2, 9), 1), 5),
    ]:
        # From a random start, ALS may settle in a local minimum.
        init = [factor + 0.3 for factor in truth] if dense is planted else "random"
        model = mw.cp(store(dense.astype(dtype)), rank, init=init, seed=seed, tol=0, max_iters=60)
        assert model.weights.dtype == model.factors[0].dtype == dtype
        assert 1 - tolerance < model.fit <= 1
        check_model(model, dense, tolerance=tolerance)


@both_storages
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_rank_above_every_dimension_fits_exactly(store, dtype):
    dense = random_dense((2, 3, 4), 1)
    model = mw.cp(store(dense.astype(dtype)), 20)
    assert model.fit > 0.999
    check_model(model, dense, tolerance=1e-3)


@both_storages
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (np.float64, 1e200),
        (np.float64, 1e-200),
        (np.float64, 1e306),
        (np.float64, 1e-306),
        (np.float32, 1e35),
        (np.float32, 1e-33),
    ],
)
def test_the_scale_of_the_values_changes_only_the_weights(store, dtype, scale):
    dense = random_dense((8, 9, 10))
    model = mw.cp(store((dense * scale).astype(dtype)), 3, max_iters=8, tol=0)
    tolerance = 1e-10 if dtype == np.float64 else 1e-4
    assert model.fit == pytest.approx(mw.cp(dense, 3, max_iters=8, tol=0).fit, abs=tolerance)
    check_model(model, dense, scale, tolerance)


@both_storages
def test_a_zero_column_or_a_huge_one_in_the_start_does_no_harm(store):
    start = random_factors((8, 9, 10), 3, seed=5)
    dense = full([3, 2, 1], start)
    start[1][:, 0] = 0
    start[2][:, 1] *= 1e300
    model = mw.cp(store(dense), 3, init=start, tol=1e-12, max_iters=500)
    assert model.fit > 1 - 1e-6
    assert not start[1][:, 0].any()
    check_model(model, dense)


def test_a_component_that_sees_no_data_gets_weight_zero():
    dense = np.zeros((3, 3, 3))
    dense[0, 0, 0] = 2
    model = mw.cp(sparse(dense), 2, init=[np.eye(3, 2)] * 3)
    assert model.weights.tolist() == pytest.approx([2, 0])
    check_model(model, dense)


def test_a_random_start_is_the_same_for_any_storage_and_thread_count():
    dense = random_dense((6000, 5, 7), 0.01)
    fits = [
        mw.cp(x, 4, seed=3, max_iters=4, tol=0, threads=threads).fit
        for x, threads in [
            (dense, 1),
            (dense, 128),
            (sparse(dense), 3),
            (sparse(dense, traversal="z"), 128),
        ]
    ]
    assert np.ptp(fits) < 1e-12
    assert abs(mw.cp(dense, 4, seed=4, max_iters=4, tol=0).fit - fits[0]) > 1e-8


def test_the_same_seed_and_threads_give_the_same_bits():
    rng = np.random.default_rng(0)
    x = mw.SparseTensor(rng.zipf(1.2, (600_000, 3)) % 30_000, rng.random(600_000))
    first, second = (mw.cp(x, 8, max_iters=3, threads=2) for _ in range(2))
    assert all(map(np.array_equal, first.factors, second.factors))


def test_it_says_why_it_stopped_and_reports_progress():
    x, seen = sparse(random_dense((8, 9, 10))), []
    model = mw.cp(x, 2, tol=1e-3, starts=1, progress=lambda *report: seen.append(report))
    changes = abs(np.diff(model.history))
    assert model.stop_reason == "converged" and changes[-3:].max() < 1e-3 <= changes.max()
    assert seen == list(enumerate(model.history, 1))
    capped = mw.cp(x, 2, tol=0, max_iters=7)
    assert (capped.stop_reason, capped.iterations) == ("max_iters", 7)


def test_starting_from_a_model_continues_its_fit():
    x = sparse(random_dense((8, 9, 10)))
    resumed = mw.cp(x, 3, init=mw.cp(x, 3, max_iters=4, tol=0), max_iters=5, tol=0)
    assert resumed.fit == pytest.approx(mw.cp(x, 3, max_iters=9, tol=0).fit, abs=1e-12)


def test_a_model_predicts_as_tensorly_expands_it():
    model = mw.cp(random_dense((4, 5, 6)), 3)
    expected = tensorly.cp_to_tensor(tuple(model))
    np.testing.assert_allclose(
        model.predict(list(np.ndindex(4, 5, 6))), expected.ravel(), atol=1e-12
    )
    with pytest.raises(ValueError, match="index 5 of mode 1 is outside"):
        model.predict([[0, 5, 0]])


def test_components_of_positive_data_lean_positive():
    dense = full([5, 2], [np.abs(factor) ** 4 for factor in random_factors((9, 9, 9), 2)])
    model = mw.cp(dense, 2, init=random_factors(dense.shape, 2, seed=9), tol=1e-12)
    assert all((factor.sum(axis=0) > 0).all() for factor in model.factors)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones((2, 2)), {"rank": 0}, "at least 1"),
        (np.ones((2, 2)), {"rank": 2.5}, "must be an integer"),
        (np.ones((2, 2)), {"rank": 10**9}, "1 to 4096"),
        (np.ones((2, 2)), {"tol": np.nan}, "0 or more"),
        (np.ones((2, 2)), {"max_iters": 0}, "at least 1"),
        (np.ones((2, 2)), {"init": "nvecs"}, "'random'"),
        (np.ones((2, 2)), {"init": [np.ones((2, 1))] * 3}, "3 factors"),
        (np.ones((2, 2)), {"init": [np.ones((2, 2))] * 2}, "must be 2 x 1"),
        (np.ones((2, 2)), {"init": [np.full((2, 1), np.inf)] * 2}, "NaN or infinity"),
        (np.ones((2, 2)), {"mode_order": [1]}, "each of the modes"),
        (np.ones((2, 2)), {"dtype": "int8"}, "float32 or float64"),
        (np.ones((2, 2)), {"device": "tpu"}, "fpga-sim"),
        (np.ones(3), {}, "order 2 or more"),
        (np.ones((2, 0)), {}, "at least 1"),
        (np.zeros((2, 2)), {}, "all zeros"),
        (mw.SparseTensor([], [], (2, 2)), {}, "all zeros"),
        (np.array([[1, np.nan]]), {}, "NaN or infinity"),
        (np.array([[1, np.inf]]), {}, "NaN or infinity"),
        (np.full((9, 9), 1e308), {}, "weights overflow"),
    ],
)
def test_bad_arguments_are_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        mw.cp(x, **{"rank": 1, **options})


@pytest.mark.parametrize("device", ["cuda", "fpga-sim", "fpga"])
def test_a_missing_device_says_why(device):
    if any(name == device and ready for name, ready, _ in mw._core.devices()):
        pytest.skip("the device is there")
    with pytest.raises(RuntimeError, match=f"'{device}' is not available: .+"):
        mw.cp(np.ones((2, 2)), 1, device=device)
