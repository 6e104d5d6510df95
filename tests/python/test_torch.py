"""The differentiable products. `make test-torch` installs PyTorch and runs these."""

import runpy

import modeweave as mw
import numpy as np
import pytest
from helpers import LETTERS, ROOT, random_dense, skewed_counts, sparse
from tubal_reference import circulant_product

torch = pytest.importorskip("torch")
mt = pytest.importorskip("modeweave.torch")


@pytest.fixture(params=["cpu", "cuda"])
def draw(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float64: torch.randn(
        shape, dtype=dtype, device=request.param, requires_grad=True
    )


def check(function, arrays, expected):
    np.testing.assert_allclose(function(*arrays).numpy(force=True), expected, atol=1e-12)
    assert torch.autograd.gradcheck(function, arrays, nondet_tol=1e-12)


@pytest.mark.parametrize("shape", [(5, 4), (4, 3, 5), (3, 2, 4, 3)])
def test_the_sparse_products_and_their_gradients(draw, shape):
    dense, factors = random_dense(shape), [draw(size, 3) for size in shape]
    x, modes, plain = sparse(dense), LETTERS[: len(shape)], [f.numpy(force=True) for f in factors]
    whole = np.einsum(",".join(m + "r" for m in modes) + f"->{modes}", *plain)
    check(lambda *own: mt.cp_values(own, x), factors, whole[tuple(x.to_coo()[0].T)])
    for mode, kept in enumerate(modes):
        others = ",".join(m + "r" for m in modes if m != kept)
        sums = np.einsum(f"{modes},{others}->{kept}r", dense, *plain[:mode], *plain[mode + 1 :])
        check(lambda *own, mode=mode: mt.mttkrp(x, own, mode), factors, sums)
        product = np.moveaxis(np.tensordot(dense, plain[mode], (mode, 0)), -1, mode)
        check(lambda own, mode=mode: mt.ttm(x, own.T, mode).to_dense(), [factors[mode]], product)
    assert torch.autograd.gradgradcheck(
        lambda *own: mt.mttkrp(x, own, 0), factors, nondet_tol=1e-12
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("length", [4, 5])
def test_the_t_product_and_its_gradients(draw, dtype, length):
    arrays = [draw(2, 3, length, dtype=dtype), draw(3, 4, length, dtype=dtype)]
    check(mt.tubal_product, arrays, circulant_product(*(a.numpy(force=True) for a in arrays)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_many_blocks_give_the_gradients_of_pytorchs_indexing(draw, dtype):
    x = skewed_counts((9000, 40, 300), 200_000)
    factors, found = [draw(size, 19, dtype=dtype) for size in x.shape], []
    a, b, c = (f[rows] for f, rows in zip(factors, torch.as_tensor(x.to_coo()[0].T), strict=True))
    for values in (mt.cp_values(factors, x), (a * b * c).sum(1)):
        assert values.dtype == dtype
        found.append(torch.cat(torch.autograd.grad(values.square().sum(), factors)))
    assert (found[0] - found[1]).norm() < 100 * torch.finfo(dtype).eps * found[1].norm()


def test_operands_that_do_not_fit_are_refused(draw):
    x, a = sparse(np.eye(3)), draw(3, 2)
    for factors in ([a], [a, a.float()], [a, a[:2]], [a, np.ones((3, 2))], [a, a / 0]):
        with pytest.raises(ValueError):
            mt.cp_values(factors, x)
    with pytest.raises(ValueError, match="2 columns"):
        mt.ttm(x, a, 0)


def test_a_fit_takes_an_array_that_requires_a_gradient(draw):
    a = draw(6, 5, 4)
    for fit in (mw.cp, mw.tucker):
        with pytest.warns(UserWarning, match="gradient"):
            found = fit(a, 2, tol=0).fit
        assert found == pytest.approx(fit(a.numpy(force=True), 2, tol=0).fit)


def test_the_example_fits_the_quantile_that_it_asks_for(capsys):
    runpy.run_path(str(ROOT / "examples/quantile_cp.py"), run_name="__main__")
    assert 0.87 < float(capsys.readouterr().out.split("%")[0]) / 100 < 0.93
