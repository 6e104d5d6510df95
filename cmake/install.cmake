include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/modeweave")
install(TARGETS modeweave modeweave_mpi EXPORT modeweave-targets)
install(DIRECTORY include/modeweave TYPE INCLUDE)
install(EXPORT modeweave-targets NAMESPACE modeweave:: DESTINATION "${package_dir}")
write_basic_package_version_file(modeweave-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/modeweave-config.cmake.in modeweave-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/modeweave-config.cmake"
              "${PROJECT_BINARY_DIR}/modeweave-config-version.cmake"
        DESTINATION "${package_dir}")
