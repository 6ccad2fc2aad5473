/* The option --deadline, for the commands that record or show jobs. */
#ifndef WEFT_CLI_DEADLINES_H
#define WEFT_CLI_DEADLINES_H

#include "analysis/analysis.h"

extern char **deadline_texts;

#define DEADLINE_OPTION \
    { \
        "deadline", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &deadline_texts, \
            "The deadline of a job, thread, program, region or function; may be repeated", "NAME=DURATION" \
    }

/* What the option said, from each name to its int64_t ns. Null if it is malformed. */
GHashTable *deadlines_read(GError **error);

/* Warns if the recording turned out to lack one of these names. */
void deadlines_check_recorded(GHashTable *deadlines, const char *path);

/* Hands what the option said to an analysis that has not been asked anything yet. */
gboolean deadlines_apply(Analysis *analysis, GError **error);

#endif
