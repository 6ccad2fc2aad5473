#include "serve/state_bars.h"

#include "analysis/events/states.h"

enum {
    INTERVALS_PER_SUM = 64,
    INTERVAL_COST = 8, /* in the events of a budget */
    OUTLIER = 8        /* an interval so many times longer than a sum so far starts a sum of its own */
};

typedef struct StateBar {
    int64_t start_ns;
    int64_t end_ns;
    StateTimes times;
    int cpu;
    uint32_t intervals;
} StateBar;

struct StateSums {
    Trace *trace;
    IdMap by_thread;    /* -> GArray of StateBar */
    IdMap summed_until; /* -> the thread's end at the time */
};

StateSums *state_sums_new(Trace *trace) {
    StateSums *sums = g_new0(StateSums, 1);
    sums->trace = trace;
    return sums;
}

void state_sums_free(StateSums *sums) {
    idmap_clear_full(&sums->by_thread, (GDestroyNotify)g_array_unref);
    idmap_clear(&sums->summed_until);
    g_free(sums);
}

static int64_t length_ns(const StateBar *bar) {
    return bar->end_ns - bar->start_ns;
}

static bool next_bar(States *states, StateBar *bar) {
    const StateInterval *interval = states_next(states);
    if (!interval)
        return false;
    *bar = (StateBar){interval->start_ns, interval->end_ns, .cpu = interval->cpu, .intervals = 1};
    state_times_add(&bar->times, interval, interval->start_ns, interval->end_ns);
    return true;
}

static void join(StateBar *bar, const StateBar *next) {
    bar->end_ns = next->end_ns;
    bar->cpu = NO_CPU;
    bar->intervals += next->intervals;
    for (int state = 0; state < STATE_COUNT; state++)
        bar->times.ns[state] += next->times.ns[state];
}

static States *open_states(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    States *states = states_new(trace, thread, from_ns, to_ns);
    states_ignore_sleeps(states);
    return states;
}

static const GArray *sums_of(StateSums *sums, const TraceThread *thread) {
    GArray *bars = idmap_get_pointer(&sums->by_thread, thread->id);
    if (!bars)
        idmap_set_pointer(&sums->by_thread, thread->id, bars = g_array_new(FALSE, FALSE, sizeof(StateBar)));
    uint64_t *summed_until = idmap_at(&sums->summed_until, thread->id);
    if (*summed_until == (uint64_t)thread->end_ns)
        return bars;
    *summed_until = (uint64_t)thread->end_ns;
    /* In a trace that has grown since, the last sum ended with the file and is made again. */
    g_array_set_size(bars, MAX(bars->len, 1) - 1);
    int64_t from_ns = bars->len ? g_array_index(bars, StateBar, bars->len - 1).end_ns : 0;
    g_autoptr(States) states = open_states(sums->trace, thread, from_ns, INT64_MAX);
    for (StateBar bar; next_bar(states, &bar);) {
        if (bar.end_ns <= from_ns)
            continue;
        StateBar *last = bars->len ? &g_array_index(bars, StateBar, bars->len - 1) : NULL;
        bool is_outlier = last && last->intervals >= OUTLIER && length_ns(&bar) / OUTLIER > length_ns(last);
        bool follows_outlier =
            last && last->intervals == 1 && bars->len > 1 && length_ns(last) / OUTLIER > length_ns(last - 1);
        if (last && last->intervals < INTERVALS_PER_SUM && !is_outlier && !follows_outlier)
            join(last, &bar);
        else
            g_array_append_val(bars, bar);
    }
    return bars;
}

/* The index of the first bar that ends at or after a time. */
static guint bar_at(const GArray *bars, int64_t ns) {
    guint low = 0;
    for (guint high = bars->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(bars, StateBar, middle).end_ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void write_bar(Reply *reply, const StateBar *bar) {
    double length = (double)length_ns(bar);
    if (length <= 0)
        return;
    const int64_t *ns = bar->times.ns;
    tuple_integer(reply, bar->start_ns);
    tuple_integer(reply, bar->end_ns);
    tuple_share(reply, (double)ns[STATE_RUNNING] / length);
    tuple_share(reply, (double)ns[STATE_READY] / length);
    tuple_share(reply, (double)(ns[STATE_BLOCKED] + ns[STATE_SLEEPING]) / length);
    tuple_integer(reply, bar->cpu);
    tuple_end(reply);
}

static void merge_or_write(Reply *reply, StateBar *merging, const StateBar *bar, int64_t grain_ns) {
    if (merging->intervals && bar->end_ns - merging->start_ns <= 2 * grain_ns) {
        join(merging, bar);
    } else {
        write_bar(reply, merging);
        *merging = *bar;
    }
}

/* Returns false if the window is narrow enough to be read exactly. */
static bool merge_sums(Reply *reply, const GArray *bars, const OutlineRequest *request, StateBar *merging) {
    guint first = bar_at(bars, request->from_ns);
    guint end = MIN(bar_at(bars, request->to_ns) + 1, bars->len);
    if ((int64_t)(end - first) * INTERVALS_PER_SUM * INTERVAL_COST <= request->budget || end - first <= 2)
        return false;
    for (guint i = first; i < end; i++)
        merge_or_write(reply, merging, &g_array_index(bars, StateBar, i), request->grain_ns);
    return true;
}

void reply_state_bars(Reply *reply, StateSums *sums, const TraceThread *thread,
                      const OutlineRequest *request) {
    StateBar merging = {0};
    if (thread->tracks[LANE_SCHEDULER].events <= (uint64_t)request->budget / INTERVAL_COST ||
        !merge_sums(reply, sums_of(sums, thread), request, &merging)) {
        g_autoptr(States) states = open_states(sums->trace, thread, MAX(request->from_ns, 0), request->to_ns);
        for (StateBar bar; next_bar(states, &bar);)
            merge_or_write(reply, &merging, &bar, request->grain_ns);
    }
    write_bar(reply, &merging);
}
