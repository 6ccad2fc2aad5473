#ifndef BENCH_FIB_H
#define BENCH_FIB_H

#include <stdint.h>

/* Recurses as the Fibonacci function does, and returns the number of calls that took. */
uint64_t fib(unsigned n);

#endif
