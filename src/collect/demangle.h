/* Turns the symbols of C++, Rust, Fortran and OpenMP compilers into the names that people wrote. The caller
 * frees each text. Thread-safe. */
#ifndef WEFT_COLLECT_DEMANGLE_H
#define WEFT_COLLECT_DEMANGLE_H

#include <glib.h>

/* The name of an OpenMP construct's body whose symbol does not tell where it came from. */
#define OUTLINED_CODE "OpenMP code"

/* A symbol that C could have too is read as Fortran's only if `in_fortran`. */
char *demangle(const char *symbol, gboolean in_fortran);

/* Whether `in_fortran` matters to this symbol. */
gboolean symbol_may_be_fortran(const char *symbol);

/* Whether only a file with Fortran in it would define or use this symbol. */
gboolean symbol_shows_fortran(const char *symbol);

char *symbol_without_parameters(const char *name);

/* GCC numbers a function's static variables: "lock.2". */
char *symbol_without_number(const char *name);

#endif
