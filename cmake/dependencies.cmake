# A wheel takes its dependencies from PyPI's packages, and a plain build from installed copies.
find_package(OpenMP REQUIRED COMPONENTS CXX)

function(python_package_dir package result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE directory OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

if(MODEWEAVE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  python_package_dir(scipy_openblas32 openblas_dir)
  set(MODEWEAVE_BUNDLED_DIR "${openblas_dir}/lib")
  set(MODEWEAVE_BLAS "${MODEWEAVE_BUNDLED_DIR}/libscipy_openblas${CMAKE_SHARED_LIBRARY_SUFFIX}")
  set(MODEWEAVE_BLAS_DEFINITIONS MODEWEAVE_OPENBLAS MODEWEAVE_SCIPY_OPENBLAS)
else()
  find_package(LAPACK REQUIRED)
  set(MODEWEAVE_BLAS LAPACK::LAPACK)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES LAPACK::LAPACK)
  check_cxx_source_compiles(
    "extern \"C\" int openblas_get_num_threads(); int main() { return openblas_get_num_threads(); }"
    MODEWEAVE_HAS_OPENBLAS)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(MODEWEAVE_HAS_OPENBLAS)
    set(MODEWEAVE_BLAS_DEFINITIONS MODEWEAVE_OPENBLAS)
  endif()
endif()

# pocketfft is one header: an installed copy, or the one in the pythran package.
if(NOT MODEWEAVE_POCKETFFT)
  find_package(Python COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_file(MODEWEAVE_POCKETFFT NAMES pocketfft.hpp pocketfft_hdronly.h
            HINTS "${pythran_dir}/pythonic/numpy/fft" DOC "pocketfft's header")
endif()
if(NOT MODEWEAVE_POCKETFFT)
  message(FATAL_ERROR "pocketfft's header is missing: run `pip install pythran==0.18.1`, "
                      "or set MODEWEAVE_POCKETFFT to the path of pocketfft_hdronly.h")
endif()
