# The FPGA's host code is always built. Its simulator needs Verilator, and a real card XRT.
if(MODEWEAVE_FPGA)
  # Quiets what newer CMakes say about Verilator 5.006's package file.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
  if(POLICY CMP0144)
    cmake_policy(SET CMP0144 NEW)
  endif()
  find_package(verilator 5 QUIET)
  # Debian's pkg-config file for XRT has the wrong paths.
  find_path(MODEWEAVE_XRT_HEADERS xrt/xrt_kernel.h PATHS /opt/xilinx/xrt/include /usr/include/xrt NO_DEFAULT_PATH)
  find_path(MODEWEAVE_UUID_HEADERS uuid/uuid.h)
endif()
if(MODEWEAVE_FPGA AND MODEWEAVE_XRT_HEADERS AND MODEWEAVE_UUID_HEADERS)
  set(MODEWEAVE_HAS_XRT ON)
endif()

set(MODEWEAVE_RTL "${PROJECT_SOURCE_DIR}/hardware/rtl")
file(STRINGS "${MODEWEAVE_RTL}/files.f" MODEWEAVE_RTL_FILES)
list(TRANSFORM MODEWEAVE_RTL_FILES PREPEND "${MODEWEAVE_RTL}/")

# Makes an object library of the C++ class `name`, a model of module `top` with NAME=value parameters.
# Only the first has Verilator's runtime.
function(add_rtl_model name top)
  add_library(${name} OBJECT)
  list(TRANSFORM ARGN PREPEND -G OUTPUT_VARIABLE parameters)
  verilate(${name} PREFIX ${name} TOP_MODULE ${top} SOURCES ${MODEWEAVE_RTL_FILES}
           VERILATOR_ARGS ${parameters} --output-split 0 -fno-table)
  if(NOT name STREQUAL Vmttkrp)
    get_target_property(sources ${name} SOURCES)
    list(FILTER sources EXCLUDE REGEX "/verilated[a-z_]*\\.cpp$")
    set_target_properties(${name} PROPERTIES SOURCES "${sources}")
  endif()
  # Without the build's own path in it, a compiler cache can share the model between builds.
  target_compile_options(${name} PRIVATE -O1 -w "-fmacro-prefix-map=${PROJECT_BINARY_DIR}=.")
  set_target_properties(${name} PROPERTIES SYSTEM ON EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()
