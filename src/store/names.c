#include "store/names.h"

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *cached(Trace *trace, const IdMap *cache, uint64_t key) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return idmap_get_pointer(cache, key);
}

/* Frees `text`. */
static const char *remember(Trace *trace, IdMap *cache, uint64_t key, char *text) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const char *kept = g_string_chunk_insert(trace->texts, text);
    idmap_set_pointer(cache, key, kept);
    g_free(text);
    return kept;
}

static char *format_place(const Site *site, gboolean always_function) {
    g_autofree char *place =
        *site->file ? g_strdup_printf("%s:%" G_GINT64_FORMAT, base_name(site->file), site->line)
        : *site->module
            ? g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", base_name(site->module), site->address)
            : g_strdup_printf("0x%" G_GINT64_MODIFIER "x", site->address);
    if (*site->function && (*site->file || always_function))
        return g_strdup_printf("%s (%s)", site->function, place);
    return g_steal_pointer(&place);
}

static const char *place_of(Trace *trace, uint32_t id, gboolean always_function) {
    const Site *site = trace_site(trace, id);
    if (!*site->file && !*site->module && !site->address)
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
    const char *name = idmap_get_pointer(&trace->object_names, id) ?: trace_object(trace, id)->name;
    if (*name)
        return name;
    return cached(trace, &trace->object_texts, id)
               ?: remember(trace, &trace->object_texts, id, format_object(trace, id));
}
