/* Compiles a hot function once more for recent x86-64 processors, and picks at run time. */
#ifndef WEFT_STORE_VECTORS_H
#define WEFT_STORE_VECTORS_H

#include <stdint.h>

/* ThreadSanitizer cannot run the resolver, which is called before it has started. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTOR_CLONES
#endif

typedef uint64_t Words4 __attribute__((vector_size(32), aligned(8), may_alias));

#endif
