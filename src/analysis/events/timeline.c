#include "analysis/events/timeline.h"

enum {
    /* Each takes a decoded block of memory and a look for every question. */
    MOST_RIVALS = 64,
    /* Beyond this it is cheaper to seek than to read on. */
    FAR_AHEAD_NS = 1000 * 1000 * 1000
};

typedef struct Candidate {
    Timeline timeline;
    Priorities *priorities;
    int64_t asked_ns; /* of `priorities` */
} Candidate;

struct Rivals {
    Analysis *analysis;
    Candidate candidates[MOST_RIVALS + 1]; /* the last is for a preempter that is not among the others */
};

void timeline_clear(Timeline *timeline) {
    g_clear_pointer(&timeline->states, states_free);
    timeline->interval = NULL;
}

static void advance(Timeline *timeline) {
    timeline->passed_ns = MAX(timeline->passed_ns, timeline->interval->end_ns);
    timeline->interval = states_next(timeline->states);
}

static const StateInterval *if_before(const StateInterval *interval, int64_t to_ns) {
    return interval && interval->start_ns < to_ns ? interval : NULL;
}

const StateInterval *timeline_first(Timeline *timeline, int64_t from_ns, int64_t to_ns) {
    if (from_ns >= to_ns || from_ns > timeline->thread->end_ns || to_ns < timeline->thread->start_ns)
        return NULL;
    if (!timeline->states || from_ns < timeline->passed_ns ||
        (timeline->interval && from_ns - timeline->interval->end_ns > FAR_AHEAD_NS)) {
        timeline_clear(timeline);
        timeline->states = states_new(timeline->trace, timeline->thread, from_ns, INT64_MAX);
        timeline->interval = states_next(timeline->states);
        timeline->passed_ns = from_ns;
    }
    while (timeline->interval && timeline->interval->end_ns <= from_ns)
        advance(timeline);
    return if_before(timeline->interval, to_ns);
}

const StateInterval *timeline_next(Timeline *timeline, int64_t to_ns) {
    if (timeline->interval->end_ns >= to_ns)
        return NULL;
    advance(timeline);
    return if_before(timeline->interval, to_ns);
}

Rivals *rivals_new(Analysis *analysis) {
    Rivals *rivals = g_new0(Rivals, 1);
    rivals->analysis = analysis;
    return rivals;
}

static void candidate_clear(Candidate *candidate) {
    timeline_clear(&candidate->timeline);
    g_clear_pointer(&candidate->priorities, priorities_free);
}

void rivals_free(Rivals *rivals) {
    for (size_t i = 0; i < G_N_ELEMENTS(rivals->candidates); i++)
        candidate_clear(&rivals->candidates[i]);
    g_free(rivals);
}

static int compare_threats(const void *a, const void *b, void *analysis) {
    const TraceThread *first = *(const TraceThread *const *)a;
    const TraceThread *second = *(const TraceThread *const *)b;
    int order = priority_urgency(priority_highest(analysis, second)) -
                priority_urgency(priority_highest(analysis, first));
    return order
               ?: (first->record.cpu_ns < second->record.cpu_ns) -
                      (first->record.cpu_ns > second->record.cpu_ns);
}

static void *rank_threads(Analysis *analysis) {
    GPtrArray *ranked = g_ptr_array_new();
    g_ptr_array_extend(ranked, analysis->trace->threads, NULL, NULL);
    g_ptr_array_sort_with_data(ranked, compare_threats, analysis);
    g_ptr_array_set_size(ranked, (int)MIN(ranked->len, MOST_RIVALS));
    return ranked;
}

static Candidate *candidate_at(Rivals *rivals, size_t place, const TraceThread *thread) {
    Candidate *candidate = &rivals->candidates[place];
    if (candidate->timeline.thread != thread) {
        candidate_clear(candidate);
        candidate->timeline = (Timeline){.trace = rivals->analysis->trace, .thread = thread};
    }
    return candidate;
}

static Priority priority_of(Rivals *rivals, Candidate *candidate, int64_t time_ns) {
    if (time_ns < candidate->asked_ns)
        g_clear_pointer(&candidate->priorities, priorities_free);
    if (!candidate->priorities)
        candidate->priorities = priorities_new(rivals->analysis, candidate->timeline.thread);
    candidate->asked_ns = time_ns;
    return priorities_at(candidate->priorities, time_ns);
}

static void weigh(Rivals *rivals, Candidate *candidate, Stretch stretch, int below_urgency, Rival *rival,
                  int64_t *longest_ns) {
    int64_t ran_ns = 0;
    Priority priority = {0};
    FOR_EACH_INTERVAL(interval, &candidate->timeline, stretch.from_ns, stretch.to_ns) {
        int64_t within_ns = interval_overlap_ns(interval, stretch.from_ns, stretch.to_ns);
        int64_t certain_ns = interval->running_ns - (interval->end_ns - interval->start_ns - within_ns);
        int64_t running_ns = stretch.is_estimate ? MIN(interval->running_ns, within_ns) : certain_ns;
        if (running_ns <= 0 || (stretch.cpu != NO_CPU && interval->cpu != stretch.cpu))
            continue;
        Priority then =
            priority_of(rivals, candidate, MAX(interval->start_ns, stretch.from_ns) + within_ns / 2);
        if (priority_urgency(then) < below_urgency) {
            ran_ns += running_ns;
            priority = then;
        }
    }
    rival->all_ns = MIN(rival->all_ns + ran_ns, stretch.to_ns - stretch.from_ns);
    if (ran_ns > *longest_ns) {
        *longest_ns = ran_ns;
        rival->thread = candidate->timeline.thread;
        rival->priority = priority;
    }
}

Rival rivals_during(Rivals *rivals, const TraceThread *victim, Stretch stretch, int below_urgency) {
    static const SharedResult ranking = {rank_threads, (GDestroyNotify)g_ptr_array_unref};
    const GPtrArray *ranked = analysis_result(rivals->analysis, &ranking);
    const TraceThread *preempter = stretch.preempted_by.kind == ACTOR_THREAD
                                       ? trace_thread(rivals->analysis->trace, stretch.preempted_by.id)
                                       : NULL;
    Rival rival = {0};
    int64_t longest_ns = 0;
    for (guint i = 0; i < ranked->len; i++) {
        if (ranked->pdata[i] == preempter)
            preempter = NULL;
        if (ranked->pdata[i] != victim)
            weigh(rivals, candidate_at(rivals, i, ranked->pdata[i]), stretch, below_urgency, &rival,
                  &longest_ns);
    }
    if (preempter)
        weigh(rivals, candidate_at(rivals, MOST_RIVALS, preempter), stretch, below_urgency, &rival,
              &longest_ns);
    return rival;
}
