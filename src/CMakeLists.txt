# A device that is off is not compiled, except for the tests, which emulate it.
set(cuda backends/cuda/absent/*.cpp)
if(MODEWEAVE_HAS_CUDA OR MODEWEAVE_TESTS)
  set(cuda backends/cuda/*.cpp backends/cuda/tubal/*.cpp)
endif()
set(fpga backends/fpga/absent/*.cpp)
if(MODEWEAVE_HAS_VERILATOR OR MODEWEAVE_HAS_XRT OR MODEWEAVE_TESTS)
  set(fpga backends/fpga/*.cpp)
endif()
file(GLOB sources CONFIGURE_DEPENDS */*.cpp objective/prox/*.cpp models/*/*.cpp backends/distributed/*.cpp ${fpga}
     backends/cpu/*.cpp backends/cpu/tubal/*.cpp backends/cpu/fibers/*.cpp)
# These only direct the loops that are elsewhere, so optimising them hard would only slow the build.
file(GLOB directing CONFIGURE_DEPENDS api/*.cpp solve/*.cpp models/*/solvers/*.cpp models/*/moves/*.cpp ${cuda})
list(REMOVE_ITEM sources ${directing})
add_library(modeweave_directing OBJECT ${directing})
target_include_directories(modeweave_directing PRIVATE . ../include)
target_compile_options(modeweave_directing PRIVATE $<$<CONFIG:Release>:-O1>)
add_library(modeweave STATIC ${sources} $<TARGET_OBJECTS:modeweave_directing>)
add_library(modeweave::modeweave ALIAS modeweave)

# Each folder is compiled as one file, since the standard headers take longer than most sources.
# For the same reason, the small folders in each of these patterns are compiled together.
set(small_folders "core|dense|engine|objective/.*" "solve|models/.*/(moves|solvers)" "backends/cuda.*"
    "backends/cpu/.*|backends/fpga.*|backends/distributed" "models/(complete|ranker)"
    "models/(complex|coupled|npls|parafac2|train)" "models/(tubal|tucker)")
foreach(source IN LISTS sources directing)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  foreach(pattern IN LISTS small_folders)
    if(folder MATCHES "^(${pattern})$")
      set(folder "${pattern}")
      break()
    endif()
  endforeach()
  string(MAKE_C_IDENTIFIER "${folder}" group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_target_properties(modeweave modeweave_directing PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_compile_features(modeweave PUBLIC cxx_std_20)
target_include_directories(modeweave
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
target_link_libraries(modeweave PRIVATE OpenMP::OpenMP_CXX ${MODEWEAVE_BLAS})
set_source_files_properties(core/blas.cpp core/lapack.cpp
  PROPERTIES COMPILE_DEFINITIONS "${MODEWEAVE_BLAS_DEFINITIONS}")

# MPI is needed only by the programs that link this.
add_library(modeweave_mpi INTERFACE)
add_library(modeweave::mpi ALIAS modeweave_mpi)
set_target_properties(modeweave_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(modeweave_mpi INTERFACE modeweave MPI::MPI_CXX)

# For the project's own targets, which may include its private headers.
add_library(modeweave_internals INTERFACE)
target_include_directories(modeweave_internals INTERFACE .)
target_link_libraries(modeweave_internals INTERFACE modeweave OpenMP::OpenMP_CXX)

# A copy has the same path in every build, as a compiler cache needs.
set(pocketfft_dir ${CMAKE_CURRENT_BINARY_DIR}/pocketfft)
configure_file(${MODEWEAVE_POCKETFFT} ${pocketfft_dir}/pocketfft.hpp COPYONLY)
function(add_kernels isa)
  add_library(modeweave_${isa} OBJECT backends/cpu/simd/table.cpp backends/cpu/simd/lane_table.cpp
                                      backends/cpu/simd/fiber_table.cpp)
  target_compile_definitions(modeweave_${isa} PRIVATE MODEWEAVE_ISA=${isa} MODEWEAVE_POCKETFFT=<pocketfft.hpp>)
  target_include_directories(modeweave_${isa} SYSTEM PRIVATE ${pocketfft_dir})
  target_compile_options(modeweave_${isa} PRIVATE -ffp-contract=fast ${MODEWEAVE_KERNEL_FLAGS} ${ARGN})
  target_include_directories(modeweave_${isa} PRIVATE . ../include)
  target_sources(modeweave PRIVATE $<TARGET_OBJECTS:modeweave_${isa}>)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_kernels(avx2 ${avx2})
  add_kernels(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
endif()

# `modeweave devices` says why a part was left out.
target_compile_definitions(modeweave_directing PRIVATE ${MODEWEAVE_NO_CUDA})
if(NOT MODEWEAVE_HAS_VERILATOR OR NOT MODEWEAVE_HAS_XRT)
  set_source_files_properties(backends/fpga/backends.cpp backends/fpga/absent/backends.cpp
    PROPERTIES COMPILE_DEFINITIONS "${MODEWEAVE_NO_VERILATOR};${MODEWEAVE_NO_XRT}")
endif()

if(MODEWEAVE_HAS_CUDA)
  add_library(modeweave_kernels OBJECT backends/cuda/nvidia/launch.cu)
  target_include_directories(modeweave_kernels PRIVATE . ../include)
  set_target_properties(modeweave_kernels PROPERTIES CUDA_STANDARD 20)
  target_compile_options(modeweave_kernels PRIVATE ${MODEWEAVE_NVCC_FLAGS})
  if(CMAKE_CUDA_ARCHITECTURES STREQUAL "80-real;90")
    # One PTX serves both cards, which halves the work of nvcc's front end.
    set_target_properties(modeweave_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
    target_compile_options(modeweave_kernels PRIVATE "--generate-code=arch=compute_80,code=[compute_80,sm_80,sm_90]")
  endif()
  # CMake's own flag is two words, which a compiler cache cannot be told to ignore.
  set_target_properties(modeweave_kernels PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
  if(CMAKE_COMPILE_WARNING_AS_ERROR)
    target_compile_options(modeweave_kernels PRIVATE --Werror=all-warnings)
  endif()

  file(GLOB driver_sources CONFIGURE_DEPENDS backends/cuda/nvidia/*.cpp)
  # The toolkit's own variable follows cudart, which may be linked into another folder.
  cmake_path(GET CUDA_cublas_LIBRARY PARENT_PATH cuda_libraries)
  add_library(modeweave_cuda_driver OBJECT ${driver_sources})
  target_compile_definitions(modeweave_cuda_driver PRIVATE MODEWEAVE_CUDA_LIBRARIES="${cuda_libraries}")
  target_compile_options(modeweave_cuda_driver PRIVATE -O1)
  target_include_directories(modeweave_cuda_driver PRIVATE . ../include)
  target_link_libraries(modeweave_cuda_driver PRIVATE CUDA::cudart_static)
  set_target_properties(modeweave_cuda_driver PROPERTIES UNITY_BUILD ON)
  target_sources(modeweave PRIVATE $<TARGET_OBJECTS:modeweave_cuda_driver> $<TARGET_OBJECTS:modeweave_kernels>)
  target_link_libraries(modeweave PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})

  if(MODEWEAVE_TESTS)
    # Has the linker check every routine that the library looks up at run time.
    add_library(modeweave_cuda_linked SHARED ${driver_sources} $<TARGET_OBJECTS:modeweave_kernels>)
    target_compile_definitions(modeweave_cuda_linked PRIVATE MODEWEAVE_CUDA_LINKED MODEWEAVE_CUDA_LIBRARIES="")
    target_include_directories(modeweave_cuda_linked PRIVATE . ../include)
    target_link_libraries(modeweave_cuda_linked 
      PRIVATE CUDA::cudart_static CUDA::cuda_driver CUDA::cublas CUDA::cufft CUDA::cusolver)
    target_link_options(modeweave_cuda_linked PRIVATE LINKER:--no-undefined)
  endif()
endif()

if(MODEWEAVE_HAS_VERILATOR)
  add_rtl_model(Vmttkrp mttkrp_core)
  add_library(modeweave_simulator OBJECT backends/fpga/cards/simulator.cpp)
  target_include_directories(modeweave_simulator PRIVATE . ../include)
  target_link_libraries(modeweave_simulator PRIVATE Vmttkrp)
  target_sources(modeweave PRIVATE $<TARGET_OBJECTS:modeweave_simulator> $<TARGET_OBJECTS:Vmttkrp>)
endif()

if(MODEWEAVE_HAS_XRT)
  target_sources(modeweave PRIVATE backends/fpga/cards/xrt_card.cpp)
  set_property(SOURCE backends/fpga/cards/xrt_card.cpp PROPERTY COMPILE_OPTIONS -isystem "${MODEWEAVE_XRT_HEADERS}")
  target_link_libraries(modeweave PRIVATE ${CMAKE_DL_LIBS})

  if(MODEWEAVE_TESTS)
    # As for CUDA.
    add_library(modeweave_xrt_linked SHARED backends/fpga/cards/xrt_card.cpp)
    target_compile_definitions(modeweave_xrt_linked PRIVATE MODEWEAVE_XRT_LINKED)
    target_include_directories(modeweave_xrt_linked PRIVATE . ../include)
    target_link_directories(modeweave_xrt_linked PRIVATE "${MODEWEAVE_XRT_HEADERS}/../lib")
    target_link_libraries(modeweave_xrt_linked PRIVATE xrt_coreutil)
    target_link_options(modeweave_xrt_linked PRIVATE LINKER:--no-undefined)
  endif()
endif()
