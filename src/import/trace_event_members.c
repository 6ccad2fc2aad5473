#include "import/trace_event_members.h"

#include "model/units.h"
#include "wire/mpi.h"

#include <math.h>

typedef struct Event {
    EventImport *import;
    const GString *members[MEMBER_END];
    GString views[MEMBER_END]; /* they point into the parcel, and cannot grow */
    int64_t ns;
    GString *key;
    GString *value;
    GString *text;
} Event;

#define MEMBER(event, NAME) ((event)->members[MEMBER_##NAME])

static const GString absent = {(char *)""};

static inline void set_member(Event *event, Member member, const char *text, size_t length) {
    event->views[member].str = (char *)text;
    event->views[member].len = length;
    event->members[member] = &event->views[member];
}

static gboolean has_local_id(const Event *event) {
    return g_str_equal(MEMBER(event, ID2)->str, "local");
}

static Row *thread_of(Event *event) {
    return event_thread(event->import, MEMBER(event, PID), MEMBER(event, TID));
}

/* Writers give complete events in the order of their starts or of their ends, and either is in order. */
static inline void add(Event *event, Row *row, Item item, const uint64_t *words, size_t count) {
    item.row = row->index;
    event->import->unordered += event->ns < row->read_ns && item.end_ns < row->read_end_ns;
    row->read_ns = event->ns;
    row->read_end_ns = item.end_ns;
    event_add(event->import, event->ns, event->import->position, item, words, count);
}

static void add_instant(Event *event, WireOp op, const char *name, const uint64_t *words, size_t count) {
    uint32_t site = event_site(event->import, &(Site){.op = op, name});
    add(event, thread_of(event), (Item){.site = site, .kind = ITEM_INSTANT, event->ns}, words, count);
}

/* Looks for a member of the event's arguments, and leaves it in `value`. */
static gboolean find_arg(Event *event, const char *name) {
    g_auto(JsonReader) args = json_of_text(MEMBER(event, ARGS));
    for (gboolean is_object = json_enter(&args, '{'); is_object && json_next_member(&args, event->key);
         json_skip(&args)) {
        if (g_str_equal(event->key->str, name))
            return json_read_text(&args, event->value) && event->value->len > 0;
    }
    return FALSE;
}

/* An id that is a number stays one, so that it can be recognised as a message's tag. */
static uint64_t flow_id(const Event *event, const GString *id) {
    gboolean is_hex = g_str_has_prefix(id->str, "0x");
    guint64 number;
    if (has_local_id(event))
        return hash_text(id, hash_text(MEMBER(event, PID), 0)) >> 1;
    return g_ascii_string_to_unsigned(id->str + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX, &number,
                                      NULL)
               ? number
               : hash_text(id, 0) >> 1;
}

static void add_flow(Event *event, const char *channel, const GString *id, gboolean arrives,
                     gboolean leaves) {
    int64_t bytes = 0;
    if (find_arg(event, "bytes"))
        decimal_parse(event->value->str, 0, &bytes);
    const uint64_t words[] = {flow_id(event, id), (uint64_t)MAX(bytes, 0)};
    if (arrives)
        add_instant(event, OP_RECEIVE, channel, words, G_N_ELEMENTS(words));
    if (leaves)
        add_instant(event, OP_SEND, channel, words, G_N_ELEMENTS(words));
}

static void add_span(Event *event, Row *row, ItemKind kind, int64_t end_ns, uint64_t key) {
    uint64_t words[WIRE_MAX_ARGS];
    uint32_t count = event_pack_args(event->import, words, MEMBER(event, ARGS), NULL);
    uint32_t site =
        event_site(event->import,
                   &(Site){.op = OP_REGION, MEMBER(event, NAME)->str, .category = MEMBER(event, CAT)->str});
    add(event, row, (Item){.site = site, .kind = kind, end_ns, key}, words, count);
    if (kind != ITEM_COMPLETE || end_ns == NEVER_ENDS)
        event_count_open(event->import, kind != ITEM_END, count);
    if (G_UNLIKELY(MEMBER(event, BIND_ID)->len > 0))
        add_flow(event, "flow", MEMBER(event, BIND_ID), g_str_equal(MEMBER(event, FLOW_IN)->str, "true"),
                 g_str_equal(MEMBER(event, FLOW_OUT)->str, "true"));
}

static void add_on_thread(Event *event, ItemKind kind, int64_t end_ns) {
    Row *row = thread_of(event);
    add_span(event, row, kind, end_ns, row->index);
}

/* The old kind of async event does not nest, and its name is part of its identity. */
static void add_async(Event *event, ItemKind kind, gboolean nests) {
    uint64_t key =
        hash_text(MEMBER(event, ID), hash_text(MEMBER(event, SCOPE), hash_text(MEMBER(event, CAT), 0)));
    if (MEMBER(event, ID2)->len == 0 || has_local_id(event))
        key = hash_text(MEMBER(event, PID), key);
    add_span(event, event_async_row(event->import, MEMBER(event, PID), MEMBER(event, CAT)), kind, event->ns,
             nests ? key : hash_text(MEMBER(event, NAME), key));
}

static void add_note(Event *event) {
    GString *text = g_string_assign(event->text, MEMBER(event, NAME)->str);
    if (MEMBER(event, ARGS)->len > 0)
        g_string_append(g_string_append_c(text, ' '), MEMBER(event, ARGS)->str);
    event->import->shortened += text->len > LONGEST_EVENT_TEXT;
    uint64_t words[WIRE_MAX_ARGS];
    add_instant(event, OP_NOTE, "%s", words, event_text_pack(words, text->str, text->len));
}

/* Clang ends its file with the sum for each kind of span, drawn as a span on a thread that never ran. */
static gboolean is_total(Event *event) {
    return g_str_has_prefix(MEMBER(event, NAME)->str, "Total ") && find_arg(event, "avg ms");
}

static void add_total(Event *event, int64_t duration_ns) {
    g_autofree char *name =
        g_strdup_printf("%s: %s", MEMBER(event, NAME)->str, duration_text(duration_ns).text);
    set_member(event, MEMBER_NAME, name, strlen(name));
    set_member(event, MEMBER_TID, "totals", strlen("totals"));
    add_note(event);
}

/* Chrome leaves out the duration of a span that had not ended, or writes -1. Some writers give only the CPU
 * time. */
static void add_complete(Event *event) {
    const GString *duration = MEMBER(event, DUR)->len > 0 ? MEMBER(event, DUR) : MEMBER(event, TDUR);
    int64_t duration_ns = -1;
    if (duration->len > 0 && !decimal_parse(duration->str, 3, &duration_ns))
        event->import->skipped++;
    else if (G_UNLIKELY(event->ns == 0) && is_total(event))
        add_total(event, duration_ns);
    else
        add_on_thread(event, ITEM_COMPLETE, duration_ns < 0 ? NEVER_ENDS : event->ns + duration_ns);
}

/* The series is in `key`, and its value in `value`. */
static gboolean add_count(Event *event) {
    GString *name = g_string_assign(event->text, MEMBER(event, NAME)->str);
    if (MEMBER(event, ID)->len > 0)
        g_string_append_printf(name, "[%s]", MEMBER(event, ID)->str);
    if (!g_str_equal(event->key->str, "value") && !g_str_equal(event->key->str, MEMBER(event, NAME)->str))
        g_string_append(g_string_append_c(name, '.'), event->key->str);
    const char *digits = event->value->str;
    int64_t integer;
    gboolean is_integer = g_ascii_string_to_signed(digits, 10, INT64_MIN, INT64_MAX, &integer, NULL);
    char *end;
    double real = g_ascii_strtod(digits, &end);
    if (end == digits || *end || !isfinite(real))
        return FALSE;
    uint64_t word;
    memcpy(&word, is_integer ? (const void *)&integer : &real, sizeof word);
    add_instant(event, is_integer ? OP_COUNTER : OP_REAL_COUNTER, name->str, &word, 1);
    return TRUE;
}

static void add_counts(Event *event) {
    g_auto(JsonReader) args = json_of_text(MEMBER(event, ARGS));
    if (!json_enter(&args, '{'))
        return;
    while (!event->import->excess && json_next_member(&args, event->key))
        event->import->skipped += !json_read_text(&args, event->value) || !add_count(event);
}

static void add_sample(Event *event) {
    const GString *name = MEMBER(event, NAME);
    Item item = {thread_of(event)->index, .kind = ITEM_SAMPLE, event->ns};
    if (g_str_equal(name->str, "Profile") || g_str_equal(name->str, "ProfileChunk")) {
        item.kind = g_str_equal(name->str, "Profile") ? ITEM_PROFILE : ITEM_CHUNK;
        item.key = hash_text(MEMBER(event, ID), hash_text(MEMBER(event, PID), 1));
        event_read_profile(event->import, event->ns, event->import->position, item, MEMBER(event, ARGS));
        return;
    }
    item.key = MEMBER(event, SF)->len > 0 ? hash_text(MEMBER(event, SF), 0) : 0;
    item.site =
        name->len > 0 ? event_site(event->import, &(Site){.op = OP_SAMPLE, .function = name->str}) : 0;
    event_add(event->import, event->ns, event->import->position, item, NULL, 0);
}

static void take_text_arg(Event *event, const char *name, const char **text) {
    if (find_arg(event, name) && g_strcmp0(*text, event->value->str) != 0)
        *text = event_keep_text(event->import, event->value->str);
}

static void take_metadata(Event *event) {
    const char *name = MEMBER(event, NAME)->str;
    if (g_str_equal(name, "thread_name"))
        take_text_arg(event, "name", &thread_of(event)->name);
    if (!g_str_equal(name, "process_name"))
        return;
    EventProcess *process = event_process(event->import, MEMBER(event, PID));
    take_text_arg(event, "name", &process->record.name);
    take_text_arg(event, "host", &process->record.host);
    if (find_arg(event, "rank"))
        g_ascii_string_to_signed(event->value->str, 10, RANK_LIBRARY, INT32_MAX, &process->rank, NULL);
}

/* Data frames write the id 7 as 7.0. */
static inline void drop_zero_fraction(Event *event, Member member) {
    GString *id = &event->views[member];
    size_t length = event->members[member]->len;
    if (length > 2 && G_UNLIKELY(id->str[length - 2] == '.') && id->str[length - 1] == '0' &&
        strspn(id->str, "-0123456789") == length - 2)
        id->str[id->len -= 2] = 0;
}

static void take_event(Event *event, char phase) {
    drop_zero_fraction(event, MEMBER_PID);
    drop_zero_fraction(event, MEMBER_TID);
    drop_zero_fraction(event, MEMBER_ID);
    if (phase == 'M') {
        take_metadata(event);
        return;
    }
    if (!phase || !decimal_parse(MEMBER(event, TS)->str, 3, &event->ns)) {
        event->import->skipped++;
        return;
    }
    event->import->timed_events++;
    if (phase == 'X')
        add_complete(event);
    else if (phase == 'B' || phase == 'E')
        add_on_thread(event, phase == 'B' ? ITEM_BEGIN : ITEM_END, event->ns);
    else if (strchr("beSF", phase))
        add_async(event, phase == 'b' || phase == 'S' ? ITEM_BEGIN : ITEM_END, g_ascii_islower(phase));
    else if (strchr("stf", phase))
        add_flow(event, MEMBER(event, NAME)->str, MEMBER(event, ID), phase != 's', phase != 'f');
    else if (strchr("iIRnTp", phase))
        add_note(event);
    else if (phase == 'C')
        add_counts(event);
    else if (phase == 'P')
        add_sample(event);
    else
        event->import->unread++;
}

static void clear_members(Event *event) {
    for (Member member = 0; member < MEMBER_END; member++)
        event->members[member] = &absent;
}

gboolean event_take_parcel(void *import, const GString *parcel) {
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    Event event = {import, .key = key, value, text};
    clear_members(&event);
    for (const char *at = parcel->str, *end = at + parcel->len; at < end;) {
        const MemberHead *head = (const void *)at;
        const char *content = at + sizeof *head;
        at = content + head->length + 1;
        if (head->member != MEMBER_END) {
            set_member(&event, head->member, content, head->length);
            continue;
        }
        if (MEMBER(&event, ARGS)->len <= strlen("{}") || *MEMBER(&event, ARGS)->str != '{')
            event.members[MEMBER_ARGS] = &absent;
        event.import->position++;
        take_event(&event, *MEMBER(&event, PH)->str ?: *content);
        if (G_UNLIKELY(event.import->excess))
            return FALSE;
        clear_members(&event);
    }
    return TRUE;
}
