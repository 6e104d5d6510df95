add_executable(modeweave_bench main.cpp coo.cpp csf.cpp hicoo.cpp limits.cpp balance.cpp)
target_link_libraries(modeweave_bench PRIVATE modeweave_internals)
# The baselines get all of this CPU's instructions, as the engine's kernels do at run time.
target_compile_options(modeweave_bench PRIVATE -march=native -ffp-contract=fast)
target_compile_definitions(modeweave_bench PRIVATE MODEWEAVE_ISA=native)

if(MODEWEAVE_HAS_CUDA)
  add_executable(modeweave_gpu_mttkrp gpu_mttkrp.cpp gpu_coo.cu)
  target_link_libraries(modeweave_gpu_mttkrp PRIVATE modeweave_internals)
  add_library(modeweave_gpu_loops MODULE gpu_loops.cu)
  target_link_libraries(modeweave_gpu_loops PRIVATE CUDA::cublas CUDA::cufft CUDA::cusolver)
endif()
