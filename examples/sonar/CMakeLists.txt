# Sonar needs nothing of Weft's: it stands for a program that is traced as it is.
cmake_minimum_required(VERSION 3.22)
project(Sonar LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
find_package(Threads REQUIRED)

add_library(sonar_common STATIC common.c)
target_compile_definitions(sonar_common PUBLIC _GNU_SOURCE)
target_compile_options(sonar_common PUBLIC -fno-omit-frame-pointer)
target_link_libraries(sonar_common PUBLIC Threads::Threads m rt)

foreach(program sonar acquire beamform detect display)
    add_executable(sonar_${program} ${program}.c)
    set_target_properties(sonar_${program} PROPERTIES OUTPUT_NAME ${program})
    target_link_libraries(sonar_${program} PRIVATE sonar_common)
endforeach()
