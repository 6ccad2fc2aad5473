#include "collect/budget.h"

#include "model/idmap.h"

enum {
    SHORTEST_WINDOW_NS = 200000,
    CALM_NS = 50000000, /* how long a site's rate is watched before it may step up */
    RECORD_INTERVAL_NS = 1000000000
};

/* A site must fit this share of the budget to step up, so that it does not step down again at once. */
#define STEP_UP_SHARE 0.5

typedef struct SiteUse {
    uint32_t wire_site;
    uint32_t last_tally;
    int64_t events;  /* recorded, in the current window */
    int64_t tallied; /* since calm_since_ns */
    double rate;     /* events a ns */
    bool count_only;
    Counted counted; /* the stretch so far */
} SiteUse;

struct ThreadBudget {
    PoolChunk chunk;
    IdMap events_by_site; /* of the trace, in the current window */
    GArray *uses;         /* of SiteUse, by wire id */
    int64_t window_start_ticks;
    int64_t calm_since_ns;
    int64_t recorded_at_ns;
};

void budget_attach(Collector *collector, TracedThread *thread, PoolChunk tallies) {
    if (thread->budget || tallies.size != POOL_LARGE) {
        collector->bad_chunks++;
        pool_release(collector->pool, tallies);
        return;
    }
    thread->budget = g_new(ThreadBudget, 1);
    *thread->budget =
        (ThreadBudget){.chunk = tallies,
                       .uses = g_array_new(FALSE, TRUE, sizeof(SiteUse)),
                       .window_start_ticks = MAX(thread->last_ticks, thread->record.start_ticks),
                       .calm_since_ns = collector->now.ns,
                       .recorded_at_ns = collector->now.ns};
}

void budget_observe(ThreadBudget *budget, const EventBatch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t code = batch->codes[i];
        if (wire_shape(code) != SHAPE_END)
            *idmap_at(&budget->events_by_site, wire_site(code)) += wire_shape(code) == SHAPE_BEGIN ? 2 : 1;
    }
}

static WireTally *tally_of(const ThreadBudget *budget, const SiteUse *use) {
    return (WireTally *)budget->chunk.memory->words + use->wire_site;
}

static void record_counts(Collector *collector, SiteUse *use) {
    use->counted.end_ticks = collector->now.ticks;
    if (use->counted.count > 0)
        SINK_RECORD(collector->sink, COUNTED, &use->counted);
}

static void start_counts(Collector *collector, TracedThread *thread, SiteUse *use) {
    use->counted = (Counted){.thread = thread->record.id,
                             .site = wire_site(thread->process->sites[use->wire_site]),
                             .clock = CLOCK_OF_WRITERS,
                             .start_ticks = collector->now.ticks};
}

static void read_tallies(Collector *collector, TracedThread *thread) {
    ThreadBudget *budget = thread->budget;
    const TracedProcess *process = thread->process;
    g_array_set_size(budget->uses, MIN(process->site_count, POOL_TALLIES));
    for (uint32_t id = 0; id < budget->uses->len; id++) {
        SiteUse *use = &g_array_index(budget->uses, SiteUse, id);
        use->wire_site = id;
        if (process->sites[id] == SITE_NOT_DESCRIBED)
            continue;
        uint32_t tally = __atomic_load_n(&tally_of(budget, use)->count, __ATOMIC_RELAXED);
        if (use->counted.thread == 0)
            start_counts(collector, thread, use);
        /* Tallies wrap, though not twice between two looks. */
        use->counted.count += tally - use->last_tally;
        use->tallied += tally - use->last_tally;
        use->last_tally = tally;
        use->events = (int64_t)idmap_get(&budget->events_by_site, (uint64_t)use->counted.site);
    }
}

static void set_count_only(Collector *collector, TracedThread *thread, SiteUse *use, bool count_only) {
    if (use->count_only == count_only)
        return;
    __atomic_store_n(&tally_of(thread->budget, use)->count_only, count_only, __ATOMIC_RELAXED);
    use->count_only = count_only;
    record_counts(collector, use);
    start_counts(collector, thread, use);
}

static int compare_rates(const void *a, const void *b) {
    double first = (*(SiteUse *const *)a)->rate;
    double second = (*(SiteUse *const *)b)->rate;
    return (first > second) - (first < second);
}

/* The rarest sites are timed first, since each of them says the most for its cost. */
static void share_budget(Collector *collector, TracedThread *thread, double window_ns) {
    ThreadBudget *budget = thread->budget;
    double calm_ns = (double)(collector->now.ns - budget->calm_since_ns);
    bool may_step_up = calm_ns >= CALM_NS;
    g_autoptr(GPtrArray) active = g_ptr_array_new();
    for (guint id = SITE_FIRST_FREE; id < budget->uses->len; id++) {
        SiteUse *use = &g_array_index(budget->uses, SiteUse, id);
        use->rate =
            use->count_only ? 2 * (double)use->tallied / MAX(calm_ns, 1) : (double)use->events / window_ns;
        if (use->count_only ? may_step_up : use->events > 0)
            g_ptr_array_add(active, use);
        if (may_step_up)
            use->tallied = 0;
    }
    if (may_step_up)
        budget->calm_since_ns = collector->now.ns;
    g_ptr_array_sort(active, compare_rates);
    double rate = 0;
    for (guint i = 0; i < active->len; i++) {
        SiteUse *use = active->pdata[i];
        bool fits =
            rate + use->rate <= collector->budget_events_per_ns * (use->count_only ? STEP_UP_SHARE : 1);
        if (!use->count_only && !fits)
            budget->calm_since_ns = collector->now.ns;
        set_count_only(collector, thread, use, !fits);
        rate += fits ? use->rate : 0;
    }
}

static void record_all_counts(Collector *collector, ThreadBudget *budget) {
    budget->recorded_at_ns = collector->now.ns;
    for (guint id = 0; id < budget->uses->len; id++)
        record_counts(collector, &g_array_index(budget->uses, SiteUse, id));
}

void budget_review(Collector *collector, TracedThread *thread) {
    ThreadBudget *budget = thread->budget;
    int64_t end_ticks = MAX(thread->last_ticks, collector->now.ticks);
    double window_ns = (double)(end_ticks - budget->window_start_ticks) * collector->timebase.step * 1e6 /
                       (double)MAX(collector->raw_per_ms, 1);
    if (window_ns < SHORTEST_WINDOW_NS)
        return;
    read_tallies(collector, thread);
    share_budget(collector, thread, window_ns);
    idmap_clear(&budget->events_by_site);
    budget->window_start_ticks = end_ticks;
    if (collector->now.ns - budget->recorded_at_ns >= RECORD_INTERVAL_NS)
        record_all_counts(collector, budget);
}

void budget_release(Collector *collector, TracedThread *thread) {
    ThreadBudget *budget = thread->budget;
    read_tallies(collector, thread);
    record_all_counts(collector, budget);
    pool_release(collector->pool, budget->chunk);
    idmap_clear(&budget->events_by_site);
    g_array_unref(budget->uses);
    g_clear_pointer(&thread->budget, g_free);
}
