file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(modeweave STATIC ${sources})
add_library(modeweave::modeweave ALIAS modeweave)
target_compile_features(modeweave PUBLIC cxx_std_20)
target_include_directories(modeweave
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
target_link_libraries(modeweave PRIVATE OpenMP::OpenMP_CXX ${MODEWEAVE_BLAS})
set_source_files_properties(core/blas.cpp PROPERTIES COMPILE_DEFINITIONS "${MODEWEAVE_BLAS_DEFINITIONS}")

# For the project's own targets, which may include its private headers.
add_library(modeweave_internals INTERFACE)
target_include_directories(modeweave_internals INTERFACE .)
target_link_libraries(modeweave_internals INTERFACE modeweave OpenMP::OpenMP_CXX)

function(add_kernels isa)
  add_library(modeweave_${isa} OBJECT cpu/simd/table.cpp)
  target_compile_definitions(modeweave_${isa} PRIVATE MODEWEAVE_ISA=${isa})
  target_compile_options(modeweave_${isa} PRIVATE -ffp-contract=fast ${ARGN})
  target_include_directories(modeweave_${isa} PRIVATE . ../include)
  target_sources(modeweave PRIVATE $<TARGET_OBJECTS:modeweave_${isa}>)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_kernels(avx2 ${avx2})
  add_kernels(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
endif()
