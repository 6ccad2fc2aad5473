/* Starts the file of a new trace, readable by its owner alone and marked as still being written. */
#ifndef WEFT_RUN_TRACE_FILE_H
#define WEFT_RUN_TRACE_FILE_H

#include "model/sink.h"

#include <glib.h>

/* Replaces `requested`; if that is null, picks an unused name after `command`. Returns the descriptor, or -1.
 */
int trace_file_create(const char *requested, const char *command, char **path, GError **error);

/* `deadlines` maps a name to its int64_t ns, and may be null. */
void trace_file_note_deadlines(Sink *file, GHashTable *deadlines);

#endif
