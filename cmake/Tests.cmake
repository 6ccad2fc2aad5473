# CTest runs each tests/unit/test_*.c (label "unit") and each tests/e2e/test_*.py (label "e2e").

enable_testing()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(WEFT_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python that has pytest")

# The recorder is compiled again here, with the tool's sanitizers and with its test points.
# support/recorder_rig.c stands in for its link to the collector.
list(REMOVE_ITEM probe_sources ${linux_port}/link.c)
file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(weft_test_support STATIC ${support_sources} ${probe_sources})
target_include_directories(weft_test_support PUBLIC tests/unit include)
target_compile_options(weft_test_support PUBLIC -include ${PROJECT_SOURCE_DIR}/tests/unit/support/test_point.h)
target_link_libraries(weft_test_support PUBLIC weft_compare weft_run weft_query weft_render PkgConfig::CMOCKA)

# A program for each tests/FOLDER/PREFIX_NAME.c. It is run as a unit test, and given SEEDS/NAME if that is set.
function(weft_test_programs folder prefix library)
    cmake_parse_arguments(PARSE_ARGV 3 "" "" SEEDS "")
    file(GLOB sources CONFIGURE_DEPENDS tests/${folder}/${prefix}_*.c)
    foreach(source ${sources})
        get_filename_component(target ${source} NAME_WE)
        string(REGEX REPLACE "^${prefix}_" "" name ${target})
        string(REGEX REPLACE "^test_" "" test ${target})
        add_executable(${target} ${source})
        target_link_libraries(${target} PRIVATE ${library})
        set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
        add_test(NAME ${test} COMMAND ${target} $<$<BOOL:${_SEEDS}>:${_SEEDS}/${name}> COMMAND_EXPAND_LISTS)
        set_tests_properties(${test} PROPERTIES LABELS unit TIMEOUT 300)
    endforeach()
endfunction()

weft_test_programs(unit test weft_test_support)
include(cmake/Fuzz.cmake)

file(GLOB e2e_tests CONFIGURE_DEPENDS tests/e2e/test_*.py)
foreach(source ${e2e_tests})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "e2e_" name ${name})
    add_test(NAME ${name} COMMAND ${WEFT_PYTHON} -m pytest -q ${source} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES LABELS e2e RUN_SERIAL ON ENVIRONMENT WEFT_BUILD=${PROJECT_BINARY_DIR})
endforeach()

if(WEFT_SANITIZE)
    target_sources(weft_cli PRIVATE tests/sanitizer_options.c)
endif()
