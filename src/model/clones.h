/* Compiles a hot function again for recent x86-64 processors, and picks at run time.
 *
 * Such a function is plain C, with loops of a fixed length that compilers turn into vector instructions, so
 * every processor runs the same logic.
 */
#ifndef WEFT_MODEL_CLONES_H
#define WEFT_MODEL_CLONES_H

/* ThreadSanitizer cannot run the resolver, which is called before it has started. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define VECTOR_CLONES
#endif

#endif
