/* The importer of Chrome's trace-event JSON: it reads the file, and passes on each event's members. */
#include "import/conveyor.h"
#include "import/import.h"
#include "import/json_plain.h"
#include "import/trace_event_members.h"
#include "model/error.h"
#include "store/index.h"
#include "wire/mpi.h"

enum {
    PARCEL_BYTES = 128 << 10,
    MOST_EVENT_BYTES = 64 << 20
};

typedef struct Reading {
    EventImport *import; /* the conveyor's while it has parcels */
    Conveyor *conveyor;
    GString *parcel;
    JsonReader json;
    GString *key;
    GString *value;
    gboolean has_events;
    gboolean has_lost_event;
    int64_t non_events;
    int64_t base_ns;
    int64_t rank;
} Reading;

static inline __attribute__((always_inline)) Member member_named(const char *key, size_t length) {
#define X(NAME, text) \
    if (length == sizeof(text) - 1 && memcmp(key, text, sizeof(text) - 1) == 0) \
        return MEMBER_##NAME;
    MEMBERS(X)
#undef X
    return MEMBER_END;
}

static inline size_t member_size(size_t length) {
    return sizeof(MemberHead) + length + 1;
}

static inline void write_member(char *to, Member member, const char *text, size_t length) {
    *(MemberHead *)to = (MemberHead){member, (uint32_t)length};
    *(char *)mempcpy(to + sizeof(MemberHead), text, length) = 0;
}

static inline void put_member(GString *parcel, Member member, const char *text, size_t length) {
    write_member(text_extend(parcel, member_size(length)), member, text, length);
}

/* Takes the members that come next, as long as they are plain and the parcel need not grow. */
static inline void read_plain_members(JsonReader *json, GString *parcel) {
    char *to = parcel->str + parcel->len;
    const char *full = parcel->str + MIN(parcel->allocated_len, MOST_EVENT_BYTES);
    const char *at = json->at;
    gboolean is_first = json->is_first;
    PlainMember plain;
    for (const char *next; (next = past_plain_member(at, is_first, &plain)); at = next, is_first = FALSE) {
        Member member = member_named(plain.key, plain.key_length);
        if (member == MEMBER_END)
            continue;
        if ((member >= MEMBER_ARGS && plain.value_length > 0) ||
            (ptrdiff_t)member_size(plain.value_length) >= full - to)
            break;
        write_member(to, member, plain.value, plain.value_length);
        to += member_size(plain.value_length);
    }
    parcel->len = (size_t)(to - parcel->str);
    json->at = at;
    json->is_first = is_first;
}

static void read_member(Reading *reading, Member member) {
    GString *parcel = reading->parcel;
    text_extend(parcel, sizeof(MemberHead));
    size_t start = parcel->len;
    if (member >= MEMBER_ARGS)
        json_copy(&reading->json, parcel);
    else
        json_append_text(&reading->json, parcel);
    ((MemberHead *)(parcel->str + start))[-1] = (MemberHead){member, (uint32_t)(parcel->len - start)};
    text_extend(parcel, 1)[0] = 0;
    if (G_UNLIKELY(parcel->len > MOST_EVENT_BYTES))
        json_refuse(&reading->json, "an event is longer than the limit of 64 MB");
}

static void read_scoped_id(Reading *reading) {
    if (!json_enter(&reading->json, '{'))
        return;
    while (json_next_member(&reading->json, reading->key)) {
        put_member(reading->parcel, MEMBER_ID2, reading->key->str, reading->key->len);
        read_member(reading, MEMBER_ID);
    }
}

/* Sends or drains. Reading stops if the import is past a limit. */
static void convey(Reading *reading, gboolean (*how)(Conveyor *)) {
    if (!how(reading->conveyor))
        json_give_up(&reading->json);
    reading->parcel = conveyor_parcel(reading->conveyor);
}

/* `phase` is for an event that names none. An empty object is how some writers avoid a last comma. */
static void read_event(Reading *reading, char phase) {
    JsonReader *json = &reading->json;
    if (!json_enter(json, '{')) {
        reading->non_events += !json_has_stopped(json);
        return;
    }
    size_t start = reading->parcel->len;
    gboolean is_empty = json_peek(json) == '}';
    while (read_plain_members(json, reading->parcel), json_next_member(json, reading->key)) {
        Member member = member_named(reading->key->str, reading->key->len);
        if (member == MEMBER_END)
            json_skip(json);
        else if (member == MEMBER_ID2)
            read_scoped_id(reading);
        else
            read_member(reading, member);
    }
    if (json_has_stopped(json)) {
        reading->has_lost_event = TRUE;
        g_string_truncate(reading->parcel, start);
    } else if (!is_empty) {
        put_member(reading->parcel, MEMBER_END, &phase, 1);
    }
    if (reading->parcel->len >= PARCEL_BYTES)
        convey(reading, conveyor_send);
}

static void read_events(Reading *reading, char phase) {
    if (!json_enter(&reading->json, '['))
        return;
    reading->has_events = TRUE;
    while (json_next_item(&reading->json))
        read_event(reading, phase);
}

static void read_frames(Reading *reading) {
    convey(reading, conveyor_drain);
    event_read_frames(reading->import, &reading->json);
    if (reading->import->excess)
        json_give_up(&reading->json);
}

static void read_number(Reading *reading, int shift, int64_t *number) {
    if (json_read_text(&reading->json, reading->value))
        decimal_parse(reading->value->str, shift, number);
}

/* PyTorch's. */
static void read_distributed_info(Reading *reading) {
    if (!json_enter(&reading->json, '{'))
        return;
    while (json_next_member(&reading->json, reading->key)) {
        if (g_str_equal(reading->key->str, "rank"))
            read_number(reading, 0, &reading->rank);
        else
            json_skip(&reading->json);
    }
}

static void read_object(Reading *reading) {
    JsonReader *json = &reading->json;
    for (json_enter(json, '{'); json_next_member(json, reading->key);) {
        const char *key = reading->key->str;
        if (g_str_equal(key, "traceEvents"))
            read_events(reading, 0);
        else if (g_str_equal(key, "samples"))
            read_events(reading, 'P');
        else if (g_str_equal(key, "stackFrames"))
            read_frames(reading);
        else if (g_str_equal(key, "distributedInfo"))
            read_distributed_info(reading);
        else if (g_str_equal(key, "baseTimeNanoseconds"))
            read_number(reading, 0, &reading->base_ns);
        else if (g_str_equal(key, "beginningOfTime"))
            read_number(reading, 3, &reading->base_ns);
        else
            json_skip(json);
    }
}

/* Whether the file is a series of events without brackets around them, which its first object shows. */
static gboolean starts_with_event(Reading *reading) {
    g_auto(JsonReader) json = {reading->json.at, reading->json.end};
    if (!json_enter(&json, '{'))
        return FALSE;
    for (; json_next_member(&json, reading->key); json_skip(&json)) {
        if (g_str_equal(reading->key->str, "ph") || g_str_equal(reading->key->str, "traceEvents"))
            return g_str_equal(reading->key->str, "ph");
    }
    return FALSE;
}

static gboolean check_limits(const EventImport *import, const char *name, GError **error) {
    return !import->excess || fail(error, "%s has more %s", name, import->excess);
}

/* A file that was appended to has several values. */
static gboolean read_file(Reading *reading, const char *name, GError **error) {
    JsonReader *json = &reading->json;
    gboolean is_bare = reading->has_events = json_peek(json) == '{' && starts_with_event(reading);
    for (char first; (first = json_peek(json)) || json->at != json->end;) {
        if (is_bare && first == ',')
            json->at++;
        else if (is_bare && first == '{')
            read_event(reading, 0);
        else if (first == '[')
            read_events(reading, 0);
        else if (first == '{')
            read_object(reading);
        else
            json_refuse(json, "something follows the end of the JSON");
    }
    convey(reading, conveyor_drain);
    EventImport *import = reading->import;
    import->skipped += reading->non_events;
    if (!check_limits(import, name, error))
        return FALSE;
    if (json->error)
        return fail(error, "%s", json->error->message);
    if (!reading->has_events || (import->timed_events == 0 && import->skipped > 0))
        return fail(error,
                    "%s is JSON, but no trace: it needs a list of events with `ph` and `ts`, alone or as "
                    "`traceEvents`",
                    name);
    return TRUE;
}

static void record_facts(const Reading *reading) {
    const EventImport *import = reading->import;
    Sink *sink = import->sink;
    gboolean is_empty = import->latest_ns < import->origin_ns;
    int64_t end_ns = is_empty ? 0 : import->latest_ns - import->origin_ns;
    /* Older PyTorch gives a base and counts from 1970 all the same. */
    int64_t date_ns =
        is_empty ? 0 : import->origin_ns + (import->origin_ns < EARLIEST_DATE_NS ? reading->base_ns : 0);
    if (date_ns >= EARLIEST_DATE_NS)
        sink_fact(sink, FACT_REALTIME_ORIGIN, date_ns, NULL);
    sink_fact(sink, FACT_NO_WAITS, 1, NULL);
    sink_fact(sink, FACT_UNORDERED, import->unordered, NULL);
    sink_fact(sink, FACT_MENDED, reading->json.mended + reading->json.is_cut, NULL);
    sink_fact(sink, FACT_SKIPPED, import->skipped, NULL);
    if (reading->has_lost_event || reading->json.input->is_cut)
        SINK_RECORD(sink, GAP,
                    &(Gap){.start_ticks = end_ns, .end_ticks = end_ns, .lost = 1, .reason = GAP_OF_CUT});
    sink_fact(sink, FACT_UNREAD, import->unread, NULL);
    sink_fact(sink, FACT_SHORTENED, import->shortened, NULL);
}

static gboolean tell(Reading *reading, const char *name, GError **error) {
    EventImport *import = reading->import;
    for (guint i = 0; reading->rank >= 0 && reading->rank <= INT32_MAX && i < import->processes->len; i++)
        ((EventProcess *)import->processes->pdata[i])->rank = reading->rank;
    event_pair_halves(import);
    if (!import->excess && !sorter_check(import->halves, error))
        return FALSE;
    g_clear_pointer(&import->halves, sorter_free);
    if ((double)import->latest_ns - (double)import->origin_ns > (double)MAX_TICKS)
        return fail(error,
                    "%s has times that lie more than 70 years apart; `ts` and `dur` must be microseconds",
                    name);
    event_tell_rows(import);
    if (!check_limits(import, name, error))
        return FALSE;
    record_facts(reading);
    return sorter_check(import->items, error);
}

static gboolean feed(Input *input, Sink *sink, GError **error) {
    g_autoptr(EventImport) import = event_import_new(sink);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(Conveyor) conveyor = conveyor_new(event_take_parcel, import);
    Reading reading = {import, conveyor, conveyor_parcel(conveyor), json_of_input(input),
                       key,    value,    .rank = RANK_NONE};
    gboolean fed = read_file(&reading, input->name, error) && tell(&reading, input->name, error);
    json_clear(&reading.json);
    return fed;
}

static gboolean recognises(const Input *input) {
    static const char spaces[] = " \t\r\n";
    const char *first = input->at + strspn(input->at, spaces);
    if (*first != '[' && *first != '{')
        return FALSE;
    char second = first[1 + strspn(first + 1, spaces)];
    return !second || strchr(*first == '[' ? "{]" : "\"}", second);
}

const Importer trace_event_importer = {"trace-event JSON", recognises, feed};
