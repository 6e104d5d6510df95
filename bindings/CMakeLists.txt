python_package_dir(nanobind nanobind_dir)
find_package(nanobind CONFIG REQUIRED HINTS "${nanobind_dir}/cmake")

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../src/models/*/python/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE .)
get_target_property(runtime _core LINK_LIBRARIES)
list(FILTER runtime INCLUDE REGEX "^nanobind")
set_target_properties(${runtime} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(_core PRIVATE modeweave_internals)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/_libs")

install(TARGETS _core LIBRARY DESTINATION modeweave)
install(DIRECTORY "${MODEWEAVE_BUNDLED_DIR}/" DESTINATION modeweave/_libs
        PATTERN cmake EXCLUDE PATTERN pkgconfig EXCLUDE)
include(../cmake/licences.cmake)
