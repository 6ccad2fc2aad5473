/* otf2_profile ANCHOR: reads an archive with the OTF2 C library, and prints its number of events.
 *
 * It does the least that a profile needs, a count and a total time for each region, by the library's fastest
 * way: one location after another, with no merging by time. */
#include <err.h>
#include <inttypes.h>
#include <otf2/otf2.h>
#include <stdio.h>

enum {
    MOST_LOCATIONS = 64,
    REGION_SLOTS = 256
};

typedef struct Profile {
    OTF2_LocationRef locations[MOST_LOCATIONS];
    unsigned location_count;
    uint64_t counts[REGION_SLOTS];
    uint64_t total_ticks[REGION_SLOTS];
} Profile;

static OTF2_CallbackCode on_location(void *data, OTF2_LocationRef location, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events, OTF2_LocationGroupRef group) {
    (void)name, (void)type, (void)events, (void)group;
    Profile *profile = data;
    if (profile->location_count == MOST_LOCATIONS)
        return OTF2_CALLBACK_INTERRUPT;
    profile->locations[profile->location_count++] = location;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_enter(OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position,
                                  void *data, OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    (void)location, (void)position, (void)attributes;
    ((Profile *)data)->counts[region % REGION_SLOTS]++;
    ((Profile *)data)->total_ticks[region % REGION_SLOTS] -= time;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_leave(OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position,
                                  void *data, OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    (void)location, (void)position, (void)attributes;
    ((Profile *)data)->total_ticks[region % REGION_SLOTS] += time;
    return OTF2_CALLBACK_SUCCESS;
}

static void check(OTF2_ErrorCode code) {
    if (code != OTF2_SUCCESS)
        errx(1, "%s", OTF2_Error_GetDescription(code));
}

static void find_locations(OTF2_Reader *reader, Profile *profile) {
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    uint64_t count;
    check(OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location));
    check(OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, profile));
    check(OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count));
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    for (unsigned i = 0; i < profile->location_count; i++)
        check(OTF2_Reader_SelectLocation(reader, profile->locations[i]));
}

static uint64_t read_events(OTF2_Reader *reader, Profile *profile) {
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    check(OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, on_enter));
    check(OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, on_leave));
    check(OTF2_Reader_OpenEvtFiles(reader));
    uint64_t total = 0;
    for (unsigned i = 0; i < profile->location_count; i++) {
        OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, profile->locations[i]);
        uint64_t count;
        check(OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, profile));
        check(OTF2_Reader_ReadAllLocalEvents(reader, events, &count));
        total += count;
    }
    OTF2_EvtReaderCallbacks_Delete(callbacks);
    return total;
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: otf2_profile ANCHOR");
    OTF2_Reader *reader = OTF2_Reader_Open(argv[1]);
    if (!reader)
        errx(1, "cannot open %s", argv[1]);
    Profile profile = {0};
    check(OTF2_Reader_SetSerialCollectiveCallbacks(reader));
    find_locations(reader, &profile);
    printf("%" PRIu64 "\n", read_events(reader, &profile));
    check(OTF2_Reader_Close(reader));
    return 0;
}
