/* The library searches all of an archive's locations for each one that it adds. So they are written in
 * batches, each by an archive of its own, which borrows the real one's folder. */
#include "export/otf2/locations.h"

#include "export/otf2/archive.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define BATCH_NAME "batch"

static OTF2_FlushType always_flush(G_GNUC_UNUSED void *data, G_GNUC_UNUSED OTF2_FileType type,
                                   G_GNUC_UNUSED OTF2_LocationRef location, G_GNUC_UNUSED void *writer,
                                   G_GNUC_UNUSED bool is_final) {
    return OTF2_FLUSH;
}

/* Writers and readers clear a whole chunk for each file, so chunks are as small as they may be. */
OTF2_Archive *otf2_create(const char *folder, const char *name, uint64_t definition_chunk_bytes) {
    static const OTF2_FlushCallbacks flushing = {always_flush};
    OTF2_Archive *archive =
        OTF2_Archive_Open(folder, name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN, definition_chunk_bytes,
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    return archive;
}

static void pass_folder(const LocationFiles *files, const char *from, const char *to) {
    g_autofree char *old_path = g_build_filename(files->folder, from, NULL);
    g_autofree char *new_path = g_build_filename(files->folder, to, NULL);
    if (rename(old_path, new_path) != 0)
        otf2_complain(g_strerror(errno));
}

void location_files_finish(LocationFiles *files) {
    if (!files->batch)
        return;
    OTF2_Archive_CloseEvtFiles(files->batch);
    OTF2_Archive_CloseDefFiles(files->batch);
    OTF2_Archive_Close(g_steal_pointer(&files->batch));
    pass_folder(files, BATCH_NAME, OTF2_DRAFT_NAME);
}

OTF2_EvtWriter *location_begin(LocationFiles *files) {
    if (files->next % OTF2_LOCATIONS_AT_A_TIME == 0) {
        location_files_finish(files);
        files->batch = otf2_create(files->folder, BATCH_NAME, files->definition_chunk_bytes);
        pass_folder(files, OTF2_DRAFT_NAME, BATCH_NAME);
        OTF2_Archive_OpenEvtFiles(files->batch);
        OTF2_Archive_OpenDefFiles(files->batch);
    }
    return OTF2_Archive_GetEvtWriter(files->batch, files->next);
}

static char *definitions_path(const LocationFiles *files, OTF2_LocationRef location) {
    return g_strdup_printf("%s/" BATCH_NAME "/%" G_GUINT64_FORMAT ".def", files->folder, location);
}

/* Readers want a file of definitions for each location. All are empty, so a batch shares one where it can. */
static void add_definitions(const LocationFiles *files, OTF2_LocationRef location) {
    g_autofree char *first = definitions_path(files, location - location % OTF2_LOCATIONS_AT_A_TIME);
    g_autofree char *own = definitions_path(files, location);
    if (link(first, own) != 0)
        OTF2_Archive_CloseDefWriter(files->batch, OTF2_Archive_GetDefWriter(files->batch, location));
}

uint64_t location_end(LocationFiles *files, OTF2_EvtWriter *writer) {
    uint64_t count = 0;
    OTF2_EvtWriter_GetNumberOfEvents(writer, &count);
    OTF2_Archive_CloseEvtWriter(files->batch, writer);
    add_definitions(files, files->next++);
    return count;
}
