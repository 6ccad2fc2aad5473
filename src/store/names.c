#include "store/names.h"

#include "model/text.h"

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *cached(Trace *trace, const IdMap *cache, uint64_t key) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return idmap_get_pointer(cache, key);
}

/* Frees `text`. */
static const char *remember(Trace *trace, IdMap *cache, uint64_t key, char *text) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const char *kept = g_string_chunk_insert(trace->texts, text);
    idmap_set_pointer(cache, key, kept);
    g_free(text);
    return kept;
}

gboolean site_has_place(const Site *site) {
    return *site->file || *site->module || site->address;
}

gboolean site_append_place(GString *out, const Site *site, gboolean always_function) {
    if (!site_has_place(site))
        return FALSE;
    gboolean with_function = *site->function && (*site->file || always_function);
    if (with_function)
        g_string_append(g_string_append(out, site->function), " (");
    g_string_append(out, base_name(*site->file ? site->file : site->module));
    if (*site->file)
        text_put_integer(g_string_append_c(out, ':'), site->line);
    else
        g_string_append_printf(out, "%s0x%" G_GINT64_MODIFIER "x", *site->module ? "+" : "", site->address);
    if (with_function)
        g_string_append_c(out, ')');
    return TRUE;
}

static char *format_place(const Site *site, gboolean always_function) {
    GString *place = g_string_new(NULL);
    site_append_place(place, site, always_function);
    return g_string_free(place, FALSE);
}

static const char *place_of(Trace *trace, uint32_t id, gboolean always_function) {
    const Site *site = trace_site(trace, id);
    if (!site_has_place(site))
        return NULL;
    uint64_t key = (uint64_t)id << 1 | (always_function && !*site->file);
    return cached(trace, &trace->site_texts, key)
               ?: remember(trace, &trace->site_texts, key, format_place(site, always_function));
}

const char *trace_site_place(Trace *trace, uint32_t site) {
    return place_of(trace, site, FALSE);
}

const char *trace_site_label(Trace *trace, uint32_t site) {
    return place_of(trace, site, TRUE) ?: "an unknown place";
}

const char *trace_site_name(Trace *trace, uint32_t id) {
    const Site *site = trace_site(trace, id);
    return *site->name || site->op != OP_FUNCTION ? site->name : trace_site_label(trace, id);
}

const char *trace_intern(Trace *trace, const char *text) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return g_string_chunk_insert_const(trace->texts, text);
}

const char *object_kind_name(WireObjectKind kind) {
    static const char *const names[] = {
#define X(name, text) text,
        WIRE_OBJECT_KINDS(X)
#undef X
    };
    return names[kind];
}

static char *format_object(Trace *trace, uint32_t id) {
    const TraceThread *thread = trace_thread_of_object(trace, id);
    if (thread)
        return g_strdup_printf("thread %u (%s)", thread->id, thread->record.name);
    const Object *object = trace_object(trace, id);
    const char *place = place_of(trace, (uint32_t)object->site, TRUE);
    const char *kind = object_kind_name((WireObjectKind)object->kind);
    return place ? g_strdup_printf("%s at %s", kind, place) : g_strdup_printf("%s %u", kind, id);
}

const char *trace_object_name(Trace *trace, uint32_t id) {
    const char *name = dense_map_get_pointer(&trace->object_names, id) ?: trace_object(trace, id)->name;
    if (*name)
        return name;
    return cached(trace, &trace->object_texts, id)
               ?: remember(trace, &trace->object_texts, id, format_object(trace, id));
}
