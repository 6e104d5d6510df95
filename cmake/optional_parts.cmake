# CUDA's kernels, the FPGA's simulator and its driver each need a tool that may be missing, old or
# broken. Each is first tried in a project of its own, where a failure cannot stop this build.

# Sets MODEWEAVE_HAS_<part> or else MODEWEAVE_NO_<part>, a definition that holds the reason.
function(probe part option needs)
  set(folder "${PROJECT_BINARY_DIR}/probes/${part}")
  if(NOT ${option})
    set(reason "${option} was OFF")
  elseif(NOT MODEWEAVE_${part}_WORKS)
    set(settings "")
    foreach(name IN ITEMS CMAKE_MAKE_PROGRAM CMAKE_TOOLCHAIN_FILE
                          CMAKE_PREFIX_PATH CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS ${ARGN})
      if(DEFINED ${name})
        string(APPEND settings "set(${name} [==[${${name}}]==] CACHE STRING \"\")\n")
      endif()
    endforeach()
    file(REMOVE_RECURSE "${folder}")
    file(WRITE "${folder}/settings.cmake" "${settings}")
    execute_process(
      COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/probe" -B "${folder}"
              -G "${CMAKE_GENERATOR}" -C "${folder}/settings.cmake" -DPART=${part}
      OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed TIMEOUT 300)
    if(NOT failed)
      execute_process(COMMAND "${CMAKE_COMMAND}" --build "${folder}"
                      OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed TIMEOUT 600)
    endif()
    file(WRITE "${folder}.log" "${log}")
    if(NOT failed)
      set(MODEWEAVE_${part}_WORKS ON CACHE INTERNAL "")
    elseif(EXISTS "${folder}/reason.txt")
      file(READ "${folder}/reason.txt" reason)
      string(APPEND reason ". Install ${needs}, and then modeweave again")
    else()
      set(reason "CMake could not try it")
    endif()
  endif()
  if(reason)
    message(NOTICE "modeweave: ${part} is left out: ${reason}.")
    set(MODEWEAVE_HAS_${part} OFF PARENT_SCOPE)
    set(MODEWEAVE_NO_${part} "MODEWEAVE_NO_${part}=\"${reason}\"" PARENT_SCOPE)
  else()
    set(MODEWEAVE_HAS_${part} ON PARENT_SCOPE)
  endif()
endfunction()

probe(CUDA MODEWEAVE_CUDA "CUDA 12 or later with nvcc on PATH"
      CMAKE_CUDA_COMPILER CMAKE_CUDA_HOST_COMPILER CMAKE_CUDA_FLAGS CMAKE_CUDA_ARCHITECTURES CUDAToolkit_ROOT)
probe(VERILATOR MODEWEAVE_FPGA "Verilator 5" verilator_DIR VERILATOR_ROOT)
probe(XRT MODEWEAVE_FPGA "libxrt-dev and uuid-dev" MODEWEAVE_XRT_HEADERS)
foreach(part IN ITEMS CUDA VERILATOR XRT)
  if(MODEWEAVE_HAS_${part})
    string(TOLOWER ${part} name)
    include("${CMAKE_CURRENT_LIST_DIR}/${name}.cmake")
  endif()
endforeach()
