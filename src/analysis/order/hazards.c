#include "analysis/order/hazards.h"

#include "model/units.h"
#include "store/names.h"

enum {
    ACTS_IN_STORY = 4
};

static void clear_act(void *act) {
    g_free(((Act *)act)->text);
}

static void free_hazard(void *data) {
    Hazard *hazard = data;
    g_free(hazard->subject);
    g_free(hazard->evidence);
    g_free(hazard->remedy);
    g_array_unref(hazard->acts);
    g_array_unref(hazard->locks);
    g_free(hazard);
}

Hazards *hazards_new(void) {
    Hazards hazards = {g_ptr_array_new_with_free_func(free_hazard), g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&hazards, sizeof hazards);
}

void hazards_free(void *data) {
    Hazards *hazards = data;
    g_ptr_array_unref(hazards->list);
    g_ptr_array_unref(hazards->caveats);
    g_free(hazards);
}

Hazard *hazards_add(Hazards *hazards, HazardKind kind) {
    Hazard *hazard = g_new(Hazard, 1);
    *hazard = (Hazard){kind, .count = 1, .acts = g_array_new(FALSE, FALSE, sizeof(Act)),
                       .locks = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_array_set_clear_func(hazard->acts, clear_act);
    g_ptr_array_add(hazards->list, hazard);
    return hazard;
}

void hazard_add_act(Hazard *hazard, Act act) {
    g_array_append_val(hazard->acts, act);
}

char *hazard_story(const Hazard *hazard) {
    GString *text = g_string_new(NULL);
    guint count = hazard->acts->len;
    guint told = count > ACTS_IN_STORY ? ACTS_IN_STORY - 1 : count;
    for (guint i = 0; i < told; i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "", g_array_index(hazard->acts, Act, i).text);
    if (told < count)
        g_string_append_printf(text, "; and so on through %s more", count_text(count - told).text);
    return g_string_free(text, FALSE);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

char *hazard_lock_names(Trace *trace, const Hazard *hazard) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < hazard->locks->len; i++)
        g_ptr_array_add(names, (char *)trace_object_name(trace, g_array_index(hazard->locks, uint32_t, i)));
    g_ptr_array_sort(names, compare_names);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, ACTS_IN_STORY); i++) {
        if (i == 0 || strcmp(names->pdata[i], names->pdata[i - 1]) != 0)
            g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    }
    return g_string_free(g_string_append(text, names->len > ACTS_IN_STORY ? ", ..." : ""), FALSE);
}

const char *hazard_actor(Trace *trace, const TraceThread *thread) {
    const Thread *record = &thread->record;
    g_autofree char *name = record->rank < 0 ? g_strdup_printf("%s (%u)", record->name, thread->id)
                            : record->tid == thread->process->pid
                                ? g_strdup_printf("rank %d", (int)record->rank)
                                : g_strdup_printf("thread %u of rank %d", thread->id, (int)record->rank);
    return trace_intern(trace, name);
}

uint64_t object_family(Trace *trace, uint32_t object) {
    const char *name = trace_object_name(trace, object);
    uint64_t hash = 0;
    for (; *name && *name != '+' && *name != '['; name++)
        hash = hash_pair(hash, (uint8_t)*name);
    return hash;
}

bool object_is_only_an_address(const Trace *trace, uint32_t id) {
    const Object *object = trace_object(trace, id);
    return !*object->name && !dense_map_get(&trace->object_names, id) &&
           trace_site(trace, (uint32_t)object->site)->op != OP_CREATE;
}
