# Lists the losses' files in a header. So a new loss needs only its file, and its name in the Loss
# enumeration.
cmake_path(SET sources_dir NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../src")
file(GLOB losses RELATIVE "${sources_dir}" CONFIGURE_DEPENDS "${sources_dir}/objective/losses/*.hpp")
list(TRANSFORM losses REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" losses ${losses})
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/every_loss.hpp" CONTENT "${losses}")
include_directories("${PROJECT_BINARY_DIR}/generated")
