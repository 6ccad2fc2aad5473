/* The domain of Weft's own errors. A message names the file, the place and, where there is one, the remedy.
 */
#ifndef WEFT_MODEL_ERROR_H
#define WEFT_MODEL_ERROR_H

#include <glib.h>

#define WEFT_ERROR g_quark_from_static_string("weft")

typedef enum WeftError {
    ERROR_FAILED,
    ERROR_USAGE,
    ERROR_NO_COMMAND,
    ERROR_CANNOT_EXECUTE
} WeftError;

/* Sets `error` and gives FALSE, to be returned. */
#define fail(error, ...) (g_set_error(error, WEFT_ERROR, ERROR_FAILED, __VA_ARGS__), FALSE)
#define fail_usage(error, ...) (g_set_error(error, WEFT_ERROR, ERROR_USAGE, __VA_ARGS__), FALSE)

#endif
