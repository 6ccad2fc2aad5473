/* What reading and writing OTF2 share: the library's errors, and its names for collectives. For one thread.
 */
#ifndef WEFT_IMPORT_OTF2_LIBRARY_H
#define WEFT_IMPORT_OTF2_LIBRARY_H

#include "wire/mpi.h"

#include <glib.h>
#include <otf2/otf2.h>

#define OTF2_NANOSECONDS UINT64_C(1000000000) /* as a resolution */

/* OTF2 has no notes, so each is a value of this parameter. */
#define OTF2_NOTE_PARAMETER "note"

enum {
    OTF2_LOCATIONS_AT_A_TIME = 1024 /* for one reader or writer, which searches all its others for each */
};

/* Keeps the library from printing, and forgets what it has complained of. */
void otf2_listen(void);

/* Adds a complaint of Weft's own. */
void otf2_complain(const char *why);

/* The first complaint since then, or null. */
const char *otf2_complaint(void);

StartKind otf2_collective_kind(OTF2_CollectiveOp operation);

/* The operation that a function of MPI does, or else the usual one of its kind. */
OTF2_CollectiveOp otf2_collective_of(const char *function, StartKind kind);

#endif
