/* Creates the file of a new trace, readable by its owner alone and marked as still being written. */
#ifndef WEFT_RUN_TRACE_FILE_H
#define WEFT_RUN_TRACE_FILE_H

#include <glib.h>

/* Replaces `requested`; if that is null, picks an unused name after `command`. Returns the descriptor, or -1.
 */
int trace_file_create(const char *requested, const char *command, char **path, GError **error);

#endif
