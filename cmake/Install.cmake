# The installation. Nothing in it holds its own path, so it can be moved.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set_target_properties(weft_static PROPERTIES EXPORT_NAME static)
add_library(Weft::weft ALIAS weft)
add_library(Weft::static ALIAS weft_static)

install(TARGETS weft weft_static EXPORT Weft)
install(TARGETS weft_preload LIBRARY DESTINATION ${WEFT_PRELOAD_DIR})
install(FILES include/weft.h TYPE INCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${WEFT_DOC_DIR})
install(FILES LICENSE RENAME copyright DESTINATION ${WEFT_DOC_DIR})
install(DIRECTORY docs examples DESTINATION ${WEFT_DOC_DIR} PATTERN out EXCLUDE)
if(WEFT_TOOL)
    install(TARGETS weft_cli)
endif()

install(EXPORT Weft NAMESPACE Weft:: FILE WeftTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/WeftConfig.cmake ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH prefix_from_pkgconfig /prefix/${pkgconfig_dir} /prefix)
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${pkgconfig_dir})
