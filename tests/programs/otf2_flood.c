/* otf2_flood FOLDER regions|locations|texts COUNT: writes FOLDER/traces.otf2 with that many definitions, and
 * no events. The texts have a megabyte each, and ids that are not in order. */
#include <otf2/otf2.h>
#include <stdlib.h>
#include <string.h>

static char text[1000000];

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *writer,
                            bool last) {
    (void)data, (void)type, (void)location, (void)writer, (void)last;
    return OTF2_FLUSH;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    OTF2_Archive *archive = OTF2_Archive_Open(argv[1], "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                              1 << 20, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    static const OTF2_FlushCallbacks flushing = {flush, NULL};
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_GlobalDefWriter *out = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(out, 1000000, 0, 0, OTF2_UNDEFINED_TIMESTAMP);
    memset(text, 't', sizeof text - 1);
    for (uint32_t id = (uint32_t)atoi(argv[3]); id > 0; id--) {
        if (strcmp(argv[2], "regions") == 0)
            OTF2_GlobalDefWriter_WriteRegion(out, id, 0, 0, 0, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER, 0,
                                             0, 0, 0);
        else if (strcmp(argv[2], "locations") == 0)
            OTF2_GlobalDefWriter_WriteLocation(out, id, 0, OTF2_LOCATION_TYPE_CPU_THREAD, 0, 0);
        else
            OTF2_GlobalDefWriter_WriteString(out, id, text);
    }
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
