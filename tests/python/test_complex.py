"""CP and Tucker of complex arrays, against planted models and TensorLy."""

import modeweave as mw
import numpy as np
import pytest
import tensorly
from tensorly.decomposition import tucker


def normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("shape", [(6, 12, 7), (5, 4, 3, 6)])
def test_cp_recovers_planted_factors(shape):
    found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        factors = [normal(rng, size, 3) for size in shape]
        x = tensorly.cp_to_tensor((None, factors)) + 0.01 * normal(rng, *shape)
        model = mw.cp(x, 3, seed=seed)
        pairs = zip(factors, model.factors, strict=True)
        cosines = np.prod(
            [np.abs((a / np.linalg.norm(a, axis=0)).conj().T @ b) for a, b in pairs], 0
        )
        found += cosines.max(axis=1).min() > 0.999
        np.testing.assert_allclose(model.to_dense(), tensorly.cp_to_tensor(model.to_tensorly()))
        assert model.fit == pytest.approx(1 - distance(model.to_dense(), x))
    assert found >= 19


def test_tucker_recovers_planted_models_as_well_as_tensorly():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        factors = [normal(rng, 9, 2), normal(rng, 6, 3), normal(rng, 7, 4)]
        truth = np.einsum("abc,ia,jb,kc->ijk", normal(rng, 2, 3, 4), *factors)
        x = truth + 0.5 * normal(rng, 9, 6, 7)
        core, factors = model = mw.tucker(x, [2, 3, 4])
        np.testing.assert_allclose(model.to_dense(), np.einsum("abc,ia,jb,kc->ijk", core, *factors))
        np.testing.assert_allclose(factors[2].conj().T @ factors[2], np.eye(4), atol=1e-12)
        assert distance(model.to_dense(), truth) < 0.08
        assert 1 - model.fit < 1.001 * distance(tensorly.tucker_to_tensor(tucker(x, [2, 3, 4])), x)
    assert mw.tucker(x, [2, None, 1]).ranks == (2, 6, 1)


def test_what_a_complex_array_cannot_have_is_refused():
    x = normal(np.random.default_rng(0), 4, 5, 6)
    for call, message in [
        (lambda: mw.cp(x, 2, nonnegative=True), "complex CP does not take the option nonnegative"),
        (lambda: mw.tucker(x, 2, missing="unknown"), "does not take the option missing"),
        (lambda: mw.cp(x * np.nan, 2), "may have no gaps"),
        (lambda: mw.tucker(x, 5), "must be 1 to 4"),
        (lambda: mw.cp(x.real, 2).project(x, 0), "real numbers"),
        (lambda: mw.tensor_train(x, 0.1), "real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
