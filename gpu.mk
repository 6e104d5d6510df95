# `make gpu-kit`, on a machine with a network, gathers in build/gpu-kit what a GPU's machine lacks.
# `make gpu-check` then needs only nvcc, CMake, Ninja, and Python with NumPy, SciPy, pytest,
# Hypothesis, PyTorch and CuPy.
KIT := $(CURDIR)/build/gpu-kit
GPU := $(CURDIR)/build/gpu
GPU_PYTHON := PYTHONPATH=$(GPU)/site $(PYTHON)
GPU_OUT ?= build/gpu-results
# Eight minutes from now, the build included, less a moment to write the page.
GPU_DEADLINE := $(shell echo $$(($$(date +%s) + 475)))
GPU_ARCH ?= native

.PHONY: gpu-kit gpu-check gpu-build

gpu-kit: install .venv/.group-test
	@$(call debian,libgtest-dev dict-gcide linux-doc)
	rm -rf $(KIT)
	grep -v scikit-build .venv/build.txt | xargs -d '\n' $(BIN)/pip download --quiet --no-deps --dest $(KIT)
	dpkg -L libgtest-dev | grep -E '\.(h|a|cmake)$$' | xargs cp --parents --target-directory $(KIT)
	$(BIN)/python bench/gpu_tensors.py $(KIT) $(ARGS)

gpu-check: gpu-build
	$(GPU_PYTHON) bench/gpu_check.py $(GPU) --out $(GPU_OUT) --deadline $(GPU_DEADLINE) \
		$(addprefix --tensor=,$(wildcard $(KIT)/*.bitif)) $(ARGS)

gpu-build:
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-compile --upgrade --target $(GPU)/site $(KIT)/*.whl
	PYTHONPATH=$(GPU)/site cmake -B $(GPU) -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH=$(KIT)/usr \
		-DPython_EXECUTABLE=$$(command -v $(PYTHON)) -DCMAKE_CUDA_ARCHITECTURES=$(GPU_ARCH) \
		-DMODEWEAVE_PYTHON=ON -DMODEWEAVE_TESTS=ON -DMODEWEAVE_BENCH=ON
	cmake --build $(GPU) --target _core modeweave_tests modeweave_gpu_mttkrp modeweave_gpu_loops -- --quiet
	cp -r python/modeweave $(GPU)/site
	cmake --install $(GPU) --prefix $(GPU)/site >/dev/null
