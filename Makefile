# Everything is installed into .venv and built under build/.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
PIP := $(BIN)/python -m pip install --quiet --no-compile --no-warn-conflicts
# Ninja would take this make's job slots for its own.
unexport MAKEFLAGS
# Modules are compiled as they are first imported, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE
EMULATORS := $(if $(filter x86_64,$(shell uname -m)),qemu-user g++-aarch64-linux-gnu)
FPGA_TOOLS := verilator libxrt-dev uuid-dev
NATIVE_TOOLS := libgtest-dev libopenblas-dev
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
CXX_FILES = $(shell find include src bindings tests bench examples hardware -name '*.[ch]pp' -o -name '*.cu')

# Installs those of the Debian packages $(1) that are missing.
debian = if ! command -v dpkg >/dev/null; then echo "Not Debian: install your system's $(1)"; \
	elif ! dpkg -s $(1) >/dev/null 2>&1; then $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends $(1) >/dev/null; fi

.PHONY: install wheel portable-wheel docs figures demo tubal-demo fpga-demo fpga-tools native native-all bench clean
.PHONY: test test-all test-tools quick test-cpp test-sanitize test-python test-thorough test-oldest test-torch
.PHONY: lint tidy format fuzz fuzzer

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1' build cmake ninja
	$(BIN)/python -c "import build; print(*build.ProjectBuilder('.').build_system_requires, sep='\n')" >.venv/build.txt
	$(PIP) -r .venv/build.txt
	touch $@

.venv/.group-%: .venv/.ready
	$(PIP) --group $*
	touch $@

install: .venv/.ready
	$(PIP) --no-build-isolation --editable . -Cbuild-dir=build/python -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

# Built with .venv off PATH, as a user's pip builds it. auditwheel then bundles the OpenMP runtime.
SOURCE ?= .
DIST ?= dist
BUILDER := $(BIN)/python
WHEEL_BUILD := build/wheel
wheel: .venv/.group-wheel
	rm -rf $(DIST)/unbundled
	PATH="$(subst $(BIN):,,$(PATH))" $(BUILDER) -m pip wheel --quiet --no-deps \
		--wheel-dir $(DIST)/unbundled -Cbuild-dir=$(WHEEL_BUILD) $(SOURCE)
	! $(BIN)/python -m zipfile --list $(DIST)/unbundled/*.whl | grep MISSING-LICENSE
	$(BIN)/auditwheel repair --wheel-dir $(DIST) $(DIST)/unbundled/*.whl

# For RHEL 8 and later. It needs micromamba, for a compiler that targets glibc 2.28. The wheel of
# Python 3.12 serves every later version too.
WHEEL_PYTHON ?= 3.12
TOOLCHAIN := $(CURDIR)/build/toolchain-$(WHEEL_PYTHON)
TARGET := $(TOOLCHAIN)/bin/$(shell uname -m)-conda-linux-gnu
$(TOOLCHAIN):
	micromamba create -qy -p $@ -c conda-forge python=$(WHEEL_PYTHON) pip libuuid \
		gxx_linux-$(subst x86_,,$(shell uname -m))=13 sysroot_linux-$(subst x86_,,$(shell uname -m))=2.28

portable-wheel: export CXX := $(TARGET)-g++
portable-wheel: export CUDAHOSTCXX := $(TARGET)-g++
portable-wheel: export CXXFLAGS := -idirafter $(TOOLCHAIN)/include
portable-wheel: export LDFLAGS := -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL
portable-wheel: export AUDITWHEEL_PLAT := manylinux_2_28_$(shell uname -m)
portable-wheel: fpga-tools .venv/.group-wheel | $(TOOLCHAIN)
	LD_LIBRARY_PATH=$(TOOLCHAIN)/lib $(MAKE) wheel BUILDER=$(TOOLCHAIN)/bin/python WHEEL_BUILD=$(TOOLCHAIN)/wheel

docs: .venv/.group-docs
	$(BIN)/mkdocs build

figures: install .venv/.group-test
	$(BIN)/python docs/figures.py

demo: install .venv/.group-demo
	$(BIN)/python examples/flights.py build/flights.csv
	$(BIN)/modeweave cp build/flights.csv --modes carrier,origin,dest,time:hour --rank 6

tubal-demo: install .venv/.group-demo
	$(BIN)/python examples/indian_pines.py build
	$(BIN)/modeweave tubal complete build/pines-half.npy --out build/pines-restored.npy \
		--reference build/pines.npy --picture build/pines.png

# Only its headers are wanted, for the HLS kernel's C simulation.
.venv/.hls4ml: .venv/.ready
	$(PIP) --no-deps hls4ml==1.3.1
	touch $@

fpga-tools:
	@$(call debian,$(FPGA_TOOLS))

fpga-demo: fpga-tools install .venv/.group-demo
	$(BIN)/python examples/flights.py build/flights.csv
	$(BIN)/modeweave cp build/flights.csv --modes tailnum,dest,time:1d --rank 8 --max-iters 10 --device fpga-sim

native: fpga-tools .venv/.hls4ml
	@$(call debian,$(NATIVE_TOOLS))
	cmake --preset test
	cmake --build build/test --target modeweave_tests --parallel $(shell nproc)

# With the benchmarks' programs, the examples, and the checks that the drivers link.
native-all: native
	cmake --build build/test --parallel $(shell nproc)

# The tests, the package and its wheel compile the same sources, so they share a cache.
test test-all: export CMAKE_CXX_COMPILER_LAUNCHER = ccache
test test-all: export CMAKE_CUDA_COMPILER_LAUNCHER = ccache
test test-all: export CXX := $(CXX)
test test-all: export CCACHE_DIR = $(CURDIR)/build/ccache
test test-all: export CCACHE_BASEDIR = /
test test-all: export CCACHE_SLOPPINESS = locale
test test-all: export CCACHE_IGNOREOPTIONS = -Werror --Werror=all-warnings
# The checks run side by side, so idle threads and processes must sleep, and not spin.
test test-all: export OMP_WAIT_POLICY = passive
test test-all: export OPENBLAS_THREAD_TIMEOUT = 4
test test-all: export MPIR_CVAR_ENABLE_HEAVY_YIELD = 1
SIDE_BY_SIDE = $(MAKE) --jobs=4 --keep-going --output-sync -o native -o native-all -o install
test: .venv/.hls4ml
	@$(call debian,ccache $(FPGA_TOOLS) $(NATIVE_TOOLS))
	$(MAKE) --jobs=2 native test-tools
	$(MAKE) install
	$(SIDE_BY_SIDE) test-python test-cpp lint

test-all: test
	@$(call debian,$(EMULATORS))
	$(MAKE) --jobs=2 -o native native-all .venv/.group-wheel
	$(SIDE_BY_SIDE) test-thorough test-sanitize test-oldest test-torch tidy

test-tools: .venv/.ready
	$(MAKE) .venv/.group-test .venv/.group-lint

TESTS ?= *
quick:
	cmake --build build/test --target modeweave_tests --parallel $(shell nproc)
	build/test/tests/cpp/modeweave_tests --gtest_brief=1 --gtest_filter='$(TESTS)'

test-cpp: native
	nice ctest --test-dir build/test --output-on-failure --tests-regex modeweave_tests

test-sanitize: native
	cmake --preset sanitize
	nice cmake --build build/sanitize --target modeweave_tests --parallel $(shell nproc)
	nice ctest --test-dir build/sanitize --output-on-failure

test-python: native install .venv/.group-test
	$(BIN)/pytest -m 'not thorough'

test-thorough: native-all install .venv/.group-test .venv/.group-wheel
	@$(call debian,$(EMULATORS))
	$(BIN)/pytest -m thorough

# The old packages come before the others on the path, so the engine need not be built again.
OLDEST := $(CURDIR)/build/oldest
test-oldest: install .venv/.group-test
	$(BIN)/python .ci/oldest.py >build/oldest.txt
	rm -rf $(OLDEST)
	$(PIP) --target $(OLDEST) --only-binary :all: -r build/oldest.txt
	PYTHONPATH=$(OLDEST) $(BIN)/pytest -p no:cacheprovider tests/python/test_table*.py tests/python/test_outputs.py

# With NVIDIA's libraries, PyTorch takes 5 GB, so it stays out of .venv.
build/torch/.ready: | .venv/.ready
	$(PIP) --upgrade --target $(@D) torch
	touch $@

test-torch: install .venv/.group-test build/torch/.ready
	PYTHONPATH=$(CURDIR)/build/torch $(BIN)/python -c 'import torch'
	PYTHONPATH=$(CURDIR)/build/torch $(BIN)/pytest -p no:cacheprovider tests/python/test_torch.py

# Needs Clang 16 or later, with libFuzzer and OpenMP. What it finds is saved in build/fuzz.
FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 600
fuzz: fuzz-tns fuzz-bin fuzz-bitif

fuzzer: install
	cmake --preset fuzz -DCMAKE_CXX_COMPILER=$(FUZZ_CXX)
	cmake --build build/fuzz
	$(BIN)/python tests/fuzz/seeds.py build/fuzz/corpus

fuzz-%: fuzzer
	cd build/fuzz && MODEWEAVE_FUZZ_FORMAT=$* tests/fuzz/modeweave_fuzz corpus/$* \
		-max_total_time=$(FUZZ_SECONDS) -timeout=5 -malloc_limit_mb=512 -artifact_prefix=$*-

# In the engine's generated stub, "fpga-sim" is no identifier, and an object may be anything.
STUB := python/modeweave/_core.pyi
lint: .venv/.group-lint install .venv/.group-test
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/python -m nanobind.stubgen -q -m modeweave._core -o $(STUB)
	sed -i -E '/fpga-sim/d; s/\bobject\b/Any/g; 1i # mypy: ignore-errors\nfrom typing import Any' $(STUB)
	$(BIN)/mypy

tidy: native-all install .venv/.group-lint
	nice -n 19 $(BIN)/python .ci/tidy.py

format: .venv/.group-lint
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: install native-all build/torch/.ready .venv/.group-bench
	@$(call debian,dict-gcide linux-doc opencv-doc)
	PYTHONPATH=$(CURDIR)/build/torch $(BIN)/python bench/redraw.py $(ARGS)

clean:
	rm -rf build .venv

include gpu.mk
