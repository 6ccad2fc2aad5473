/* The run database: a SQLite file, or a MySQL or MariaDB server.
 *
 * Each function is one transaction, so any number of processes may share a database. An Archive belongs to
 * one thread. Errors name the database; see connection.h for those that are worth another try.
 */
#ifndef WEFT_EXPERIMENT_ARCHIVE_H
#define WEFT_EXPERIMENT_ARCHIVE_H

#include "experiment/run_record.h"

#define DEFAULT_DATABASE "weft-runs.db"

/* Sets of the parts to read. */
#define WITH_PART(part) (1U << (part))
#define WITH_ALL_PARTS (WITH_PART(PART_COUNT) - 1)
#define WITH_ACCOUNTS \
    (WITH_PART(PART_PARAM) | WITH_PART(PART_WORKER) | WITH_PART(PART_PHASE) | WITH_PART(PART_CAUSE) | \
     WITH_PART(PART_RECIPE))

typedef struct Archive Archive;

/* What the user gave, or else $WEFT_DB, or else the default. */
const char *archive_address(const char *given);

/* Whether it is a server's, or that of a file which SQLite wrote. */
bool names_database(const char *address);

/* `address` is a path, or mysql://USER@HOST:PORT/DATABASE. */
Archive *archive_open(const char *address, bool creates, GError **error);
void archive_close(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_close)

/* Adds all or none, and sets their ids. A run that is there already is left as it is. */
gboolean archive_add(Archive *archive, RunRecord *const *runs, guint count, GError **error);

/* The runs of one experiment, or one run, or with neither all. */
typedef struct RunChoice {
    const char *experiment;
    int64_t id;
} RunChoice;

/* Of RunRecord, by rising id, with only the parts in the set. It may be empty. */
GPtrArray *archive_read(Archive *archive, RunChoice choice, unsigned parts, GError **error);

/* The same, but it fails if there are none, and says which experiments there are. */
GPtrArray *archive_read_some(Archive *archive, RunChoice choice, unsigned parts, GError **error);

/* Deletes all of these runs, or none. */
gboolean archive_delete(Archive *archive, const GPtrArray *runs, GError **error);

gboolean check_experiment_name(const char *name, GError **error);

#endif
