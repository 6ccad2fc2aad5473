# The `weft` command: a library for each folder of src/, linked to the folders that it may use.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.70)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(TRACEEVENT REQUIRED IMPORTED_TARGET libtraceevent)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(weft_tool_settings INTERFACE)
target_include_directories(weft_tool_settings INTERFACE src)
target_link_libraries(weft_tool_settings INTERFACE PkgConfig::GLIB Threads::Threads m)
if(WEFT_SANITIZE)
    target_compile_options(weft_tool_settings INTERFACE -fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all
                                                        -fno-omit-frame-pointer)
    target_link_options(weft_tool_settings INTERFACE -fsanitize=${WEFT_SANITIZE})
endif()

function(weft_folder name)
    file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
    add_library(weft_${name} STATIC ${sources})
    target_link_libraries(weft_${name} PUBLIC weft_tool_settings ${ARGN})
endfunction()

weft_folder(model)
weft_folder(store weft_model PkgConfig::ZSTD PkgConfig::XXHASH)
weft_folder(collect weft_model PkgConfig::DW PkgConfig::ELF PkgConfig::TRACEEVENT PkgConfig::XXHASH stdc++)
weft_folder(analysis weft_store)
weft_folder(render weft_model PkgConfig::YAJL ${CSV_LIBRARY})
weft_folder(query weft_analysis PkgConfig::SQLITE)
weft_folder(run weft_collect weft_analysis)

target_sources(weft_run PRIVATE $<TARGET_OBJECTS:weft_launch>)
file(RELATIVE_PATH preload_from_bin /${CMAKE_INSTALL_BINDIR} /${WEFT_PRELOAD_DIR})
target_compile_definitions(weft_run PRIVATE WEFT_PRELOAD_FROM_BIN="${preload_from_bin}"
                                            WEFT_PRELOAD_NAME="$<TARGET_FILE_NAME:weft_preload>")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(weft_cli ${cli_sources})
target_compile_definitions(weft_cli PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_cli PRIVATE weft_run weft_query weft_render PkgConfig::EDIT)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
add_dependencies(weft_cli weft_preload)
