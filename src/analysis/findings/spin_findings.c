/* Waits that look like work, and that stack samples give away: `lock-contention` inside the C library or in a
 * loop of tries, and `busy-waiting`. */
#include "analysis/costs/cores.h"
#include "analysis/events/samples.h"
#include "analysis/findings/remedies.h"
#include "model/units.h"
#include "store/names.h"

#define LEAST_SHARE_OF_SAMPLES 0.1
/* As little as a tenth of a short system call is spent outside the kernel. */
#define LEAST_SHARE_OF_USER_SAMPLES (1.0 / 30)

enum {
    FEWEST_SAMPLES = 5,
    MOST_NS_BETWEEN_TRIES = 2000
};

typedef enum Leaf {
    LEAF_LIBC_LOCK,
    LEAF_YIELD,
    LEAF_TRY,
    LEAF_ALLOCATOR, /* this and the next three take the C library's locks */
    LEAF_STREAM,
    LEAF_RANDOM,
    LEAF_TIME_ZONE,
    LEAF_OTHER
} Leaf;

typedef struct LeafKind {
    const char *patterns[7];
    const char *lock;
    const char *remedy;
} LeafKind;

static const LeafKind leaf_kinds[] = {
    [LEAF_LIBC_LOCK] = {{"*lll_lock_wa*_private"}},
    [LEAF_YIELD] = {{"*sched_yield"}},
    [LEAF_TRY] = {{"*pthread_*_try*lock*", "mtx_trylock"}},
    [LEAF_ALLOCATOR] =
        {{"*alloc", "free", "cfree", "*_free"},
         LOCK_OF_MALLOC,
         "Allocate less often, free memory on the thread that allocated it, or use an allocator "
         "with a heap for each thread."},
    [LEAF_STREAM] = {{"*printf*", "_IO_*", "*puts", "*putc*", "fwrite", "*getc"},
                     "the lock of a stdio stream",
                     "Give each thread a stream or a buffer of its own."},
    [LEAF_RANDOM] = {{"rand", "*random", "*random_r"},
                     "the lock of rand and random",
                     "Give each thread a generator of its own, as with rand_r."},
    [LEAF_TIME_ZONE] = {{"*tz_*", "*tzset*", "*tzfile_*", "*offtime", "*localtime*", "*mktime*"},
                        "the lock of localtime and mktime",
                        "Convert times less often, or keep the last result."},
    [LEAF_OTHER] = {{NULL},
                    "a lock inside the C library",
                    "Make the calls that take it less often; the profile shows which they are."},
};

typedef struct Tally {
    int64_t samples;
    double work_ns; /* that they stand for */
    int64_t from_ns;
    int64_t to_ns;
    const TraceThread *thread;
} Tally;

typedef struct Census {
    Analysis *analysis;
    GArray *findings;
    int64_t samples;
    Tally leaves[LEAF_OTHER + 1];
} Census;

static Leaf leaf_named(const char *function) {
    for (Leaf leaf = 0; leaf < LEAF_OTHER; leaf++) {
        for (const char *const *pattern = leaf_kinds[leaf].patterns; *pattern; pattern++) {
            if (g_pattern_match_simple(*pattern, function))
                return leaf;
        }
    }
    return LEAF_OTHER;
}

/* The runtimes of MPI and OpenMP yield in waits that are known as such. */
static bool is_in_known_wait(Analysis *analysis, const TraceThread *thread, int64_t time_ns) {
    return thread->record.rank != -1 ||
           graph_node_at(graph_of(analysis), thread->index, time_ns)->arrive_ns <= time_ns;
}

static void note(Tally *tally, const TraceThread *thread, int64_t time_ns) {
    *tally =
        (Tally){tally->samples + 1, tally->work_ns, tally->samples ? MIN(tally->from_ns, time_ns) : time_ns,
                MAX(tally->to_ns, time_ns), thread};
}

/* Without privileges nothing is sampled in the kernel, where a yield or a wait for a lock spends most of its
 * time. So a thread that is often met in one of those has its missing samples there. */
static void weigh_leaves(Census *census, const TraceThread *thread, const int64_t *counts, int64_t samples) {
    double work_ns = cores_of(census->analysis)->threads[thread->index].own_ns[USE_WORK];
    double sample_ns = MIN((double)sample_period_ns(census->analysis->trace), work_ns / (double)samples);
    for (Leaf leaf = 0; leaf <= LEAF_OTHER; leaf++)
        census->leaves[leaf].work_ns += (double)counts[leaf] * sample_ns;
    Leaf caller = counts[LEAF_YIELD] > counts[LEAF_LIBC_LOCK] ? LEAF_YIELD : LEAF_LIBC_LOCK;
    if ((double)counts[caller] >= LEAST_SHARE_OF_USER_SAMPLES * (double)samples)
        census->leaves[caller].work_ns += work_ns - (double)samples * sample_ns;
}

static void count_leaves(Census *census) {
    Trace *trace = census->analysis->trace;
    const Selection *window = &census->analysis->selection;
    g_auto(IdMap) known = {0}; /* 1 + the Leaf of each site */
    for (guint i = 0; i < window->threads->len; i++) {
        const TraceThread *thread = window->threads->pdata[i];
        g_autoptr(Walker) samples = samples_new(trace, thread, window->from_ns, window->to_ns);
        int64_t counts[LEAF_OTHER + 1] = {0};
        int64_t all = 0;
        for (Sample sample; samples_next(samples, &sample); all++) {
            uint64_t *entry = idmap_at(&known, sample.site);
            *entry = *entry ?: 1 + leaf_named(trace_site(trace, sample.site)->function);
            Leaf leaf = (Leaf)(*entry - 1);
            if (leaf == LEAF_YIELD && is_in_known_wait(census->analysis, thread, sample.time_ns))
                continue;
            note(&census->leaves[leaf], thread, sample.time_ns);
            counts[leaf]++;
        }
        census->samples += all;
        if (all > 0)
            weigh_leaves(census, thread, counts, all);
    }
}

/* Of the work; 0 for too little to tell. */
static double share_of(const Census *census, Leaf leaf) {
    const Tally *tally = &census->leaves[leaf];
    if (tally->samples < FEWEST_SAMPLES)
        return 0;
    double share = MAX((double)tally->samples / (double)census->samples,
                       tally->work_ns / MAX(cores_of(census->analysis)->ns[USE_WORK], 1));
    return share >= LEAST_SHARE_OF_SAMPLES ? MIN(share, 1) : 0;
}

/* Takes over the finding's texts. `lost_ns` is core time. */
static void add_if_costly(const Census *census, const Tally *tally, Finding finding, const char *change,
                          double lost_ns) {
    const Cores *cores = cores_of(census->analysis);
    const Trace *trace = census->analysis->trace;
    finding.cost_ns = whole_ns(lost_ns / cores->usable);
    finding.section = "profile";
    finding.from_ns = tally->from_ns;
    finding.to_ns = tally->to_ns;
    finding.thread = tally->thread;
    add_with_gain(trace, census->findings, finding, change, trace->end_ns - finding.cost_ns);
    if ((double)finding.cost_ns < MAX(LEAST_SHARE_OF_RUN * undisturbed_run_ns(cores), LEAST_COST_NS))
        g_array_remove_index(census->findings, census->findings->len - 1);
}

/* The C library keeps no frame pointers, so the lock is told by what else was sampled. */
static const LeafKind *likeliest_lock(const Census *census) {
    Leaf most = LEAF_ALLOCATOR;
    for (Leaf leaf = most; leaf < LEAF_OTHER; leaf++)
        most = census->leaves[leaf].samples > census->leaves[most].samples ? leaf : most;
    bool is_enough = census->leaves[most].samples * 10 >= census->leaves[LEAF_LIBC_LOCK].samples;
    return &leaf_kinds[is_enough ? most : LEAF_OTHER];
}

static void find_libc_lock(const Census *census, double share) {
    const Cores *cores = cores_of(census->analysis);
    const LeafKind *kind = likeliest_lock(census);
    Finding finding = {"lock-contention", g_strdup(kind->lock),
                       .evidence =
                           g_strdup_printf("Threads queue for %s: %s of the CPU time goes into waiting "
                                           "for it and handing it over.",
                                           kind->lock, share_text(share).text),
                       g_strdup(kind->remedy)};
    add_if_costly(census, &census->leaves[LEAF_LIBC_LOCK], finding, "With no queue",
                  share * cores->ns[USE_WORK] + cores->ns[USE_UNSEEN]);
}

static void find_yielding(const Census *census, double share) {
    Finding finding = {
        "busy-waiting", g_strdup("sched_yield"),
        .evidence =
            g_strdup_printf("Threads wait in a loop around sched_yield, which takes %s of the CPU time.",
                            share_text(share).text),
        g_strdup(
            "Wait on a condition or a semaphore: that frees the cores, and shows Weft who waits for whom.")};
    add_if_costly(census, &census->leaves[LEAF_YIELD], finding, "With that time put to work",
                  share * cores_of(census->analysis)->ns[USE_WORK]);
}

/* The lock on which most time went into tries that failed, one straight after another. */
typedef struct Retried {
    IdMap ns_by_lock;
    uint32_t lock;
    uint32_t site;
    uint64_t ns;
    Tally tally;
} Retried;

static void count_retries(Retried *retried, Analysis *analysis, const TraceThread *thread) {
    const Selection *window = &analysis->selection;
    g_autoptr(Walker) walker = walker_new(analysis->trace, thread, LANE_PROGRAM, window->from_ns,
                                          window->to_ns, OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK));
    uint32_t failed_lock = 0;
    int64_t failed_ns = 0;
    for (const Step *step; (step = walker_next(walker));) {
        Call call = step_shape(step) == SHAPE_INSTANT ? step_call(step) : (Call){0};
        if (failed_lock && call.object == failed_lock && step->time - failed_ns <= MOST_NS_BETWEEN_TRIES) {
            uint64_t ns = *idmap_at(&retried->ns_by_lock, failed_lock) += (uint64_t)(step->time - failed_ns);
            if (ns > retried->ns) {
                *retried = (Retried){retried->ns_by_lock, failed_lock, step->site, ns, retried->tally};
                note(&retried->tally, thread, step->time);
            }
        }
        failed_lock = call.result ? call.object : 0;
        failed_ns = step->time;
    }
}

static void find_retried_lock(const Census *census) {
    Analysis *analysis = census->analysis;
    Retried retried = {0};
    for (guint i = 0; i < analysis->selection.threads->len; i++)
        count_retries(&retried, analysis, analysis->selection.threads->pdata[i]);
    idmap_clear(&retried.ns_by_lock);
    if (retried.ns == 0)
        return;
    const char *name = trace_object_name(analysis->trace, retried.lock);
    Finding finding = {"lock-contention", g_strdup(name),
                       .evidence =
                           g_strdup_printf("Threads try %s over and over, from %s, and spin for %s in all.",
                                           name, trace_site_label(analysis->trace, retried.site),
                                           duration_text(whole_ns((double)retried.ns)).text),
                       g_strdup(REMEDY_FOR_UNSEEN_HOLDS)};
    add_if_costly(census, &retried.tally, finding, "With no queue", (double)retried.ns);
}

void spin_findings(Analysis *analysis, GArray *findings) {
    if (is_too_short_for_costs(analysis))
        return;
    Census census = {analysis, findings};
    count_leaves(&census);
    if (share_of(&census, LEAF_LIBC_LOCK) > 0)
        find_libc_lock(&census, share_of(&census, LEAF_LIBC_LOCK));
    if (share_of(&census, LEAF_YIELD) > 0)
        find_yielding(&census, share_of(&census, LEAF_YIELD));
    if (share_of(&census, LEAF_TRY) > 0)
        find_retried_lock(&census);
}
