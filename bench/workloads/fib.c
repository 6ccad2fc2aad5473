/* The only file that is compiled with -finstrument-functions. */
#include "fib.h"

__attribute__((noinline)) uint64_t fib(unsigned n) {
    return n < 2 ? 1 : 1 + fib(n - 1) + fib(n - 2);
}
