# Each tests/fuzz/fuzz_NAME.c feeds one parser. With WEFT_SANITIZE=fuzzer-no-link,... libFuzzer drives it. Otherwise
# it is a unit test that replays tests/fuzz/seeds/NAME.

add_library(weft_fuzz_support STATIC tests/fuzz/fuzz.c)
target_link_libraries(weft_fuzz_support PUBLIC weft_experiment weft_compare weft_run weft_query weft_render)
target_link_options(weft_fuzz_support INTERFACE LINKER:--wrap=sorter_new,--wrap=workers_run)
if(WEFT_SANITIZE MATCHES fuzzer)
    target_link_options(weft_fuzz_support INTERFACE -fsanitize=fuzzer)
    # Clang alone objects to a null pointer plus 0, which is how every empty array ends.
    target_compile_options(weft_tool_settings INTERFACE -fno-sanitize=pointer-overflow)
else()
    target_sources(weft_fuzz_support PRIVATE tests/fuzz/replay.c)
endif()

weft_test_programs(fuzz fuzz weft_fuzz_support SEEDS ${PROJECT_SOURCE_DIR}/tests/fuzz/seeds)
target_sources(fuzz_frames PRIVATE tests/fuzz/rig_board.c)
target_sources(fuzz_memory PRIVATE tests/fuzz/rig_board.c)
