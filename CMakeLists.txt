cmake_minimum_required(VERSION 3.24)
project(modeweave VERSION 0.2.0 LANGUAGES CXX)

option(MODEWEAVE_PYTHON "Build the Python extension" OFF)
option(MODEWEAVE_CUDA "Build for NVIDIA GPUs if nvcc is found" ON)
option(MODEWEAVE_FPGA "Build the FPGA's simulator and driver if Verilator and XRT are found" ON)
option(MODEWEAVE_TESTS "Build the C++ tests" OFF)
option(MODEWEAVE_BENCH "Build the benchmark's baselines" OFF)
option(MODEWEAVE_FUZZ "Build the parsers' fuzzer, with Clang" OFF)
option(MODEWEAVE_SANITIZE "Build with ASan and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Nothing reads errno or the floating-point flags. Keeping those would stop loops with a choice in
# them from being vectorised, unless the CPU has AVX-512's masks.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-math-errno;-fno-trapping-math;-fopenmp-simd>")
# GCC takes the sources that are compiled together for headers.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(MODEWEAVE_SANITIZE)
  set(MODEWEAVE_CUDA OFF)  # The kernels run on the CPU, through the tests' driver.
  set(MODEWEAVE_FPGA OFF)  # The host's code runs against the HLS kernel.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  # With every pointer checked, GCC takes twice as long to compile. ASan sees most such faults.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options(-fno-sanitize=null,alignment,vptr,pointer-overflow,object-size
                        -fno-sanitize-address-use-after-scope)
    set(MODEWEAVE_KERNEL_FLAGS --param=asan-instrumentation-with-call-threshold=0)
  endif()
  add_compile_definitions(MODEWEAVE_SANITIZE _GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

if(MODEWEAVE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/optional_parts.cmake)
include(cmake/losses.cmake)
add_subdirectory(src)

if(MODEWEAVE_PYTHON)
  add_subdirectory(bindings)
else()
  include(cmake/install.cmake)
endif()
if(MODEWEAVE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples/cpp)
endif()
if(MODEWEAVE_FUZZ OR MODEWEAVE_TESTS)
  add_subdirectory(tests/fuzz)
endif()
if(MODEWEAVE_BENCH)
  add_subdirectory(bench/native)
endif()
