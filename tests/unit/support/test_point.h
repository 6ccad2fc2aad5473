/* Comes before every file of the unit tests, so that a test can interrupt a write at each of its steps. */
#ifndef WEFT_TESTS_TEST_POINT_H
#define WEFT_TESTS_TEST_POINT_H

extern __thread void (*at_test_point)(void);

#define WRITER_TEST_POINT() (at_test_point ? at_test_point() : (void)0)

#endif
