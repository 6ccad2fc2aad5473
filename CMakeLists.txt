cmake_minimum_required(VERSION 3.22)
project(Weft VERSION 0.1.0 DESCRIPTION "Tells why a parallel program is slow or late" LANGUAGES C)

option(WEFT_TOOL "Build the weft command; without it, only the libraries that run inside programs" ON)
option(WEFT_WERROR "Treat warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers for the tool, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries, relative to the prefix")
include(GNUInstallDirs)

# The build tree is laid out like an installation, so `weft` finds its library the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(WEFT_PRELOAD_DIR ${CMAKE_INSTALL_LIBDIR}/weft)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral
                    $<$<BOOL:${WEFT_WERROR}>:-Werror>)

include(cmake/Recorder.cmake)
if(WEFT_TOOL)
    include(cmake/Tool.cmake)
endif()
include(cmake/Install.cmake OPTIONAL)
if(WEFT_TOOL)
    include(cmake/Tests.cmake OPTIONAL)
endif()
