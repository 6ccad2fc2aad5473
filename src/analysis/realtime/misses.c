#include "analysis/realtime/misses.h"

#include "analysis/events/samples.h"
#include "analysis/graph/graph.h"
#include "store/names.h"

struct Explainer {
    Analysis *analysis;
    const TaskStats *stats;
    Rivals *rivals;
    int64_t stolen_ns;         /* by the host, from all CPUs */
    int64_t stolen_running_ns; /* of that, from this thread while it seemed to run; -1 until it is needed */
    int64_t last_finish_ns;    /* of the last miss */
    Blame last_blame;
    int64_t excused_ns; /* of wake-up latency so far */
};

Explainer *explainer_new(Analysis *analysis, const TaskStats *stats) {
    Explainer *explainer = g_new(Explainer, 1);
    *explainer = (Explainer){
        analysis, stats, rivals_new(analysis), MAX(trace_fact_number(analysis->trace, FACT_STOLEN, 0), 0),
        -1,       -1,    BLAME_SYSTEM,         0};
    return explainer;
}

void explainer_free(Explainer *explainer) {
    rivals_free(explainer->rivals);
    g_free(explainer);
}

static int64_t excess_ns(const TaskStats *stats, const Job *job, JobPart part) {
    bool precedes_start = part == PART_LATENCY || part == PART_BACKLOG;
    return job->due_from_start && precedes_start ? INT64_MIN : job->parts_ns[part] - stats->normal_ns[part];
}

/* A thread's CPU clock stands still while the host runs something else, though no switch shows it. */
static int64_t stolen_running_ns(Explainer *explainer) {
    const TraceThread *thread = explainer->stats->task->thread;
    if (explainer->stolen_ns == 0 || thread->record.cpu_ns < 0 ||
        !has_exact_states(explainer->analysis->trace, thread))
        return 0;
    if (explainer->stolen_running_ns < 0) {
        g_autoptr(States) states = states_new(explainer->analysis->trace, thread, 0, INT64_MAX);
        int64_t running_ns = states_sum(states, 0, thread->end_ns).ns[STATE_RUNNING];
        explainer->stolen_running_ns = CLAMP(running_ns - thread->record.cpu_ns, 0, explainer->stolen_ns);
    }
    return explainer->stolen_running_ns;
}

/* It was, if the thread lost enough to explain all its long runs, or this one and its samples stop too. */
static bool was_stolen_from(Explainer *explainer, const Job *job) {
    Trace *trace = explainer->analysis->trace;
    int64_t extra_ns = excess_ns(explainer->stats, job, PART_RUNNING);
    int64_t lost_ns = stolen_running_ns(explainer) + stolen_running_ns(explainer) / 4;
    if (extra_ns <= 0 || lost_ns < extra_ns)
        return false;
    int64_t period_ns = sample_period_ns(trace);
    int64_t sampled_ns = 0;
    g_autoptr(Walker) samples = samples_new(trace, job->thread, job->start_ns, job->finish_ns);
    for (Sample sample; samples_next(samples, &sample);)
        sampled_ns += period_ns;
    int64_t half_way_ns = job->parts_ns[PART_RUNNING] - extra_ns / 2;
    if (sampled_ns - period_ns >= half_way_ns)
        return false;
    return lost_ns >= explainer->stats->extra_running_ns ||
           (period_ns > 0 && sampled_ns + period_ns < half_way_ns);
}

static void find_rival(Explainer *explainer, Miss *miss, Stretch stretch, int64_t waited_ns) {
    Rival rival = rivals_during(explainer->rivals, miss->job.thread, stretch, INT_MAX);
    if (rival.thread && rival.all_ns >= MIN(waited_ns, stretch.to_ns - stretch.from_ns) / 3) {
        miss->culprit = rival.thread->record.name;
        return;
    }
    miss->blame = stretch.preempted_by.kind == ACTOR_WEFT ? BLAME_EXCUSED : BLAME_SYSTEM;
    miss->culprit = stretch.preempted_by.kind == ACTOR_IDLE
                        ? "the CPU quota"
                        : actor_name(explainer->analysis->trace, stretch.preempted_by);
}

static bool timer_was_late(const Job *job) {
    return job->overslept_ns > job->parts_ns[PART_LATENCY] / 2;
}

static void explain_latency(Explainer *explainer, Miss *miss) {
    const Job *job = &miss->job;
    int64_t latency_ns = job->parts_ns[PART_LATENCY];
    if (!timer_was_late(job))
        find_rival(explainer, miss,
                   (Stretch){job->start_ns - latency_ns, job->start_ns, .cpu = job->first_cpu}, latency_ns);
    /* A CPU that the host does not run looks like one that is busy unseen. Only the host's total can tell,
     * and it explains no more lateness than it amounts to. */
    if (timer_was_late(job) ||
        (!miss->culprit && explainer->stolen_ns - explainer->excused_ns >= latency_ns)) {
        miss->blame = BLAME_EXCUSED;
        explainer->excused_ns += latency_ns;
    }
}

static const char *holder_name(const Explainer *explainer, const Job *job) {
    JobWait wait = job->longest_lock;
    const Graph *graph = graph_of(explainer->analysis);
    const Node *node = graph_node_at(graph, job->thread->index, wait.end_ns);
    const Node *release = node_is_lock(node) && node->object == wait.object ? graph_cause(graph, node) : NULL;
    return release ? graph_thread(graph, release->thread)->record.name : NULL;
}

/* A job that runs long is preempted more as well. So a part that is the task's own doing comes first, if it
 * would have caused the miss alone. */
static JobPart guilty_part(const TaskStats *stats, const Job *job) {
    int64_t slack_ns = job_allowed_ns(job);
    JobPart largest = PART_RUNNING;
    JobPart own = PART_RUNNING;
    for (JobPart part = 0; part < PART_COUNT; part++) {
        int64_t extra_ns = excess_ns(stats, job, part);
        slack_ns -= extra_ns == INT64_MIN ? 0 : stats->normal_ns[part];
        if (extra_ns > excess_ns(stats, job, largest))
            largest = part;
        if ((part == PART_LOCK || part == PART_WAIT) && extra_ns > excess_ns(stats, job, own))
            own = part;
    }
    return excess_ns(stats, job, own) > MAX(slack_ns, 0) ? own : largest;
}

Miss explain_miss(Explainer *explainer, const Job *job) {
    Miss miss = {*job, guilty_part(explainer->stats, job), BLAME_PROGRAM, false, NULL};
    switch (miss.part) {
    case PART_RUNNING:
        miss.blame = was_stolen_from(explainer, job) ? BLAME_EXCUSED : BLAME_PROGRAM;
        break;
    case PART_LATENCY:
        explain_latency(explainer, &miss);
        break;
    case PART_BACKLOG:
        miss.follows_miss = explainer->last_finish_ns >= job->released_ns;
        miss.blame = miss.follows_miss ? explainer->last_blame : BLAME_SYSTEM;
        break;
    case PART_READY:
        find_rival(explainer, &miss, job->longest_ready, job->parts_ns[PART_READY]);
        break;
    case PART_LOCK:
        miss.culprit = holder_name(explainer, job);
        break;
    case PART_WAIT:
        break;
    default:
        miss.blame = BLAME_EXCUSED;
    }
    explainer->last_finish_ns = job->finish_ns;
    explainer->last_blame = miss.blame;
    return miss;
}

static char *with_culprit(const char *phrase, const char *link, const Miss *miss) {
    return g_strconcat(phrase, miss->culprit ? link : NULL, miss->culprit, NULL);
}

char *miss_cause_text(Trace *trace, const Miss *miss) {
    bool excused = miss->blame == BLAME_EXCUSED;
    switch (miss->part) {
    case PART_RUNNING:
        return g_strdup(excused ? "the host paused the machine" : "ran long");
    case PART_LATENCY:
        return with_culprit(!excused                     ? "woke late"
                            : timer_was_late(&miss->job) ? "woke late: the timer fired late"
                                                         : "woke late: the host may have paused the machine",
                            ", preempted by ", miss);
    case PART_BACKLOG:
        return g_strdup(miss->follows_miss ? "followed a late job" : "was busy with other work");
    case PART_READY:
        return with_culprit("preempted", " by ", miss);
    case PART_LOCK: {
        g_autofree char *phrase =
            g_strconcat("blocked on ", trace_object_name(trace, miss->job.longest_lock.object), NULL);
        return with_culprit(phrase, " held by ", miss);
    }
    case PART_WAIT: {
        uint32_t site = miss->job.longest_wait.site;
        return site ? g_strdup_printf("waited in %s from %s", trace_site_name(trace, site),
                                      trace_site_label(trace, site))
                    : g_strdup("waited in the kernel");
    }
    case PART_STALL:
        return g_strdup("waited for Weft");
    default:
        return g_strdup("unknown: scheduler events were lost");
    }
}

/* The function of most samples in the job, or null. */
static const char *busiest_function(Trace *trace, const Job *job) {
    g_auto(IdMap) counts = {0};
    const char *busiest = NULL;
    g_autoptr(Walker) samples = samples_new(trace, job->thread, job->start_ns, job->finish_ns);
    for (Sample sample; samples_next(samples, &sample);) {
        const char *function = sample_function(trace, sample.site);
        uint64_t count = ++*idmap_at(&counts, (uintptr_t)function);
        if (count > idmap_get(&counts, (uintptr_t)busiest))
            busiest = function;
    }
    return busiest;
}

char *miss_text(Trace *trace, const TaskStats *stats, const Miss *miss) {
    GString *text = g_string_new(NULL);
    g_autofree char *cause = miss_cause_text(trace, miss);
    g_string_printf(text, "%s (%s", cause, duration_text(miss->job.parts_ns[miss->part]).text);
    if (stats->normal_jobs > 0)
        g_string_append_printf(text, ", normally %s",
                               stats->normal_ns[miss->part] ? duration_text(stats->normal_ns[miss->part]).text
                                                            : "none");
    const char *function = miss->part == PART_RUNNING && miss->blame == BLAME_PROGRAM
                               ? busiest_function(trace, &miss->job)
                               : NULL;
    if (function)
        g_string_append_printf(text, "; sampled most in %s", function);
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

static void keep_if_among_worst(MissSummary *summary, const Miss *miss) {
    size_t place = summary->worst_count;
    summary->worst_count = MIN(place + 1, WORST_MISSES);
    for (; place > 0 && miss_late_ns(&summary->worst[place - 1]) < miss_late_ns(miss); place--) {
        if (place < WORST_MISSES)
            summary->worst[place] = summary->worst[place - 1];
    }
    if (place < WORST_MISSES)
        summary->worst[place] = *miss;
}

/* An ordinary thread that states no deadline has not asked the system to be punctual. */
static void add_miss(MissSummary *summary, const Miss *miss, bool is_real_time) {
    keep_if_among_worst(summary, miss);
    summary->excused += miss->blame == BLAME_EXCUSED;
    if (miss->blame == BLAME_EXCUSED || (miss->blame == BLAME_SYSTEM && !is_real_time && !miss->job.stated))
        return;
    const Miss *worst = &summary->worst_charged;
    if (summary->charged++ == 0 ||
        (!miss->follows_miss && (worst->follows_miss || miss_late_ns(miss) > miss_late_ns(worst))))
        summary->worst_charged = *miss;
    summary->late_ns += miss->follows_miss ? 0 : miss_late_ns(miss);
}

static void *summarise_misses(Analysis *analysis) {
    const GArray *all = task_stats_of(analysis);
    GArray *summaries = g_array_new(FALSE, FALSE, sizeof(MissSummary));
    for (guint i = 0; i < all->len; i++) {
        MissSummary summary = {.stats = &g_array_index(all, TaskStats, i)};
        if (summary.stats->misses == 0)
            continue;
        const Task *task = summary.stats->task;
        bool is_real_time = priority_urgency(priority_highest(analysis, task->thread)) > 0;
        g_autoptr(Explainer) explainer = explainer_new(analysis, summary.stats);
        g_autoptr(Jobs) jobs = jobs_new(analysis, task);
        for (const Job *job; (job = jobs_next(jobs)) && job->released_ns <= analysis->selection.to_ns;) {
            if (!job->missed)
                continue;
            Miss miss = explain_miss(explainer, job);
            if (job_is_selected(job, &analysis->selection))
                add_miss(&summary, &miss, is_real_time);
        }
        g_array_append_val(summaries, summary);
    }
    return summaries;
}

const GArray *miss_summaries_of(Analysis *analysis) {
    static const SharedResult summaries = {summarise_misses, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &summaries);
}
