/* functions N: for -finstrument-functions. Prints fib(N), which calls `leaf` at the bottom. */
#include <stdio.h>
#include <stdlib.h>

static long leaf(long n) {
    return n;
}

static long fib(long n) {
    return n < 2 ? leaf(n) : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv) {
    printf("%ld\n", fib(argc > 1 ? strtol(argv[1], NULL, 10) : 0));
    return 0;
}
