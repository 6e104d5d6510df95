add_executable(modeweave_bench main.cpp coo.cpp csf.cpp hicoo.cpp limits.cpp balance.cpp)
target_link_libraries(modeweave_bench PRIVATE modeweave_internals)
# The baselines get all of this CPU's instructions, as the engine's kernels do at run time.
target_compile_options(modeweave_bench PRIVATE -march=native -ffp-contract=fast)
target_compile_definitions(modeweave_bench PRIVATE MODEWEAVE_ISA=native)
