# `make gpu-kit`, on a machine with a network, gathers in build/gpu-kit what a GPU's machine lacks.
# `make gpu-check` then needs only nvcc, CMake, Ninja, and Python with NumPy, SciPy, pytest,
# Hypothesis, PyTorch and CuPy.
KIT := $(CURDIR)/build/gpu-kit
GPU := $(CURDIR)/build/gpu
GPU_PYTHON := PYTHONPATH=$(GPU)/site $(PYTHON)
GPU_TESTS := $(GPU)/tests/cpp/modeweave_tests --gtest_brief=1
GPU_JSON ?= build/gpu.json
GPU_ARCH ?= native

.PHONY: gpu-kit gpu-check gpu-build gpu-test gpu-sanitize gpu-bench

gpu-kit: install .venv/.group-test
	@$(call debian,libgtest-dev dict-gcide linux-doc)
	rm -rf $(KIT)
	grep -v scikit-build .venv/build.txt | xargs -d '\n' $(BIN)/pip download --quiet --no-deps --dest $(KIT)
	dpkg -L libgtest-dev | grep -E '\.(h|a|cmake)$$' | xargs cp --parents --target-directory $(KIT)
	$(BIN)/python bench/gpu_tensors.py $(KIT) $(ARGS)

gpu-check: gpu-test gpu-sanitize gpu-bench

gpu-build:
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-compile --upgrade --target $(GPU)/site $(KIT)/*.whl
	PYTHONPATH=$(GPU)/site cmake -B $(GPU) -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH=$(KIT)/usr \
		-DPython_EXECUTABLE=$$(command -v $(PYTHON)) -DCMAKE_CUDA_ARCHITECTURES=$(GPU_ARCH) \
		-DMODEWEAVE_PYTHON=ON -DMODEWEAVE_TESTS=ON -DMODEWEAVE_BENCH=ON
	cmake --build $(GPU) --target _core modeweave_tests modeweave_gpu_mttkrp modeweave_gpu_loops -- --quiet
	cp -r python/modeweave $(GPU)/site
	cmake --install $(GPU) --prefix $(GPU)/site >/dev/null
	$(GPU_PYTHON) -c "from modeweave import tubal; tubal.fft([[[1]]], device='cuda')"

gpu-test: gpu-build
	$(GPU_TESTS) --gtest_filter='*Gpu*'
	$(GPU_PYTHON) -m pytest -q --tb=short tests/python/test_tubal*.py tests/python/test_gpu.py -k 'cuda or test_gpu'

# Races are sought in the project's own kernels, on the tests that reach them all.
gpu-sanitize: gpu-build
	compute-sanitizer --error-exitcode 1 --tool memcheck $(GPU_TESTS) \
		--gtest_filter='*Gpu*:-*EveryLength*:*Recover*/GpuChunked:*Recover*/GpuStreamed'
	compute-sanitizer --error-exitcode 1 --tool racecheck --kernel-name kns=run_kernel $(GPU_TESTS) \
		--gtest_filter='*OnePanel*/GpuBatched:*Recover*/GpuBatched:*Gpu_order3:*Sparse*/Gpu'

gpu-bench: gpu-build
	$(GPU_PYTHON) bench/gpu.py $(KIT)/*.bitif --native $(GPU)/bench/native --json $(GPU_JSON) $(ARGS)
