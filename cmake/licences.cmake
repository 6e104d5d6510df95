# The licence of everything that a wheel bundles, each taken from the copy that it was built with.

# Installs the first file that matches a pattern. `make wheel` refuses a wheel with a MISSING file.
function(bundle_licence name)
  foreach(pattern IN LISTS ARGN)
    file(GLOB found "${pattern}")
    if(found)
      list(GET found 0 first)
      file(REAL_PATH "${first}" first)
      install(FILES "${first}" DESTINATION modeweave/_libs RENAME LICENSE-${name})
      return()
    endif()
  endforeach()
  message(NOTICE "modeweave: the licence of ${name} was not found, so do not pass this build on.")
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/MISSING-LICENSE-${name}" "")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/MISSING-LICENSE-${name}" DESTINATION modeweave/_libs)
endfunction()

set(openblas_licence "${MODEWEAVE_BUNDLED_DIR}/../../scipy_openblas32-*/licenses/LICENSE*")
bundle_licence(openblas "${openblas_licence}")
bundle_licence(nanobind "${nanobind_dir}/../nanobind-*/licenses/LICENSE")
# These two headers begin with their licences.
bundle_licence(pocketfft "${MODEWEAVE_POCKETFFT}")
bundle_licence(robin_map "${nanobind_dir}/ext/robin_map/include/tsl/robin_map.h")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # OpenBLAS's file has the whole of the GPL and of GCC's runtime exception, which cover libgomp.
  bundle_licence(libgomp /usr/share/doc/libgomp1/copyright "${openblas_licence}")
else()
  bundle_licence(libomp /usr/share/doc/libomp*/copyright /usr/share/licenses/libomp*/LICENSE*)
endif()
if(MODEWEAVE_HAS_VERILATOR)
  bundle_licence(verilator "${VERILATOR_ROOT}/Artistic" "${VERILATOR_ROOT}/../doc/verilator/copyright"
                 "${VERILATOR_ROOT}/../licenses/verilator/*")
endif()
if(MODEWEAVE_HAS_CUDA)
  set(toolkit "${CUDAToolkit_BIN_DIR}/..")
  bundle_licence(cudart "${toolkit}/EULA.txt" "${toolkit}/*/nvidia_cuda_runtime*/licenses/License.txt"
                 "${toolkit}/../../nvidia_cuda_runtime*/licenses/License.txt"
                 /usr/share/doc/cuda-cudart-*/copyright /usr/share/doc/libcudart*/copyright)
endif()
