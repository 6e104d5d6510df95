# The FPGA's simulator needs Verilator.

# Quiets what newer CMakes say about Verilator 5.006's package file.
set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
if(POLICY CMP0144)
  cmake_policy(SET CMP0144 NEW)
endif()
find_package(verilator 5 REQUIRED)

cmake_path(SET MODEWEAVE_RTL NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../hardware/rtl")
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
