/* Writes the files of an archive's locations, one location after another. */
#ifndef WEFT_EXPORT_OTF2_LOCATIONS_H
#define WEFT_EXPORT_OTF2_LOCATIONS_H

#include "import/otf2/library.h"

/* Set the first two members and zero the rest. The archive OTF2_DRAFT_NAME must be open in that folder. */
typedef struct LocationFiles {
    const char *folder;
    uint64_t definition_chunk_bytes;
    OTF2_Archive *batch;
    OTF2_LocationRef next;
} LocationFiles;

/* Failures here and below are left to otf2_complaint. */
OTF2_Archive *otf2_create(const char *folder, const char *name, uint64_t definition_chunk_bytes);

/* Begins the location `next`. */
OTF2_EvtWriter *location_begin(LocationFiles *files);

/* Gives its count of events. */
uint64_t location_end(LocationFiles *files, OTF2_EvtWriter *writer);

void location_files_finish(LocationFiles *files);

#endif
