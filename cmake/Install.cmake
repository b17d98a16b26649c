# Installs the library with its headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/oddsfit)
install(TARGETS oddsfit EXPORT oddsfit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT oddsfit NAMESPACE oddsfit:: FILE oddsfit-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(oddsfit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/oddsfit-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative, so that it is valid under any --prefix.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/oddsfit.pc.in oddsfit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/oddsfit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
