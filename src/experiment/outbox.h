/* Runs that their database could not take wait in a file of the user's, until it can. */
#ifndef WEFT_EXPERIMENT_OUTBOX_H
#define WEFT_EXPERIMENT_OUTBOX_H

#include "experiment/archive.h"

/* The SQLite database in which the runs for an address wait, whether or not it exists. To be freed. */
char *outbox_path(const char *address);

gboolean outbox_keep(const char *address, RunRecord *run, GError **error);

/* Moves the waiting runs to their database, and counts them. Those that it fails to move go on waiting. */
gboolean outbox_deliver(const char *address, Archive *archive, guint *count, GError **error);

/* Copies whole runs, a few at a time. `runs` were read from `from`. */
gboolean copy_runs(Archive *from, const GPtrArray *runs, Archive *to, GError **error);

#endif
