/* The sanitizers' settings for the `weft` command. In the environment they would reach traced programs too.
 *
 * A report ends with a status of its own, since tests expect 1 from Weft's ordinary failures.
 */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

/* When Weft traces itself, its own library is loaded before ASan's. */
const char *__asan_default_options(void) {
    return "exitcode=86:verify_asan_link_order=0";
}

const char *__ubsan_default_options(void) {
    return "exitcode=86:print_stacktrace=1";
}
