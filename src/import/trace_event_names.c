/* The processes, rows, sites and arguments that reading trace-event JSON gathers, and their limits. Names are
 * told apart by 64-bit hashes. */
#include "import/limits.h"
#include "import/trace_event_parts.h"
#include "wire/mpi.h"

enum {
    RUN_BYTES = SORTER_RUN_BYTES / 2, /* since two sorters fill at once */
    /* Each kind of name has a seed for its hashes. A site's is its op. */
    SEED_OF_PROCESS = OP_COUNT,
    SEED_OF_THREAD,
    SEED_OF_CATEGORY
};

static void free_row(void *data) {
    Row *row = data;
    g_clear_pointer(&row->open, g_array_unref);
    g_clear_pointer(&row->extras, g_array_unref);
    g_free(row);
}

EventImport *event_import_new(Sink *sink) {
    EventImport import = {sink,
                          sorter_new(RUN_BYTES),
                          sorter_new(RUN_BYTES),
                          .processes = g_ptr_array_new_with_free_func(g_free),
                          .rows = g_ptr_array_new_with_free_func(free_row),
                          .site_names =
                              g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), SITE_FIRST_FREE),
                          .frames = g_array_new(FALSE, FALSE, sizeof(StackFrame)),
                          .texts = g_string_chunk_new(4096),
                          .origin_ns = INT64_MAX,
                          .latest_ns = INT64_MIN};
    return g_memdup2(&import, sizeof import);
}

void event_import_free(EventImport *import) {
    g_clear_pointer(&import->halves, sorter_free);
    sorter_free(import->items);
    g_ptr_array_unref(import->processes);
    g_ptr_array_unref(import->rows);
    idmap_clear(&import->by_hash);
    g_array_unref(import->site_names);
    g_array_unref(import->frames);
    idmap_clear(&import->frames_by_key);
    g_string_chunk_free(import->texts);
    g_free(import);
}

static void count_name(EventImport *import, size_t bytes) {
    import->text_bytes += bytes;
    size_t names = import->site_names->len - SITE_FIRST_FREE + import->frames->len;
    import->excess =
        import->excess
            ?: import_excess(MAX(import->rows->len, import->processes->len), names, import->text_bytes);
}

const char *event_keep_text(EventImport *import, const char *text) {
    count_name(import, strlen(text));
    return g_string_chunk_insert(import->texts, text);
}

/* An id that is no number becomes the name. */
static int64_t number_of(EventImport *import, const GString *id, const char **name) {
    int64_t number = 0;
    if (id->len == 0 || g_ascii_string_to_signed(id->str, 10, INT64_MIN, INT64_MAX, &number, NULL))
        return number;
    *name = event_keep_text(import, id->str);
    return FIRST_NAMED_ID + import->named_ids++;
}

EventProcess *event_process(EventImport *import, const GString *pid) {
    uint64_t hash = hash_text(pid, SEED_OF_PROCESS);
    EventProcess *process = idmap_get_pointer(&import->by_hash, hash);
    if (process)
        return process;
    process = g_new(EventProcess, 1);
    *process = (EventProcess){{import->processes->len + 1, .parent_pid = -1}, RANK_NONE};
    process->record.pid = number_of(import, pid, &process->record.name);
    g_ptr_array_add(import->processes, process);
    idmap_set_pointer(&import->by_hash, hash, process);
    count_name(import, 0);
    return process;
}

Row *event_add_row(EventImport *import, EventProcess *process, int64_t tid, const char *name) {
    Row *row = g_new(Row, 1);
    *row = (Row){process,          tid, name, import->rows->len, .read_ns = INT64_MIN, .last_sample_ns = -1,
                 .complete_ns = -1};
    g_ptr_array_add(import->rows, row);
    count_name(import, 0);
    return row;
}

Row *event_thread(EventImport *import, const GString *pid, const GString *tid) {
    uint64_t hash = hash_text(tid, hash_text(pid, SEED_OF_THREAD));
    Row *row = idmap_get_pointer(&import->by_hash, hash);
    if (G_LIKELY(row))
        return row;
    row = event_add_row(import, event_process(import, pid), 0, NULL);
    row->tid = number_of(import, tid, &row->name);
    idmap_set_pointer(&import->by_hash, hash, row);
    return row;
}

Row *event_async_row(EventImport *import, const GString *pid, const GString *category) {
    uint64_t hash = hash_text(category, hash_text(pid, SEED_OF_CATEGORY));
    Row *row = idmap_get_pointer(&import->by_hash, hash);
    if (G_LIKELY(row))
        return row;
    row = event_add_row(import, event_process(import, pid), 0, event_keep_text(import, category->str));
    row->is_async = TRUE;
    idmap_set_pointer(&import->by_hash, hash, row);
    return row;
}

static inline uint64_t hash_more(uint64_t hash, const char *text, size_t *bytes) {
    size_t length = text ? strlen(text) : 0;
    *bytes += length;
    return length > 0 ? XXH3_64bits_withSeed(text, length, hash) : hash + 1;
}

uint32_t event_site(EventImport *import, Site *site) {
    size_t bytes = 0;
    uint64_t name = hash_more((uint64_t)site->op << 32, site->name, &bytes);
    uint64_t hash = hash_more(hash_more(name, site->category ?: site->function, &bytes), site->file, &bytes) ^
                    (uint64_t)site->line << 8;
    uint64_t *id = idmap_at(&import->by_hash, hash);
    if (G_LIKELY(*id))
        return (uint32_t)*id;
    name = site->name && *site->name ? name : 0;
    *id = site->id = g_array_append_val(import->site_names, name)->len - 1;
    SINK_RECORD(import->sink, SITE, site);
    count_name(import, bytes);
    return (uint32_t)site->id;
}

void event_add_frame(EventImport *import, uint64_t key, Site site, uint64_t parent) {
    site.op = OP_SAMPLE;
    StackFrame frame = {event_site(import, &site), parent};
    *idmap_at(&import->frames_by_key, key) = g_array_append_val(import->frames, frame)->len;
    count_name(import, 0);
}

/* How much of a member to keep so that it takes about `most` bytes, or 0 if it is no text that can be cut. */
static size_t shortened_length(const char *member, const char *value, size_t most) {
    const char *at = value + 1;
    while (*value == '"' && at < member + most)
        at += *at == '\\' ? (at[1] == 'u' ? strlen("\\u0000") : 2) : 1;
    while (at > value + 1 && (*at & 0xc0) == 0x80)
        at--;
    return at > value + 1 ? (size_t)(at - member) : 0;
}

/* Appends the members that fit and whose names are not in `taken`, and adds their names to that. */
static void add_members(GString *out, const GString *object, GHashTable *taken, gboolean *is_shortened) {
    g_auto(JsonReader) json = json_of_text(object);
    g_autoptr(GString) key = g_string_new(NULL);
    if (!json_enter(&json, '{'))
        return;
    for (const char *start = json.at; json_next_member(&json, key); start = json.at + 1) {
        const char *value = json.at;
        json_skip(&json);
        if (json_has_stopped(&json) || g_hash_table_contains(taken, key->str))
            continue;
        size_t length = (size_t)(json.at - start);
        gboolean is_too_long = length + 2 > LONGEST_EVENT_TEXT;
        length = is_too_long ? shortened_length(start, value, LONGEST_EVENT_TEXT / 2) : length;
        const char *ending = is_too_long ? "...\"" : "";
        gboolean fits = length > 0 && out->len + length + strlen(ending) + 2 <= LONGEST_EVENT_TEXT;
        *is_shortened |= is_too_long || !fits;
        if (!fits)
            continue;
        g_hash_table_add(taken, g_strdup(key->str));
        text_put(out, out->len > 0 ? "," : "{");
        text_put_bytes(out, start, length);
        text_put(out, ending);
    }
    *is_shortened |= json_has_stopped(&json);
}

uint32_t event_pack_args(EventImport *import, uint64_t words[WIRE_MAX_ARGS], const GString *args,
                         const GString *later) {
    if (!later && args->len <= LONGEST_EVENT_TEXT)
        return args->len > 0 ? event_text_pack(words, args->str, args->len) : 0;
    g_autoptr(GString) kept = g_string_new(NULL);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean is_shortened = FALSE;
    if (later)
        add_members(kept, later, taken, &is_shortened);
    add_members(kept, args, taken, &is_shortened);
    import->shortened += is_shortened;
    if (kept->len == 0)
        return 0;
    text_put(kept, "}");
    return event_text_pack(words, kept->str, kept->len);
}
