"""What only a real GPU can show. The C++ tests run the rest of the back end without one."""

import os

import modeweave as mw
import numpy as np
import pytest
from helpers import densify, random_dense, random_factors, run_python, sparse
from modeweave import tubal
from tubal_reference import circulant_product, draw, error, hidden, low_rank


@pytest.fixture(params=["torch", "cupy"])
def library(gpu, request):
    return pytest.importorskip(request.param)


def send(library, a):
    return library.asarray(a, device="cuda") if library.__name__ == "torch" else library.asarray(a)


def fetch(a):
    return a.get() if hasattr(a, "get") else a.cpu().numpy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128, np.int32])
def test_arrays_on_the_gpu_come_back_as_their_own_kind(library, dtype):
    a, b = draw((9, 12, 7), dtype), draw((6, 4, 7), dtype, 1)
    left, right = send(library, a)[1:, ::2], send(library, b)
    product = tubal.product(left, right)
    assert type(product) is type(left)
    assert product.__dlpack_device__() == left.__dlpack_device__()
    assert error(fetch(product), circulant_product(a[1:, ::2], b)) < 1e-5
    moved = tubal.transpose(library.moveaxis(right, 2, 0), axis=0)
    assert error(np.moveaxis(fetch(moved), 0, 2), tubal.transpose(b)) == 0
    assert error(fetch((tubal.Spectrum(left) @ b).to_array()), fetch(product)) < 1e-5
    with pytest.raises(ValueError, match="must be 'cuda'"):
        tubal.product(left, right, device="cpu")


def test_arrays_pass_in_and_out_without_a_copy(gpu):
    torch = pytest.importorskip("torch")
    a = torch.randn((64, 64, 64), dtype=torch.complex128, device="cuda", requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    with pytest.warns(UserWarning, match="gradient"):
        u, s, v = tubal.svd(a)
    assert torch.cuda.max_memory_allocated() == before
    assert torch.allclose(tubal.product(tubal.product(u, s), tubal.transpose(v)), a)
    assert torch.allclose(tubal.fft(a.conj()), torch.fft.fft(a.conj()))


def test_work_that_another_stream_has_queued_comes_first(gpu):
    torch = pytest.importorskip("torch")
    a = torch.zeros((8, 8, 8), device="cuda")
    tubal.spectral_norm(a)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        a += 1
        assert tubal.spectral_norm(a) == pytest.approx(64)


def test_completion_takes_and_returns_gpu_arrays(library):
    clean = low_rank(40, 40, 8, 2)
    assert error(fetch(tubal.complete(send(library, hidden(clean, 0.6)))), clean) < 1e-6


def test_a_tensor_of_more_than_two_billion_cells_is_indexed_whole(gpu):
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 50e9:
        pytest.skip("it needs 50 GB on the GPU")
    a = torch.randn((2**16, 2**8 + 8, 2**7), device="cuda")
    b = torch.randn((2**8 + 8, 2, 2**7), device="cuda")
    assert error(fetch(tubal.product(a, b)[-3:]), tubal.product(fetch(a[-3:]), fetch(b))) < 1e-5
    del a
    torch.cuda.empty_cache()


def test_running_out_of_gpu_memory_raises_and_leaks_nothing(gpu):
    torch = pytest.importorskip("torch")
    column = torch.ones((10**5, 1, 8), device="cuda")
    free = []
    for _ in range(4):
        with pytest.raises(MemoryError, match="out of GPU memory"):
            tubal.product(column, column.transpose(0, 1))
        free.append(torch.cuda.mem_get_info()[0])
    assert free[-1] >= free[1]
    assert tubal.rank(column) == 1


def test_work_past_the_memory_cap_goes_in_chunks(gpu):
    code = """
import numpy as np
from modeweave import tubal
a = np.random.default_rng(0).standard_normal((200, 200, 100))
u, s, v = tubal.svd(a, device="cuda")
again = tubal.product(tubal.product(u, s, device="cuda"), tubal.transpose(v), device="cuda")
print(np.abs(again - a).max())
"""
    assert float(run_python(code, env=os.environ | {"MODEWEAVE_GPU_MEMORY": "20"})) < 1e-10


def test_sparse_products_and_cp_match_numpy_and_the_cpu(gpu):
    dense = random_dense((30, 40, 50))
    x, factors = sparse(dense), random_factors(dense.shape, 7)
    expected = np.einsum("ijk,ir,kr->jr", dense, factors[0], factors[2])
    assert error(mw.mttkrp(x, factors, 1, device="cuda"), expected) < 1e-12
    vector = factors[2][:, 0]
    assert error(densify(mw.ttv(x, vector, 2, device="cuda")), dense @ vector) < 1e-12
    on_gpu, on_cpu = (mw.cp(x, 5, max_iters=9, tol=0, device=name) for name in ("cuda", "cpu"))
    assert on_gpu.fit == pytest.approx(on_cpu.fit, abs=1e-10)


def test_sparse_products_take_and_give_gpu_arrays(library):
    dense = random_dense((30, 40, 50))
    x, factors = sparse(dense).to("cuda"), random_factors(dense.shape, 7)
    on_card = [send(library, factor) for factor in factors]
    result = mw.mttkrp(x, on_card, 1)
    assert x.device == "cuda:0" and type(result) is type(on_card[0])
    assert error(fetch(result), np.einsum("ijk,ir,kr->jr", dense, factors[0], factors[2])) < 1e-12
    assert error(densify(mw.ttv(x, on_card[2][:, 0], 2)), dense @ factors[2][:, 0]) < 1e-12
    assert error(fetch(mw.ttm(x, on_card[2].T, 2).to_dense()), dense @ factors[2]) < 1e-12


def test_managed_memory_is_read_in_place(gpu):
    cupy = pytest.importorskip("cupy")
    a = draw((5, 5, 4), np.float64)
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.asarray(a)
    assert error(fetch(tubal.product(managed, managed)), circulant_product(a, a)) < 1e-12


def test_a_strided_float32_vector_gives_a_float32_product(library):
    x = sparse(random_dense((4, 5, 6)).astype(np.float32))
    assert mw.ttv(x, send(library, np.ones(12, np.float32))[::2], 2).dtype == np.float32


@pytest.mark.parametrize("fit", [mw.cp, mw.tucker])
def test_a_dense_array_is_fitted_on_its_card(library, fit):
    a = np.einsum("ir,jr,kr->ijk", *random_factors((60, 50, 40), 3)) + random_dense((60, 50, 40))
    model = fit(send(library, a), 3)
    assert model.settings["device"] == "cuda:0"
    assert model.fit == pytest.approx(fit(a, 3).fit, abs=1e-4)
