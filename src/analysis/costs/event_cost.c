#include "analysis/costs/event_cost.h"

#include "analysis/costs/board_trust.h"
#include "analysis/events/counted.h"
#include "store/walker.h"

#include <math.h>

/* A probe can hide behind the program's own cache misses, or stall several of them. These are the extremes of
 * its real cost, as multiples of its cost alone. */
#define PROBE_AT_BEST 0.0
#define PROBE_AT_WORST 5.0

/* Counting is not quite free, and a stretch is short: a measured cost is never surer than this share of it.
 */
#define MEASURING_ERROR 0.15

/* A recorded event inside a stretch takes the slow path, which costs about this many ordinary ones. */
#define SLOW_EVENT_WEIGHT 1.5

enum {
    FEWEST_STRETCHES = 3,
    NEIGHBOURS =
        2, /* on each side, with which a stretch is compared to set aside those that were interrupted */
    MOST_STRETCHES = 512
};

/* A thread's time in a window, without its calls and its waits for the collector, and its events there. */
typedef struct Pace {
    double own_ns;
    double events;
} Pace;

static Pace pace_in(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    const OpSet waiting = OPS_CALLS | OP_BIT(OP_STALL);
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, from_ns, to_ns, OPS_ALL);
    Pace pace = {.own_ns = (double)(MIN(to_ns, thread->end_ns) - MAX(from_ns, thread->start_ns))};
    uint32_t calls_open = 0;
    for (const Step *step; (step = walker_next(walker));) {
        pace.events += step->origin == STEP_RECORDED;
        if (!(OP_BIT(step->op) & waiting))
            continue;
        calls_open += step_shape(step) == SHAPE_BEGIN;
        if (step_shape(step) == SHAPE_END && --calls_open == 0)
            pace.own_ns -= (double)(step->time - MAX(step_start(step), from_ns));
    }
    return pace;
}

static double ns_an_event(Pace pace) {
    return pace.events > 0 ? pace.own_ns / pace.events : INFINITY;
}

/* An interruption only ever slows a window down, so the faster neighbour is the truer. */
static double cost_in_stretch(Trace *trace, const Stretch *stretch, double alone_ns) {
    int64_t length_ns = stretch->end_ns - stretch->start_ns + (int64_t)((double)stretch->counted * alone_ns);
    double before =
        ns_an_event(pace_in(trace, stretch->thread, stretch->start_ns - length_ns, stretch->start_ns));
    double after = ns_an_event(pace_in(trace, stretch->thread, stretch->end_ns, stretch->end_ns + length_ns));
    double traced = fabs(before - after) < alone_ns ? (before + after) / 2 : MIN(before, after);
    double events = (double)(stretch->counted + stretch->recorded);
    double own_ns = pace_in(trace, stretch->thread, stretch->start_ns, stretch->end_ns).own_ns;
    double spared_events = events - SLOW_EVENT_WEIGHT * (double)stretch->recorded;
    return spared_events > events / 2 ? (traced * events - own_ns) / spared_events : NAN;
}

typedef struct Sample {
    int64_t time_ns;
    double cost_ns;
} Sample;

static void collect_stretch(const Stretch *stretch, void *stretches) {
    g_array_append_vals(stretches, stretch, 1);
}

static GArray *sample_costs(Trace *trace, const TraceThread *thread, double alone_ns) {
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    stretches_each(trace, thread, collect_stretch, stretches);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (guint i = 0; i < stretches->len; i += stretches->len / MOST_STRETCHES + 1) {
        const Stretch *stretch = &g_array_index(stretches, Stretch, i);
        Sample sample = {stretch->start_ns, cost_in_stretch(trace, stretch, alone_ns)};
        if (isfinite(sample.cost_ns))
            g_array_append_val(samples, sample);
    }
    return samples;
}

static int compare_reals(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_around(const GArray *samples, guint middle) {
    double costs[2 * NEIGHBOURS + 1];
    guint count = MIN(samples->len, G_N_ELEMENTS(costs));
    guint first = MIN(middle - MIN(middle, NEIGHBOURS), samples->len - count);
    for (guint i = 0; i < count; i++)
        costs[i] = g_array_index(samples, Sample, first + i).cost_ns;
    qsort(costs, count, sizeof *costs, compare_reals);
    return (costs[(count - 1) / 2] + costs[count / 2]) / 2;
}

/* How many events a track has before a time, to the nearest block. */
static double events_before(Trace *trace, const TraceThread *thread, int64_t ns) {
    g_auto(BlockCursor) cursor = block_cursor(trace, thread, LANE_PROGRAM);
    block_cursor_seek(&cursor, ns);
    const BlockInfo *block = block_cursor_peek(&cursor);
    return block ? (double)block->first_ordinal : 0;
}

/* Each sample stands for the events up to the next one, so phases with different costs weigh as they should.
 */
static EventCost combine(Trace *trace, const TraceThread *thread, const GArray *samples) {
    double events = (double)thread->tracks[LANE_PROGRAM].events;
    double mean = 0;
    double variance = 0;
    double covered = 0;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        double until = i + 1 < samples->len ? events_before(trace, thread, sample[1].time_ns) : events;
        double weight = (until - covered) / events;
        double cost_ns = median_around(samples, i);
        /* An outlier counts as no more than the whole cost, since the median has set it aside. */
        double deviation = weight * MIN(fabs(sample->cost_ns - cost_ns), fabs(cost_ns));
        mean += weight * cost_ns;
        variance += deviation * deviation;
        covered = until;
    }
    mean = MAX(mean, 0);
    double error = MEASURING_ERROR * mean + 3 * sqrt(variance);
    return (EventCost){MAX(mean - error, 0), mean, mean + error, samples->len};
}

static void *measure_costs(Analysis *analysis) {
    Trace *trace = analysis->trace;
    double alone_ns =
        trace->retimed ? 0 : (double)MAX(trace_fact_number(trace, FACT_EVENT_COST, 0), 0) / 1000;
    gboolean calibrated = alone_ns > 0 && trace_fact(trace, FACT_CALIBRATED);
    EventCost *costs = g_new(EventCost, trace->threads->len + 1);
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (alone_ns > 0 && board_event_cost(trace, thread, &costs[i]))
            continue;
        g_autoptr(GArray) samples = calibrated ? sample_costs(trace, thread, alone_ns) : NULL;
        costs[i] = samples && samples->len >= FEWEST_STRETCHES
                       ? combine(trace, thread, samples)
                       : (EventCost){PROBE_AT_BEST * alone_ns, alone_ns, PROBE_AT_WORST * alone_ns, 0};
    }
    return costs;
}

const EventCost *event_costs_of(Analysis *analysis) {
    static const SharedResult result = {measure_costs, g_free};
    return analysis_result(analysis, &result);
}
