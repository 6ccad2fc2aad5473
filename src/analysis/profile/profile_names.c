#include "analysis/profile/profile_names.h"

#include "analysis/events/describe.h"
#include "analysis/workers.h"

enum {
    INSTANTS = 1024,
    INSTANT_STRIDE = 633 /* near the golden section, so that any first few instants cover the whole run */
};

ProfileNames profile_names(const Trace *trace) {
    uint32_t site_count = trace->sites->len;
    ProfileNames names = {g_new0(uint32_t, site_count + 1), site_count, g_new0(uint32_t, site_count + 2),
                          NAME_NONE + 1};
    uint32_t unknown = names.count++;
    names.of_site[site_count] = unknown;
    names.sites[unknown] = site_count;
    g_autoptr(GHashTable) regions = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t id = 0; id < site_count; id++) {
        const Site *site = trace_site(trace, id);
        gboolean is_region = site->op == OP_REGION || site->op == OP_JOB;
        uint32_t *name = &names.of_site[id];
        if (!(OP_BIT(site->op) & OPS_SPANS)) {
            *name = site->op == OP_NONE ? unknown : NAME_NONE;
        } else if (!is_region || !(*name = GPOINTER_TO_UINT(g_hash_table_lookup(regions, site->name)))) {
            names.sites[ *name = names.count++] = id;
            if (is_region)
                g_hash_table_insert(regions, (char *)site->name, GUINT_TO_POINTER(*name));
        }
    }
    return names;
}

void profile_names_clear(ProfileNames *names) {
    g_free(names->of_site);
    g_free(names->sites);
}

typedef struct Instant {
    const TraceThread *thread;
    int64_t time;
} Instant;

typedef struct Sampling {
    Trace *trace;
    const ProfileNames *names;
    Instant instants[INSTANTS];
    CallPaths *paths;
    gint *name_hits;
    gint *path_hits;
} Sampling;

/* Spreads the instants evenly over the threads' lives, laid end to end. */
static void place_instants(Sampling *sampling, const Selection *selection, int64_t thread_ns) {
    double step_ns = (double)thread_ns / INSTANTS;
    double offset_ns = step_ns / 2;
    for (guint i = 0, placed = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        if (!profile_covers(thread))
            continue;
        double life_ns = (double)selection_overlap_ns(selection, thread->start_ns, thread->end_ns);
        for (; offset_ns < life_ns && placed < INSTANTS; offset_ns += step_ns)
            sampling->instants[placed++] =
                (Instant){thread, MAX(thread->start_ns, selection->from_ns) + (int64_t)offset_ns};
        offset_ns -= life_ns;
    }
}

static void sample_stack(void *context, guint worker, size_t job) {
    (void)worker;
    Sampling *sampling = context;
    Instant instant = sampling->instants[job * INSTANT_STRIDE % INSTANTS];
    if (!instant.thread)
        return;
    g_autoptr(Walker) walker =
        walker_new(sampling->trace, instant.thread, LANE_PROGRAM, instant.time, instant.time, OPS_ALL);
    if (!walker_next(walker))
        return;
    const ThreadState *state = &walker->state;
    for (uint32_t depth = 1, path = PATH_ROOT; depth <= state->depth; depth++) {
        uint32_t name = profile_name_of(sampling->names, state->frames[depth].site);
        uint32_t parent = path;
        path = call_paths_child(sampling->paths, parent, name);
        if (path != parent)
            g_atomic_int_inc(&sampling->path_hits[path]);
        /* The report leads with the names that have the most time of their own. */
        if (path != parent || depth == state->depth)
            g_atomic_int_add(&sampling->name_hits[name], depth == state->depth ? INSTANTS : 1);
    }
}

static int compare_hits(const void *a, const void *b, void *hits) {
    return ((gint *)hits)[*(const uint32_t *)b] - ((gint *)hits)[*(const uint32_t *)a];
}

/* The numbers from `first` on that were hit, the most hit first, and ties in their order. */
static GArray *most_hit(gint *hits, uint32_t first, uint32_t count) {
    GArray *order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t number = first; number < count; number++) {
        if (hits[number] > 0)
            g_array_append_val(order, number);
    }
    g_array_sort_with_data(order, compare_hits, hits);
    return order;
}

/* Returns each name's new number. */
static uint32_t *renumber_names(ProfileNames *names, gint *hits) {
    g_autoptr(GArray) order = most_hit(hits, NAME_NONE + 1, names->count);
    uint32_t *numbers = g_new0(uint32_t, names->count);
    uint32_t *sites = g_new0(uint32_t, names->count);
    uint32_t next = NAME_NONE + 1;
    for (guint i = 0; i < order->len; i++)
        numbers[g_array_index(order, uint32_t, i)] = next++;
    for (uint32_t name = NAME_NONE + 1; name < names->count; name++) {
        numbers[name] = numbers[name] ?: next++;
        sites[numbers[name]] = names->sites[name];
    }
    for (uint32_t site = 0; site <= names->site_count; site++)
        names->of_site[site] = numbers[names->of_site[site]];
    g_free(names->sites);
    names->sites = sites;
    return numbers;
}

/* A parent has at least its child's hits and a lower number, so it comes first. */
static CallPaths *renumber_paths(const Sampling *sampling, const uint32_t *name_numbers) {
    g_autoptr(GArray) order = most_hit(sampling->path_hits, PATH_ROOT + 1, sampling->paths->count);
    g_autofree uint32_t *numbers = g_new0(uint32_t, sampling->paths->count);
    CallPaths *paths = call_paths_new();
    numbers[PATH_ROOT] = PATH_ROOT;
    for (guint i = 0; i < order->len; i++) {
        uint32_t old = g_array_index(order, uint32_t, i);
        const CallPath *path = &sampling->paths->paths[old];
        numbers[old] = call_paths_child(paths, numbers[path->parent], name_numbers[path->name]);
    }
    return paths;
}

void profile_rank_by_sampling(const Analysis *analysis, Profile *profile) {
    g_autoptr(CallPaths) sampled = call_paths_new();
    g_autofree gint *name_hits = g_new0(gint, profile->names.count);
    g_autofree gint *path_hits = g_new0(gint, MAX_PATHS);
    Sampling sampling = {analysis->trace, &profile->names, .paths = sampled, name_hits, path_hits};
    place_instants(&sampling, &analysis->selection, profile->thread_ns);
    workers_run(workers_for(INSTANTS), INSTANTS, sample_stack, &sampling);
    g_autofree uint32_t *name_numbers = renumber_names(&profile->names, name_hits);
    call_paths_free(profile->paths);
    profile->paths = renumber_paths(&sampling, name_numbers);
}
