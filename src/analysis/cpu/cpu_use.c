#include "analysis/cpu/cpu_use.h"

#include "model/cpu_list.h"

enum {
    /* A thread with less than one part in this many of an even share of the work has no say in `allowed`. */
    IDLER = 10
};

static Tallies tallies_new(void) {
    return (Tallies){.list = g_array_new(FALSE, FALSE, sizeof(Tally))};
}

static void tallies_clear(Tallies *tallies) {
    g_array_unref(tallies->list);
    idmap_clear(&tallies->positions);
}

static void tally(Tallies *tallies, uint64_t key, int64_t ns) {
    uint64_t position = idmap_get(&tallies->positions, key);
    if (position == 0)
        position = *idmap_at(&tallies->positions, key) =
            g_array_append_vals(tallies->list, &(Tally){.key = key}, 1)->len;
    Tally *entry = &g_array_index(tallies->list, Tally, position - 1);
    entry->count++;
    entry->ns += ns;
}

static int64_t slice_at(const CpuUse *cores, int64_t ns) {
    return CLAMP((ns - cores->from_ns) / cores->slice_ns, 0, CORE_SLICES - 1);
}

static CoreLoad *core_for(CpuUse *cores, int cpu) {
    if ((guint)cpu >= cores->cpus->len)
        g_array_set_size(cores->cpus, (guint)cpu + 1);
    return &g_array_index(cores->cpus, CoreLoad, cpu);
}

static void spread_over_slices(CpuUse *cores, const StateInterval *interval, CoreLoad *core) {
    int64_t end_ns = MIN(interval->end_ns, cores->to_ns);
    int64_t slice = slice_at(cores, interval->start_ns);
    for (int64_t ns = cores->from_ns + slice * cores->slice_ns; ns < end_ns; ns += cores->slice_ns, slice++) {
        StateTimes part = {0};
        state_times_add(&part, interval, ns, MIN(ns + cores->slice_ns, end_ns));
        cores->runnable_slices_ns[slice] += part.ns[STATE_RUNNING] + part.ns[STATE_READY];
        if (core)
            core->slices_ns[slice] += part.ns[STATE_RUNNING];
    }
}

static void add_time(CpuUse *cores, ThreadUse *use, const StateInterval *interval) {
    StateTimes before = use->times;
    state_times_add(&use->times, interval, cores->from_ns, cores->to_ns);
    int64_t running_ns = use->times.ns[STATE_RUNNING] - before.ns[STATE_RUNNING];
    int64_t ready_ns = use->times.ns[STATE_READY] - before.ns[STATE_READY];
    use->switches += (int64_t)interval->switches;
    CoreLoad *core = running_ns > 0 && interval->cpu != NO_CPU ? core_for(cores, interval->cpu) : NULL;
    if (core) {
        core->running_ns += running_ns;
        core->switches += (int64_t)interval->switches;
        tally(&cores->placements, key_of_pair(use->thread->id, (uint32_t)interval->cpu), running_ns);
    }
    if (interval->preempted) {
        use->preemptions++;
        tally(&cores->preemptors, actor_pack(interval->by), ready_ns);
    }
    if (running_ns > 0 || ready_ns > 0)
        spread_over_slices(cores, interval, core);
}

static void add_thread(CpuUse *cores, Trace *trace, const TraceThread *thread) {
    ThreadUse use = {.thread = thread};
    g_autoptr(States) states = states_new(trace, thread, cores->from_ns, cores->to_ns);
    int waker_cpu = NO_CPU;
    bool was_preempted = false;
    int64_t waited_ns = 0;
    for (const StateInterval *interval; (interval = states_next(states));) {
        add_time(cores, &use, interval);
        if (interval_migrates(interval, cores->from_ns)) {
            use.migrations++;
            use.forced_migrations += was_preempted;
            use.migration_wait_ns += waited_ns;
            cores->migration_slices[slice_at(cores, interval->start_ns)]++;
            tally(&cores->routes, key_of_pair((uint32_t)interval->migrated_from, (uint32_t)interval->cpu), 0);
        }
        if (waker_cpu != NO_CPU && interval->state == STATE_RUNNING) {
            cores->wakeups++;
            cores->crossing_wakeups += waker_cpu != interval->cpu;
        }
        waker_cpu =
            interval->state == STATE_READY && interval->by.kind == ACTOR_THREAD ? interval->by_cpu : NO_CPU;
        was_preempted = interval->preempted;
        waited_ns = interval->coarse ? 0 : interval->ready_ns;
    }
    int64_t known_ns = 0;
    for (int state = 0; state < STATE_COUNT; state++) {
        cores->total.times.ns[state] += use.times.ns[state];
        known_ns += use.times.ns[state];
    }
    cores->total.switches += use.switches;
    cores->total.preemptions += use.preemptions;
    cores->total.migrations += use.migrations;
    if (known_ns > 0)
        g_array_append_val(cores->threads, use);
}

static void find_allowed(CpuUse *cores, const Trace *trace) {
    const Fact *affinity = trace_fact(trace, FACT_AFFINITY);
    for (guint i = 0; i < cores->threads->len; i++) {
        const ThreadUse *use = &g_array_index(cores->threads, ThreadUse, i);
        const char *own = use->thread->record.affinity;
        if (use->times.ns[STATE_RUNNING] >=
            cores->total.times.ns[STATE_RUNNING] / cores->threads->len / IDLER)
            cpu_list_add(&cores->allowed, own && *own ? own : affinity ? affinity->text : "");
    }
    /* Affinity is read only now and then, so a CPU that did a real share of the work was allowed too. */
    for (guint cpu = 0; cpu < MIN(cores->cpus->len, CPU_SETSIZE); cpu++) {
        if (g_array_index(cores->cpus, CoreLoad, cpu).running_ns >
            cores->total.times.ns[STATE_RUNNING] / cores->cpus->len / IDLER)
            CPU_SET(cpu, &cores->allowed);
    }
    cores->quota = (double)MAX(trace_fact_number(trace, FACT_QUOTA, 0), 0) / 1000;
}

static void *compute(Analysis *analysis) {
    const Selection *selection = &analysis->selection;
    int64_t dur_ns = analysis_duration_ns(analysis);
    CpuUse *cores = g_new(CpuUse, 1);
    *cores = (CpuUse){.from_ns = selection->from_ns,
                      .to_ns = selection->from_ns + dur_ns,
                      .slice_ns = dur_ns / CORE_SLICES + 1,
                      .threads = g_array_new(FALSE, FALSE, sizeof(ThreadUse)),
                      .cpus = g_array_new(FALSE, TRUE, sizeof(CoreLoad)),
                      .placements = tallies_new(),
                      .routes = tallies_new(),
                      .preemptors = tallies_new()};
    for (guint i = 0; i < selection->threads->len; i++)
        add_thread(cores, analysis->trace, selection->threads->pdata[i]);
    find_allowed(cores, analysis->trace);
    return cores;
}

static void free_cores(void *data) {
    CpuUse *cores = data;
    g_array_unref(cores->threads);
    g_array_unref(cores->cpus);
    tallies_clear(&cores->placements);
    tallies_clear(&cores->routes);
    tallies_clear(&cores->preemptors);
    g_free(cores);
}

const CpuUse *cpu_use_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_cores};
    return analysis_result(analysis, &kind);
}
