#include "analysis/waits/wait_legs.h"

#include "analysis/sources.h"
#include "analysis/waits/lead_in.h"
#include "model/search.h"
#include "wire/mpi.h"

enum {
    EVENTS_OF_FIRST_LEAD_IN = 256,
    GROWTH_OF_LEAD_IN = 8
};

typedef struct Planner {
    Trace *trace;
    const WaitQuery *query;
    GArray *legs;
    int64_t allowance; /* of events to read in search of lead-ins; after that, skipping no longer pays */
} Planner;

/* The times at which the wanted calls that outlast the window end, in order. */
static GArray *find_late_ends(Trace *trace, const WaitQuery *query) {
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Selection edge = {query->selection.to_ns, query->selection.to_ns, query->selection.threads};
    Rows *rows = step_rows_new(trace, &edge, LANE_PROGRAM, query->calls, NULL);
    while (rows->next(rows)) {
        int64_t time_ns = ((const StepRows *)rows)->step->time;
        if (time_ns > edge.to_ns)
            g_array_append_val(ends, time_ns);
    }
    rows->free(rows);
    g_array_sort(ends, compare_int64);
    return ends;
}

/* However short a leg is, it decodes a block of each thread that lives in it. */
static int64_t events_to_enter(const Trace *trace, const Leg *leg) {
    int64_t events = 0;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        const TraceTrack *track = &thread->tracks[LANE_PROGRAM];
        if (!track->runs || thread->end_ns < leg->from_ns || track->first_ns > leg->to_ns)
            continue;
        const Run *run = track->runs;
        events += (int64_t)(run->events / MAX(run->block_count, 1));
    }
    return events;
}

/* How long so many events take on average. */
static int64_t usual_ns(const Trace *trace, int64_t events) {
    return (int64_t)((double)trace->end_ns * MIN((double)events / ((double)trace->events + 1), 1)) + 1;
}

static Leg *last_leg(const Planner *planner) {
    GArray *legs = planner->legs;
    return legs->len > 0 ? &g_array_index(legs, Leg, legs->len - 1) : NULL;
}

/* Adds the leg with a lead-in that is long enough, taking in the legs that this reaches. */
static bool add_leg(Planner *planner, Leg leg) {
    int64_t core_ns = leg.from_ns;
    for (int64_t lead_ns = usual_ns(planner->trace, EVENTS_OF_FIRST_LEAD_IN);;) {
        leg.from_ns = MAX(core_ns - lead_ns, 0);
        for (const Leg *last; (last = last_leg(planner)) && last->to_ns >= leg.from_ns;) {
            leg.from_ns = MIN(leg.from_ns, last->from_ns);
            g_array_set_size(planner->legs, planner->legs->len - 1);
        }
        if (leg.from_ns == 0)
            break;
        if ((planner->allowance -= events_to_enter(planner->trace, &leg)) < 0)
            return false;
        if (lead_in_suffices(planner->trace, planner->query, &leg, &planner->allowance))
            break;
        lead_ns = MIN(core_ns - leg.from_ns, core_ns / GROWTH_OF_LEAD_IN + 1) * GROWTH_OF_LEAD_IN;
    }
    g_array_append_val(planner->legs, leg);
    return true;
}

static bool add_legs(Planner *planner, Leg leg, const GArray *ends) {
    int64_t least_gap_ns = usual_ns(planner->trace, 2 * events_to_enter(planner->trace, &leg));
    for (guint i = 0; i < ends->len; i++) {
        int64_t end_ns = g_array_index(ends, int64_t, i);
        if (end_ns - leg.to_ns > least_gap_ns) {
            if (!add_leg(planner, leg))
                return false;
            leg = (Leg){.from_ns = end_ns};
        }
        leg.to_ns = MAX(leg.to_ns, end_ns);
    }
    return add_leg(planner, leg);
}

static bool seem_intact(Trace *trace, const GArray *legs) {
    for (guint i = 0; i < legs->len; i++) {
        const Leg *leg = &g_array_index(legs, Leg, i);
        if (!trace_seems_intact(trace, leg->from_ns, leg->to_ns))
            return false;
    }
    return true;
}

/* A launcher's waits are made up from its whole life. */
static bool has_vigils(const Trace *trace, const WaitQuery *query) {
    for (guint i = 0; (query->calls & OP_BIT(OP_WAIT_CHILD)) && i < trace->threads->len; i++) {
        if (((const TraceThread *)trace->threads->pdata[i])->record.rank == RANK_LAUNCHER)
            return true;
    }
    return false;
}

GArray *wait_legs(Trace *trace, const WaitQuery *query, bool *are_intact) {
    Planner planner = {trace, query, g_array_new(FALSE, FALSE, sizeof(Leg))};
    Leg window = {CLAMP(query->selection.from_ns, 0, trace->end_ns),
                  CLAMP(query->selection.to_ns, 0, trace->end_ns)};
    if (window.to_ns - window.from_ns < trace->end_ns / 2 && !has_vigils(trace, query)) {
        g_autoptr(GArray) ends = find_late_ends(trace, query);
        window.to_ns = MAX(window.to_ns, window.from_ns);
        Leg all = {0, MAX(window.to_ns, ends->len > 0 ? g_array_index(ends, int64_t, ends->len - 1) : 0)};
        planner.allowance = (int64_t)((double)trace->events / 2 * (double)all.to_ns / (double)trace->end_ns);
        if (!add_legs(&planner, window, ends)) {
            g_array_set_size(planner.legs, 0);
            g_array_append_val(planner.legs, all);
        }
        if ((*are_intact = seem_intact(trace, planner.legs)))
            return planner.legs;
    }
    g_array_set_size(planner.legs, 0);
    return g_array_append_vals(planner.legs, &(Leg){0, INT64_MAX}, 1);
}
