/* The OTF2 library's writer, with a location for each thread, timed by the CPU's counter. It keeps 128 MB of
 * each thread's events in memory before it writes any. Only the locations are defined. */
#include "wire/clock.h"

#include <err.h>
#include <otf2/OTF2_Pthread_Locks.h>
#include <otf2/otf2.h>

static OTF2_Archive *archive;
static __thread OTF2_EvtWriter *own_writer;

/* OTF2 wants the region on leaving too. Programs know it there, so the cheapest way to recall it is fair. */
static __thread OTF2_RegionRef last_region;

#define PROBES_NEED_SETUP
#define PROBE_BEGIN(region) OTF2_EvtWriter_Enter(own_writer, NULL, clock_counter(), last_region = (region))
#define PROBE_END() OTF2_EvtWriter_Leave(own_writer, NULL, clock_counter(), last_region)

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool is_final) {
    (void)data, (void)type, (void)location, (void)caller, (void)is_final;
    return OTF2_FLUSH;
}

static void probes_open(const char *directory, unsigned threads) {
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    archive =
        OTF2_Archive_Open(directory, "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                          OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!archive || OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL) != OTF2_SUCCESS ||
        OTF2_Archive_SetSerialCollectiveCallbacks(archive) != OTF2_SUCCESS ||
        OTF2_Pthread_Archive_SetLockingCallbacks(archive, NULL) != OTF2_SUCCESS ||
        OTF2_Archive_OpenEvtFiles(archive) != OTF2_SUCCESS)
        errx(1, "cannot create an archive in %s", directory);
    OTF2_GlobalDefWriter *definitions = OTF2_Archive_GetGlobalDefWriter(archive);
    for (unsigned i = 0; i < threads; i++)
        OTF2_GlobalDefWriter_WriteLocation(definitions, i, OTF2_UNDEFINED_STRING,
                                           OTF2_LOCATION_TYPE_CPU_THREAD, 0, OTF2_UNDEFINED_LOCATION_GROUP);
}

static void probes_enter(unsigned thread) {
    own_writer = OTF2_Archive_GetEvtWriter(archive, thread);
    if (!own_writer)
        errx(1, "cannot create a writer");
}

static void probes_close(void) {
    if (OTF2_Archive_Close(archive) != OTF2_SUCCESS)
        errx(1, "cannot write the archive");
}
