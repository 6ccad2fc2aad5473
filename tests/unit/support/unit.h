/* cmocka, after the headers that it needs. */
#ifndef WEFT_TESTS_UNIT_H
#define WEFT_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* model/error.h has a macro of this name; fail_msg would expand it, so tests use assertions. */
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **unused_state)

#endif
