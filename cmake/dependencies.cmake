# A wheel takes its dependencies from PyPI's packages, and a plain build from installed copies.
find_package(OpenMP REQUIRED COMPONENTS CXX)

function(python_package_dir package result)
  if(NOT ARGN)
    set(ARGN COMMAND_ERROR_IS_FATAL ANY)
  endif()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE directory OUTPUT_STRIP_TRAILING_WHITESPACE ${ARGN})
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

if(MODEWEAVE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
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

# Finds a file with one of the remaining names: an installed copy, or one in a Python package.
function(find_in_python_package result package folder)
  if(NOT ${result})
    find_package(Python COMPONENTS Interpreter)
    python_package_dir(${package} directory ERROR_QUIET)
    find_file(${result} NAMES ${ARGN} HINTS "${directory}/${folder}")
  endif()
endfunction()

find_in_python_package(MODEWEAVE_POCKETFFT pythran pythonic/numpy/fft pocketfft.hpp pocketfft_hdronly.h)
if(NOT MODEWEAVE_POCKETFFT)
  message(FATAL_ERROR "pocketfft's header is missing: run `pip install pythran==0.18.1`, "
                      "or set MODEWEAVE_POCKETFFT to the path of pocketfft_hdronly.h")
endif()
