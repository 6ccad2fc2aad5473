/* `lock-contention` in Go, whose locks leave no events. Stack samples meet their slow paths. */
#include "analysis/costs/cores.h"
#include "analysis/events/samples.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/remedies.h"
#include "model/units.h"

#define LEAST_SHARE_IN_SLOW_PATH 0.01
/* A lock sets the pace only if the code that takes it is running for most of the time. */
#define LEAST_SHARE_IN_TAKER 0.5

enum {
    FEWEST_SAMPLES = 3
};

/* A function of the program that waits for a lock. */
typedef struct Taker {
    const char *name;
    uint32_t site;
    uint32_t called_from; /* 0 if unknown */
    int64_t samples;
    const TraceThread *thread;
} Taker;

typedef struct Contention {
    int64_t all_samples;
    int64_t samples; /* in a slow path */
    int64_t from_ns;
    int64_t to_ns;
    IdMap samples_by_taker;
    Taker chief;
} Contention;

typedef enum FrameKind {
    FRAME_OF_PROGRAM,
    FRAME_OF_GO,
    FRAME_THAT_WAITS,
    FRAME_THAT_WAKES
} FrameKind;

static FrameKind frame_kind(const char *name) {
    name += g_str_has_prefix(name, "internal/") ? strlen("internal/") : 0;
    if (!g_str_has_prefix(name, "sync."))
        return g_str_has_prefix(name, "runtime.") ? FRAME_OF_GO : FRAME_OF_PROGRAM;
    if (g_str_has_suffix(name, ".lockSlow") || (strstr(name, "Semacquire") && strstr(name, "Mutex")))
        return FRAME_THAT_WAITS;
    return g_str_has_suffix(name, "nlockSlow") ? FRAME_THAT_WAKES : FRAME_OF_GO;
}

static uint32_t frame_at(const Sample *sample, uint32_t depth) {
    return depth == 0 ? sample->site : (uint32_t)sample->callers[depth - 1];
}

static void see_sample(Trace *trace, Contention *contention, const TraceThread *thread,
                       const Sample *sample) {
    FrameKind inner = FRAME_OF_GO;
    uint32_t depth = 0;
    for (FrameKind kind;
         depth <= sample->caller_count &&
         (kind = frame_kind(trace_site(trace, frame_at(sample, depth))->function)) != FRAME_OF_PROGRAM;
         depth++)
        inner = MAX(inner, kind);
    contention->all_samples++;
    if (inner == FRAME_OF_GO || depth > sample->caller_count)
        return;
    contention->samples++;
    contention->from_ns = MIN(contention->from_ns, sample->time_ns);
    contention->to_ns = MAX(contention->to_ns, sample->time_ns);
    /* A deferred unlock is a function of its own. */
    if (inner == FRAME_THAT_WAKES)
        return;
    uint32_t site = frame_at(sample, depth);
    const char *name = sample_function(trace, site);
    uint64_t samples = *idmap_at(&contention->samples_by_taker, (uintptr_t)name) += 1;
    if ((int64_t)samples > contention->chief.samples)
        contention->chief =
            (Taker){name, site, depth < sample->caller_count ? frame_at(sample, depth + 1) : 0,
                    (int64_t)samples, thread};
}

static bool has_slow_path(const Trace *trace) {
    for (uint32_t site = SITE_FIRST_FREE; site < trace->sites->len; site++) {
        if (frame_kind(trace_site(trace, site)->function) == FRAME_THAT_WAITS)
            return true;
    }
    return false;
}

static Contention find_contention(const Analysis *analysis) {
    const Selection *window = &analysis->selection;
    Contention contention = {.from_ns = INT64_MAX};
    for (guint i = 0; i < window->threads->len; i++) {
        const TraceThread *thread = window->threads->pdata[i];
        g_autoptr(Walker) samples = samples_new(analysis->trace, thread, window->from_ns, window->to_ns);
        for (Sample sample; samples_next(samples, &sample);)
            see_sample(analysis->trace, &contention, thread, &sample);
    }
    idmap_clear(&contention.samples_by_taker);
    return contention;
}

/* A function that calls nothing may keep no frame, and its stack then lacks its caller. */
static int64_t samples_within(const Analysis *analysis, const Taker *taker) {
    const Selection *window = &analysis->selection;
    int64_t count = 0;
    for (guint i = 0; i < window->threads->len; i++) {
        g_autoptr(Walker) samples =
            samples_new(analysis->trace, window->threads->pdata[i], window->from_ns, window->to_ns);
        for (Sample sample; samples_next(samples, &sample);) {
            bool is_within = sample.caller_count > 0 && frame_at(&sample, 1) == taker->called_from;
            for (uint32_t depth = 0; depth <= sample.caller_count && !is_within; depth++)
                is_within = sample_function(analysis->trace, frame_at(&sample, depth)) == taker->name;
            count += is_within;
        }
    }
    return count;
}

void go_findings(Analysis *analysis, GArray *findings) {
    if (!has_slow_path(analysis->trace))
        return;
    Contention contention = find_contention(analysis);
    double slow_share = (double)contention.samples / (double)MAX(contention.all_samples, 1);
    if (!contention.chief.name || contention.samples < FEWEST_SAMPLES ||
        slow_share < LEAST_SHARE_IN_SLOW_PATH)
        return;
    Trace *trace = analysis->trace;
    const Cores *cores = cores_of(analysis);
    double taker_share = (double)samples_within(analysis, &contention.chief) / (double)contention.all_samples;
    double taker_ns = taker_share * cores->ns[USE_WORK];
    double run_ns = undisturbed_run_ns(cores);
    double idle_ns = cores->ns[USE_UNSEEN] + cores->ns[USE_SERIAL] + cores->ns[USE_IMBALANCE];
    double cost_ns = MIN(idle_ns / cores->usable, taker_ns - taker_ns / cores->usable) +
                     slow_share * cores->ns[USE_WORK] / cores->usable;
    if (taker_ns < LEAST_SHARE_IN_TAKER * run_ns || cost_ns < MAX(LEAST_SHARE_OF_RUN * run_ns, LEAST_COST_NS))
        return;
    g_autofree char *place = name_and_line(trace, contention.chief.name, contention.chief.site);
    Finding finding = {
        "lock-contention",
        g_strconcat("lock at ", place, NULL),
        whole_ns(cost_ns),
        g_strdup_printf(
            "Goroutines queue for the lock at %s. That function has %s of the CPU time, and samples "
            "met a goroutine waiting for a lock or handing it over %s times in %s.",
            place, share_text(taker_share).text, count_text(contention.samples).text,
            count_text(contention.all_samples).text),
        g_strdup(REMEDY_FOR_UNSEEN_HOLDS),
        .section = "profile",
        .from_ns = contention.from_ns,
        .to_ns = contention.to_ns,
        .thread = contention.chief.thread,
        .seems_serial = true};
    add_with_gain(trace, findings, finding, "With no queue", trace->end_ns - finding.cost_ns);
}
