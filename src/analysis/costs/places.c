#include "analysis/costs/places.h"

#include "analysis/costs/blame.h"
#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/events/samples.h"
#include "analysis/graph/roles.h"
#include "analysis/team.h"
#include "model/dense_map.h"
#include "store/names.h"

#define OPS_OF_PLACES (OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB))

#define LEAST_SHARE_TO_BLAME 0.4

typedef struct Survey {
    const Graph *graph;
    Selection window;
    const Charges *blame;
    const CriticalPath *path;
    const Cores *cores;
    const Roles *roles;
    GPtrArray *places;
    IdMap *by_name; /* for each role */
} Survey;

/* The costs on one thread up to a time that only goes forward. They rise in straight pieces. */
typedef struct Meter {
    const Survey *survey;
    const Node *node;
    int64_t from_ns;
    int64_t until_ns;
    Costs base;
    Costs rate;
} Meter;

typedef struct Entry {
    Place place;
    uint32_t open;
    uint32_t votes; /* for place.site */
    uint64_t last_sample;
} Entry;

typedef struct OpenSpan {
    Entry *entry;
    Costs at_start;
    Costs inside;
} OpenSpan;

typedef struct ThreadSurvey {
    Meter meter;
    Trace *trace;
    DenseMap by_site; /* the entries are in its memory */
    GHashTable *by_name;
    GPtrArray *entries;
    Walker *samples;
    Sample sample;
    bool has_sample;
    uint64_t sample_count;
    Costs sampled;
    Costs in_spans;
} ThreadSurvey;

static inline void costs_add(Costs *sum, const Costs *more, double factor) {
    sum->ns += more->ns * factor;
}

static Costs costs_of(const Survey *survey, const Node *node) {
    size_t i = (size_t)(node - survey->graph->nodes);
    double work_ns = (double)selection_overlap_ns(&survey->window, node_work_start_ns(node), node->arrive_ns);
    double busy = node_busy_share(node);
    return (Costs){{survey->blame->on_work[i] * busy,
                    survey->path->has_work[i] ? work_ns * (busy - node_away_share(node)) : 0,
                    survey->cores->serial_costs[i], survey->cores->uneven_costs[i]}};
}

static void next_piece(Meter *meter) {
    const Survey *survey = meter->survey;
    costs_add(&meter->base, &meter->rate, (double)(meter->until_ns - meter->from_ns));
    meter->rate = (Costs){0};
    int64_t now_ns = meter->from_ns = meter->until_ns;
    while (meter->node->arrive_ns <= now_ns && meter->node->kind != NODE_END)
        meter->node++;
    const Node *node = meter->node;
    int64_t start_ns = MAX(node_work_start_ns(node), survey->window.from_ns);
    int64_t end_ns = MIN(node->arrive_ns, survey->window.to_ns);
    if (now_ns >= end_ns || now_ns < start_ns) {
        meter->until_ns = now_ns < start_ns ? start_ns : INT64_MAX;
        return;
    }
    Costs costs = costs_of(survey, node);
    costs_add(&meter->rate, &costs, 1 / (double)(end_ns - start_ns));
    double extent = survey->blame->work_extent[node - survey->graph->nodes];
    int64_t blamed_ns = CLAMP((int64_t)(extent * (double)(end_ns - start_ns)), 1, end_ns - start_ns);
    bool is_blamed = costs.ns[COST_BLAME] == 0 || now_ns >= end_ns - blamed_ns;
    meter->rate.ns[COST_BLAME] = is_blamed ? costs.ns[COST_BLAME] / (double)blamed_ns : 0;
    meter->until_ns = is_blamed ? end_ns : end_ns - blamed_ns;
}

static inline Costs meter_read(Meter *meter, int64_t time_ns) {
    while (G_UNLIKELY(time_ns >= meter->until_ns))
        next_piece(meter);
    Costs costs = meter->base;
    costs_add(&costs, &meter->rate, (double)MAX(time_ns - meter->from_ns, 0));
    return costs;
}

/* The name must last as long as the trace. */
static Entry *entry_by_name(ThreadSurvey *thread, const char *name, PlaceKind kind, uint32_t site) {
    Entry *entry = g_hash_table_lookup(thread->by_name, name);
    if (!entry) {
        entry = arena_alloc(&thread->by_site.memory, sizeof *entry);
        entry->place = (Place){name, kind, .site = site};
        g_hash_table_insert(thread->by_name, (char *)name, entry);
        g_ptr_array_add(thread->entries, entry);
    }
    return entry;
}

static inline Entry *entry_at(ThreadSurvey *thread, uint32_t site, PlaceKind kind) {
    Entry *entry = dense_map_get_pointer(&thread->by_site, site);
    if (G_UNLIKELY(!entry)) {
        Trace *trace = thread->trace;
        entry = entry_by_name(
            thread, kind == PLACE_SAMPLED ? sample_function(trace, site) : trace_site_name(trace, site), kind,
            site);
        *dense_map_at(&thread->by_site, site) = (uintptr_t)entry;
    }
    return entry;
}

static void count_sample(ThreadSurvey *thread, const Sample *sample) {
    Meter *meter = &thread->meter;
    meter_read(meter, sample->time_ns);
    double ns = (double)sample_period_ns(thread->trace) / MAX(meter->node->cpu_share, 0.01);
    thread->sample_count++;
    for (uint32_t i = 0; i <= sample->caller_count; i++) {
        Entry *entry = entry_at(thread, i ? (uint32_t)sample->callers[i - 1] : sample->site, PLACE_SAMPLED);
        if (entry->last_sample == thread->sample_count)
            continue;
        entry->last_sample = thread->sample_count;
        entry->place.depth = MAX(entry->place.depth, sample->caller_count - i);
        entry->place.wall_ns += ns;
        costs_add(&entry->place.total, &meter->rate, ns);
    }
    Entry *leaf = entry_at(thread, sample->site, PLACE_SAMPLED);
    costs_add(&leaf->place.self, &meter->rate, ns);
    costs_add(&thread->sampled, &meter->rate, ns);
    /* This vote ends on the line with most of the samples, if there is one. */
    if (leaf->votes == 0 && leaf->place.kind == PLACE_SAMPLED)
        leaf->place.site = sample->site;
    leaf->votes += leaf->place.site == sample->site ? 1 : -(leaf->votes > 0);
}

static void take_samples(ThreadSurvey *thread, int64_t before_ns, bool count) {
    for (; thread->has_sample && thread->sample.time_ns < before_ns;
         thread->has_sample = samples_next(thread->samples, &thread->sample)) {
        if (count)
            count_sample(thread, &thread->sample);
    }
}

static void count_spans(ThreadSurvey *thread, Walker *walker) {
    size_t capacity = 0;
    uint32_t depth = 0;
    g_autofree OpenSpan *stack = NULL;
    for (const Step *step; (step = walker_next(walker));) {
        if (step_shape(step) == SHAPE_BEGIN) {
            if (depth == 0)
                take_samples(thread, step->time, true);
            if (depth == capacity)
                stack = g_renew(OpenSpan, stack, capacity = 2 * capacity + 16);
            Entry *entry =
                entry_at(thread, step->site, step->op == OP_FUNCTION ? PLACE_FUNCTION : PLACE_REGION);
            entry->open++;
            stack[depth++] = (OpenSpan){entry, .at_start = meter_read(&thread->meter, step->time)};
        } else if (step_shape(step) == SHAPE_END && depth > 0) {
            const OpenSpan *span = &stack[--depth];
            Place *place = &span->entry->place;
            Costs total = meter_read(&thread->meter, step->time);
            costs_add(&total, &span->at_start, -1);
            costs_add(&place->self, &total, 1);
            costs_add(&place->self, &span->inside, -1);
            costs_add(depth ? &stack[depth - 1].inside : &thread->in_spans, &total, 1);
            if (--span->entry->open == 0) {
                costs_add(&place->total, &total, 1);
                place->wall_ns += (double)(step->time - step_start(step));
                place->depth = depth;
            }
            if (depth == 0)
                take_samples(thread, step->time, false);
        }
    }
    take_samples(thread, INT64_MAX, true);
}

static Entry *entry_before(ThreadSurvey *thread, const Node *node) {
    uint32_t site = node->kind == NODE_END ? 0 : node->site;
    uint64_t key = (uint64_t)1 << 32 | site;
    Entry *entry = dense_map_get_pointer(&thread->by_site, key);
    if (!entry) {
        g_autofree char *name =
            site
                ? g_strdup_printf("(work %s %s, %s)", node->held_ns > 0 ? "around" : "before",
                                  trace_site_name(thread->trace, site), trace_site_label(thread->trace, site))
                : g_strdup("(work before the thread's end)");
        entry = entry_by_name(thread, trace_intern(thread->trace, name), PLACE_UNNAMED, 0);
        *dense_map_at(&thread->by_site, key) = (uintptr_t)entry;
    }
    return entry;
}

/* Samples only estimate the work outside spans, so they are scaled to it, unless they missed most of it. */
static void count_the_rest(ThreadSurvey *thread, const Survey *survey, uint32_t index) {
    Costs rest = meter_read(&thread->meter, INT64_MAX - 1);
    Costs whole = rest;
    costs_add(&rest, &thread->in_spans, -1);
    Costs unnamed = {0};
    for (Cost cost = 0; cost < COST_COUNT; cost++) {
        double sampled_ns = thread->sampled.ns[cost];
        double scale =
            sampled_ns > 0 && sampled_ns >= rest.ns[cost] / 2 ? MAX(rest.ns[cost], 0) / sampled_ns : 1;
        for (guint i = 0; i < thread->entries->len; i++) {
            Place *place = &((Entry *)thread->entries->pdata[i])->place;
            place->self.ns[cost] *= place->kind == PLACE_SAMPLED ? scale : 1;
            place->total.ns[cost] *= place->kind == PLACE_SAMPLED ? scale : 1;
        }
        unnamed.ns[cost] = MAX(rest.ns[cost] - sampled_ns * scale, 0) / MAX(whole.ns[cost], 1);
    }
    for (const Node *node = graph_first(survey->graph, index); node <= graph_last(survey->graph, index);
         node++) {
        Costs costs = costs_of(survey, node);
        for (Cost cost = 0; cost < COST_COUNT; cost++) {
            if (costs.ns[cost] * unnamed.ns[cost] >= 1)
                entry_before(thread, node)->place.self.ns[cost] += costs.ns[cost] * unnamed.ns[cost];
        }
    }
}

static void merge_places(void *context, size_t thread, ByteReader result) {
    Survey *survey = context;
    uint32_t role = survey->roles->of_thread[thread];
    for (Place taken; RESULT_TAKE(&result, taken);) {
        const Place *more = &taken;
        taken.name = trace_intern(survey->graph->trace, (const char *)read_sized(&result).at);
        Place *place = idmap_get_pointer(&survey->by_name[role], (uintptr_t)more->name);
        if (place) {
            costs_add(&place->self, &more->self, 1);
            costs_add(&place->total, &more->total, 1);
            place->wall_ns += more->wall_ns;
            continue;
        }
        place = g_memdup2(more, sizeof *more);
        place->role = role;
        idmap_set_pointer(&survey->by_name[role], (uintptr_t)more->name, place);
        g_ptr_array_add(survey->places, place);
    }
}

static void survey_thread(void *context, size_t job, Bytes *result) {
    const Survey *survey = context;
    Trace *trace = survey->graph->trace;
    uint32_t index = (uint32_t)job;
    const TraceThread *traced = graph_thread(survey->graph, index);
    int64_t from_ns = survey->window.from_ns;
    g_autoptr(Walker) spans =
        walker_new(trace, traced, LANE_PROGRAM, from_ns, survey->window.to_ns, OPS_OF_PLACES);
    walker_skip_args(spans);
    g_autoptr(Walker) samples = samples_new(trace, traced, from_ns, survey->window.to_ns);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    ThreadSurvey thread = {
        {survey, graph_first(survey->graph, index) + 1, .from_ns = from_ns, .until_ns = from_ns},
        trace,
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .entries = entries,
        .samples = samples};
    thread.has_sample = samples_next(samples, &thread.sample);
    count_spans(&thread, spans);
    count_the_rest(&thread, survey, index);
    g_hash_table_unref(thread.by_name);
    for (guint i = 0; i < entries->len; i++) {
        Place place = ((const Entry *)entries->pdata[i])->place;
        const char *name = g_steal_pointer(&place.name);
        RESULT_PUT(result, place);
        bytes_put_sized(result, name, strlen(name) + 1);
    }
    dense_map_clear(&thread.by_site);
}

static int compare_places(const void *a, const void *b) {
    const Place *first = *(const Place *const *)a;
    const Place *second = *(const Place *const *)b;
    return first->role != second->role ? (first->role > second->role) - (first->role < second->role)
                                       : strcmp(first->name, second->name);
}

static void *compute(Analysis *analysis) {
    const Cores *cores = cores_of(analysis);
    const Roles *roles = roles_of(analysis);
    g_autofree IdMap *by_name = g_new0(IdMap, roles->roles->len);
    Survey survey = {graph_of(analysis),
                     bounded_selection(analysis),
                     blame_of(analysis),
                     critical_path_of(analysis),
                     cores,
                     roles,
                     .places = g_ptr_array_new_with_free_func(g_free),
                     .by_name = by_name};
    team_run(&(TeamPass){survey_thread, merge_places, NULL}, survey.graph->thread_count, &survey);
    for (guint i = 0; i < roles->roles->len; i++)
        idmap_clear(&by_name[i]);
    g_ptr_array_sort(survey.places, compare_places);
    return survey.places;
}

const GPtrArray *places_of(Analysis *analysis) {
    static const SharedResult kind = {compute, (GDestroyNotify)g_ptr_array_unref};
    return analysis_result(analysis, &kind);
}

/* Of the places that bear much of a cost, a caller such as main and a helper that all threads use both spend
 * much of their time elsewhere. So the one that is most given over to it is chosen, or else the innermost. */
const Place *place_to_blame(const GPtrArray *places, uint32_t role, Cost cost, double cost_ns) {
    g_auto(IdMap) wall_by_name = {0};
    for (guint i = 0; i < places->len; i++) {
        const Place *place = places->pdata[i];
        *idmap_at(&wall_by_name, (uintptr_t)place->name) += (uint64_t)whole_ns(place->wall_ns);
    }
    const Place *best = NULL;
    const Place *module = NULL;
    double best_score = 0;
    for (guint i = 0; i < places->len; i++) {
        const Place *place = places->pdata[i];
        if (place->role != role || place->total.ns[cost] < LEAST_SHARE_TO_BLAME * cost_ns)
            continue;
        if (place->kind == PLACE_SAMPLED && name_is_module(place->name)) {
            module = place->self.ns[cost] >= LEAST_SHARE_TO_BLAME * cost_ns ? place : module;
            continue;
        }
        double score = place->total.ns[cost] /
                       (double)MAX(idmap_get(&wall_by_name, (uintptr_t)place->name), 1) *
                       (1 + MIN(place->depth, 20) * 0.02);
        if (!best || place->kind < best->kind || (place->kind == best->kind && score > best_score)) {
            best = place;
            best_score = score;
        }
    }
    /* The callers of generated code are only those that enter its virtual machine. */
    bool is_generated = module && strcmp(module->name, "[" GENERATED_CODE "]") == 0;
    return !best || (is_generated && best->kind == PLACE_SAMPLED) ? module : best;
}

typedef struct Listing {
    Analysis *analysis;
    Cost cost;
    double all_ns;
    GString *site;
    const Place *places[];
} Listing;

static int64_t listed_ns(void *context, size_t row) {
    const Listing *listing = context;
    return whole_ns(listing->places[row]->self.ns[listing->cost]);
}

static void fill_row(void *context, size_t row, Value *values) {
    const Listing *listing = context;
    const Place *place = listing->places[row];
    const Site *site = trace_site(listing->analysis->trace, place->site);
    *values++ = integer_value(listed_ns(context, row));
    *values++ = real_value(place->self.ns[listing->cost] / MAX(listing->all_ns, 1));
    *values++ = text_value(g_array_index(roles_of(listing->analysis)->roles, Role, place->role).label);
    *values++ = text_value(place->name);
    *values = site_append_place(g_string_truncate(listing->site, 0), site, FALSE)
                  ? text_value(listing->site->str)
                  : NULL_VALUE;
}

static void free_listing(void *listing) {
    g_string_free(((Listing *)listing)->site, TRUE);
    g_free(listing);
}

Table *place_table(Analysis *analysis, Cost cost, double all_ns) {
    static const Column columns[] = {
        {"time", UNIT_DURATION}, {"share", UNIT_SHARE}, {"thread", UNIT_TEXT},
        {"name", UNIT_TEXT},     {"site", UNIT_TEXT},
    };
    const GPtrArray *places = places_of(analysis);
    Listing *listing = g_malloc(sizeof *listing + places->len * sizeof(const Place *));
    *listing = (Listing){analysis, cost, all_ns, g_string_new(NULL)};
    size_t count = 0;
    for (guint i = 0; i < places->len; i++) {
        if (((const Place *)places->pdata[i])->self.ns[cost] >= 1)
            listing->places[count++] = places->pdata[i];
    }
    return table_new_computed(columns, G_N_ELEMENTS(columns),
                              (ComputedRows){count, fill_row, listing, free_listing, listed_ns});
}
