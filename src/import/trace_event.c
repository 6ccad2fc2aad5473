/* The importer of Chrome's trace-event JSON: it reads the file, and turns each event into items. */
#include "import/import.h"
#include "import/trace_event_parts.h"
#include "model/error.h"
#include "model/units.h"
#include "store/index.h"
#include "wire/mpi.h"

#include <math.h>

/* The members of an event that are kept as texts, the commonest first. X(NAME, key) */
#define MEMBERS(X) \
    X(PH, "ph") \
    X(TS, "ts") \
    X(NAME, "name") \
    X(PID, "pid") \
    X(TID, "tid") \
    X(CAT, "cat") \
    X(DUR, "dur") \
    X(ARGS, "args") \
    X(ID, "id") \
    X(ID2, "id2") \
    X(SCOPE, "scope") \
    X(TDUR, "tdur") X(SF, "sf") X(BIND_ID, "bind_id") X(FLOW_IN, "flow_in") X(FLOW_OUT, "flow_out")

typedef enum Member {
#define X(NAME, key) MEMBER_##NAME,
    MEMBERS(X)
#undef X
    MEMBER_COUNT
} Member;

typedef struct Reading {
    EventImport *import;
    JsonReader json;
    GString *members[MEMBER_COUNT];
    GString *key;
    GString *value;
    GString *text;
    gboolean has_local_id;
    gboolean has_global_id;
    gboolean has_events;
    gboolean has_lost_event;
    int64_t timed_events;
    int64_t position;
    int64_t ns;
    int64_t base_ns;
    int64_t rank;
    int64_t unordered;
    int64_t unread; /* events of kinds that Weft has no place for */
} Reading;

#define MEMBER(reading, NAME) ((reading)->members[MEMBER_##NAME])

static inline Member member_named(const GString *key) {
#define X(NAME, text) \
    if (key->len == sizeof(text) - 1 && memcmp(key->str, text, sizeof(text) - 1) == 0) \
        return MEMBER_##NAME;
    MEMBERS(X)
#undef X
    return MEMBER_COUNT;
}

static Row *thread_of(Reading *reading) {
    return event_thread(reading->import, MEMBER(reading, PID), MEMBER(reading, TID));
}

/* Writers give complete events in the order of their starts or of their ends, and either is in order. */
static void add(Reading *reading, Row *row, Item item, const uint64_t *words, size_t count) {
    item.row = row->index;
    reading->unordered += reading->ns < row->read_ns && item.end_ns < row->read_end_ns;
    row->read_ns = reading->ns;
    row->read_end_ns = item.end_ns;
    event_add(reading->import, reading->ns, reading->position, item, words, count);
}

static void add_instant(Reading *reading, WireOp op, const char *name, const uint64_t *words, size_t count) {
    uint32_t site = event_site(reading->import, (Site){.op = op, name});
    add(reading, thread_of(reading), (Item){.site = site, .kind = ITEM_INSTANT, reading->ns}, words, count);
}

/* Looks for a member of the event's arguments, and leaves it in `value`. */
static gboolean find_arg(Reading *reading, const char *name) {
    g_auto(JsonReader) args = json_of_text(MEMBER(reading, ARGS));
    for (gboolean is_object = json_enter(&args, '{'); is_object && json_next_member(&args, reading->key);
         json_skip(&args)) {
        if (g_str_equal(reading->key->str, name))
            return json_read_text(&args, reading->value) && reading->value->len > 0;
    }
    return FALSE;
}

/* An id that is a number stays one, so that it can be recognised as a message's tag. */
static uint64_t flow_id(const Reading *reading, const GString *id) {
    gboolean is_hex = g_str_has_prefix(id->str, "0x");
    guint64 number;
    if (reading->has_local_id)
        return hash_text(id, hash_text(MEMBER(reading, PID), 0)) >> 1;
    return g_ascii_string_to_unsigned(id->str + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX, &number,
                                      NULL)
               ? number
               : hash_text(id, 0) >> 1;
}

static void add_flow(Reading *reading, const char *channel, const GString *id, gboolean arrives,
                     gboolean leaves) {
    int64_t bytes = 0;
    if (find_arg(reading, "bytes"))
        decimal_parse(reading->value->str, 0, &bytes);
    const uint64_t words[] = {flow_id(reading, id), (uint64_t)MAX(bytes, 0)};
    if (arrives)
        add_instant(reading, OP_RECEIVE, channel, words, G_N_ELEMENTS(words));
    if (leaves)
        add_instant(reading, OP_SEND, channel, words, G_N_ELEMENTS(words));
}

static void add_span(Reading *reading, Row *row, ItemKind kind, int64_t end_ns, uint64_t key) {
    uint64_t words[WIRE_MAX_ARGS];
    uint32_t count = event_pack_args(reading->import, words, MEMBER(reading, ARGS), NULL);
    uint32_t site = event_site(
        reading->import,
        (Site){.op = OP_REGION, MEMBER(reading, NAME)->str, .category = MEMBER(reading, CAT)->str});
    add(reading, row, (Item){.site = site, .kind = kind, end_ns, key}, words, count);
    if (kind != ITEM_COMPLETE || end_ns == NEVER_ENDS)
        event_count_open(reading->import, kind != ITEM_END, count);
    if (G_UNLIKELY(MEMBER(reading, BIND_ID)->len > 0))
        add_flow(reading, "flow", MEMBER(reading, BIND_ID),
                 g_str_equal(MEMBER(reading, FLOW_IN)->str, "true"),
                 g_str_equal(MEMBER(reading, FLOW_OUT)->str, "true"));
}

static void add_on_thread(Reading *reading, ItemKind kind, int64_t end_ns) {
    Row *row = thread_of(reading);
    add_span(reading, row, kind, end_ns, row->index);
}

/* The old kind of async event does not nest, and its name is part of its identity. */
static void add_async(Reading *reading, ItemKind kind, gboolean nests) {
    uint64_t key =
        hash_text(MEMBER(reading, ID), hash_text(MEMBER(reading, SCOPE), hash_text(MEMBER(reading, CAT), 0)));
    if (!reading->has_global_id)
        key = hash_text(MEMBER(reading, PID), key);
    add_span(reading, event_async_row(reading->import, MEMBER(reading, PID), MEMBER(reading, CAT)), kind,
             reading->ns, nests ? key : hash_text(MEMBER(reading, NAME), key));
}

static void add_note(Reading *reading) {
    GString *text = g_string_assign(reading->text, MEMBER(reading, NAME)->str);
    if (MEMBER(reading, ARGS)->len > 0)
        g_string_append(g_string_append_c(text, ' '), MEMBER(reading, ARGS)->str);
    reading->import->shortened += text->len > LONGEST_EVENT_TEXT;
    uint64_t words[WIRE_MAX_ARGS];
    add_instant(reading, OP_NOTE, "%s", words, event_text_pack(words, text->str, text->len));
}

/* Clang ends its file with the sum for each kind of span, drawn as a span on a thread that never ran. */
static gboolean is_total(Reading *reading) {
    return g_str_has_prefix(MEMBER(reading, NAME)->str, "Total ") && find_arg(reading, "avg ms");
}

static void add_total(Reading *reading, int64_t duration_ns) {
    g_string_append_printf(MEMBER(reading, NAME), ": %s", duration_text(duration_ns).text);
    g_string_assign(MEMBER(reading, TID), "totals");
    add_note(reading);
}

/* Chrome leaves out the duration of a span that had not ended, or writes -1. Some writers give only the CPU
 * time. */
static void add_complete(Reading *reading) {
    const GString *duration = MEMBER(reading, DUR)->len > 0 ? MEMBER(reading, DUR) : MEMBER(reading, TDUR);
    int64_t duration_ns = -1;
    if (duration->len > 0 && !decimal_parse(duration->str, 3, &duration_ns))
        reading->import->skipped++;
    else if (G_UNLIKELY(reading->ns == 0) && is_total(reading))
        add_total(reading, duration_ns);
    else
        add_on_thread(reading, ITEM_COMPLETE, duration_ns < 0 ? NEVER_ENDS : reading->ns + duration_ns);
}

/* The series is in `key`, and its value in `value`. */
static gboolean add_count(Reading *reading) {
    GString *name = g_string_assign(reading->text, MEMBER(reading, NAME)->str);
    if (MEMBER(reading, ID)->len > 0)
        g_string_append_printf(name, "[%s]", MEMBER(reading, ID)->str);
    if (!g_str_equal(reading->key->str, "value") &&
        !g_str_equal(reading->key->str, MEMBER(reading, NAME)->str))
        g_string_append(g_string_append_c(name, '.'), reading->key->str);
    const char *digits = reading->value->str;
    int64_t integer;
    gboolean is_integer = g_ascii_string_to_signed(digits, 10, INT64_MIN, INT64_MAX, &integer, NULL);
    char *end;
    double real = g_ascii_strtod(digits, &end);
    if (end == digits || *end || !isfinite(real))
        return FALSE;
    uint64_t word;
    memcpy(&word, is_integer ? (const void *)&integer : &real, sizeof word);
    add_instant(reading, is_integer ? OP_COUNTER : OP_REAL_COUNTER, name->str, &word, 1);
    return TRUE;
}

static void add_counts(Reading *reading) {
    g_auto(JsonReader) args = json_of_text(MEMBER(reading, ARGS));
    if (!json_enter(&args, '{'))
        return;
    while (!reading->import->excess && json_next_member(&args, reading->key))
        reading->import->skipped += !json_read_text(&args, reading->value) || !add_count(reading);
}

static void add_sample(Reading *reading) {
    const GString *name = MEMBER(reading, NAME);
    Item item = {thread_of(reading)->index, .kind = ITEM_SAMPLE, reading->ns};
    if (g_str_equal(name->str, "Profile") || g_str_equal(name->str, "ProfileChunk")) {
        item.kind = g_str_equal(name->str, "Profile") ? ITEM_PROFILE : ITEM_CHUNK;
        item.key = hash_text(MEMBER(reading, ID), hash_text(MEMBER(reading, PID), 1));
        event_read_profile(reading->import, reading->ns, reading->position, item, MEMBER(reading, ARGS));
        return;
    }
    item.key = MEMBER(reading, SF)->len > 0 ? hash_text(MEMBER(reading, SF), 0) : 0;
    item.site =
        name->len > 0 ? event_site(reading->import, (Site){.op = OP_SAMPLE, .function = name->str}) : 0;
    event_add(reading->import, reading->ns, reading->position, item, NULL, 0);
}

static void take_text_arg(Reading *reading, const char *name, const char **text) {
    if (find_arg(reading, name) && g_strcmp0(*text, reading->value->str) != 0)
        *text = event_keep_text(reading->import, reading->value->str);
}

static void take_metadata(Reading *reading) {
    const char *name = MEMBER(reading, NAME)->str;
    if (g_str_equal(name, "thread_name"))
        take_text_arg(reading, "name", &thread_of(reading)->name);
    if (!g_str_equal(name, "process_name"))
        return;
    EventProcess *process = event_process(reading->import, MEMBER(reading, PID));
    take_text_arg(reading, "name", &process->record.name);
    take_text_arg(reading, "host", &process->record.host);
    if (find_arg(reading, "rank"))
        g_ascii_string_to_signed(reading->value->str, 10, RANK_LIBRARY, INT32_MAX, &process->rank, NULL);
}

static void take_event(Reading *reading, char phase) {
    if (phase == 'M') {
        take_metadata(reading);
        return;
    }
    if (!phase || !decimal_parse(MEMBER(reading, TS)->str, 3, &reading->ns)) {
        reading->import->skipped++;
        return;
    }
    reading->timed_events++;
    if (phase == 'X')
        add_complete(reading);
    else if (phase == 'B' || phase == 'E')
        add_on_thread(reading, phase == 'B' ? ITEM_BEGIN : ITEM_END, reading->ns);
    else if (strchr("beSF", phase))
        add_async(reading, phase == 'b' || phase == 'S' ? ITEM_BEGIN : ITEM_END, g_ascii_islower(phase));
    else if (strchr("stf", phase))
        add_flow(reading, MEMBER(reading, NAME)->str, MEMBER(reading, ID), phase != 's', phase != 'f');
    else if (strchr("iIRnTp", phase))
        add_note(reading);
    else if (phase == 'C')
        add_counts(reading);
    else if (phase == 'P')
        add_sample(reading);
    else
        reading->unread++;
}

static void read_scoped_id(Reading *reading) {
    if (!json_enter(&reading->json, '{'))
        return;
    while (json_next_member(&reading->json, reading->key)) {
        reading->has_local_id = g_str_equal(reading->key->str, "local");
        reading->has_global_id = !reading->has_local_id;
        json_read_text(&reading->json, MEMBER(reading, ID));
    }
}

/* `phase` is for an event that names none. An empty object is how some writers avoid a last comma. */
static void read_event(Reading *reading, char phase) {
    JsonReader *json = &reading->json;
    if (!json_enter(json, '{')) {
        reading->import->skipped += !json_has_stopped(json);
        return;
    }
    for (Member member = 0; member < MEMBER_COUNT; member++)
        reading->members[member]->str[reading->members[member]->len = 0] = 0;
    reading->has_local_id = reading->has_global_id = FALSE;
    gboolean is_empty = TRUE;
    for (; json_next_member(json, reading->key); is_empty = FALSE) {
        Member member = member_named(reading->key);
        if (member == MEMBER_COUNT)
            json_skip(json);
        else if (member == MEMBER_ID2)
            read_scoped_id(reading);
        else if (member == MEMBER_ARGS || member >= MEMBER_FLOW_IN)
            json_copy(json, g_string_truncate(reading->members[member], 0));
        else
            json_read_text(json, reading->members[member]);
    }
    GString *args = MEMBER(reading, ARGS);
    if (args->len <= strlen("{}") || *args->str != '{')
        args->str[args->len = 0] = 0;
    reading->position++;
    if (json_has_stopped(json))
        reading->has_lost_event = TRUE;
    else if (!is_empty)
        take_event(reading, *MEMBER(reading, PH)->str ?: phase);
}

static void check_limits(Reading *reading) {
    if (G_UNLIKELY(reading->import->excess))
        json_refuse(&reading->json, "there are more %s", reading->import->excess);
}

static void read_events(Reading *reading, char phase) {
    if (!json_enter(&reading->json, '['))
        return;
    reading->has_events = TRUE;
    for (; json_next_item(&reading->json); check_limits(reading))
        read_event(reading, phase);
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
    for (json_enter(json, '{'); json_next_member(json, reading->key); check_limits(reading)) {
        const char *key = reading->key->str;
        if (g_str_equal(key, "traceEvents"))
            read_events(reading, 0);
        else if (g_str_equal(key, "samples"))
            read_events(reading, 'P');
        else if (g_str_equal(key, "stackFrames"))
            event_read_frames(reading->import, json);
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

/* A file that was appended to has several values. */
static gboolean read_file(Reading *reading, const char *name, GError **error) {
    JsonReader *json = &reading->json;
    gboolean is_bare = reading->has_events = json_peek(json) == '{' && starts_with_event(reading);
    for (char first; (first = json_peek(json)) || json->at != json->end; check_limits(reading)) {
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
    if (json->error)
        return fail(error, "%s", json->error->message);
    if (!reading->has_events || (reading->timed_events == 0 && reading->import->skipped > 0))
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
    sink_fact(sink, FACT_UNORDERED, reading->unordered, NULL);
    sink_fact(sink, FACT_MENDED, reading->json.mended + reading->json.is_cut, NULL);
    sink_fact(sink, FACT_SKIPPED, import->skipped, NULL);
    if (reading->has_lost_event || reading->json.input->is_cut)
        SINK_RECORD(
            sink, GAP,
            &(Gap){.start_ticks = end_ns, .end_ticks = end_ns, .lost = 1, .reason = "the file is cut short"});
    sink_fact(sink, FACT_UNREAD, reading->unread, NULL);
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
    if (import->excess)
        return fail(error, "%s has more %s", name, import->excess);
    record_facts(reading);
    return sorter_check(import->items, error);
}

static gboolean feed(Input *input, Sink *sink, GError **error) {
    g_autoptr(EventImport) import = event_import_new(sink);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    Reading reading = {import, json_of_input(input), .key = key, value, text, .rank = RANK_NONE};
    for (Member member = 0; member < MEMBER_COUNT; member++)
        reading.members[member] = g_string_new(NULL);
    gboolean fed = read_file(&reading, input->name, error) && tell(&reading, input->name, error);
    for (Member member = 0; member < MEMBER_COUNT; member++)
        g_string_free(reading.members[member], TRUE);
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
