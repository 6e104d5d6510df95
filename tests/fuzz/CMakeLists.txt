# Without libFuzzer it is only compiled, so that it keeps up with the library.
add_library(modeweave_fuzz_target OBJECT parsers.cpp)
target_link_libraries(modeweave_fuzz_target PUBLIC modeweave_internals)
if(MODEWEAVE_FUZZ)
  add_executable(modeweave_fuzz)
  target_link_libraries(modeweave_fuzz PRIVATE modeweave_fuzz_target -fsanitize=fuzzer)
endif()
