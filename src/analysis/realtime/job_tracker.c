#include "analysis/realtime/job_tracker.h"

#include "analysis/events/skips.h"
#include "analysis/gaps.h"
#include "analysis/realtime/job_account.h"
#include "store/names.h"

/* A job as it stood at a moment. */
typedef struct Progress {
    Job job;
    int64_t divided_until_ns;
    int64_t time_ns; /* 0 if there is none */
} Progress;

struct JobTracker {
    Analysis *analysis;
    const Task *task;
    ReleaseWatch *watch;
    Account account;
    Job job;
    Job closed; /* the step that ends a job may begin the next */
    bool in_job;
    int64_t last_finish_ns; /* -1 unless the last job finished */

    Release release;  /* the latest */
    bool has_release; /* and no job has taken it yet */
    int64_t period_ns;
    uint32_t span_depth;

    IdMap first_jobs; /* by site, the number of the first job that made that call */
    uint64_t job_number;
    bool left_routine; /* this job has made a call that no earlier one did */
    Progress overdue;  /* the last moment before that, if it was past the deadline */

    const GArray *skips;
    bool is_catching_up; /* with the releases that fell in a pause */

    guint next_gap;
    int64_t gaps_end_ns;
};

Cue cue_of(ReleaseWatch *watch, const Step *step) {
    Cue cue = {release_watch_is_wait(watch, step)};
    cue.has_release = release_watch_step(watch, step, &cue.release);
    return cue;
}

JobTracker *job_tracker_new(Analysis *analysis, const Task *task, ReleaseWatch *watch) {
    JobTracker *tracker = g_new(JobTracker, 1);
    *tracker = (JobTracker){analysis,
                            task,
                            watch,
                            .last_finish_ns = -1,
                            .period_ns = task->steps_ns[0],
                            .skips = skips_of(analysis),
                            .gaps_end_ns = -1};
    return tracker;
}

void job_tracker_free(JobTracker *tracker) {
    idmap_clear(&tracker->first_jobs);
    g_free(tracker);
}

OpSet job_tracker_ops(const Task *task) {
    return ACCOUNT_OPS | OPS_CALLS | task->span_ops | OP_BIT(OP_JOB) | OP_BIT(OP_GAP);
}

void job_tracker_enter(JobTracker *tracker, Timeline *timeline) {
    tracker->account = (Account){timeline, .exact = has_exact_states(timeline->trace, timeline->thread)};
    tracker->has_release = false;
}

bool job_tracker_in_job(const JobTracker *tracker) {
    return tracker->in_job;
}

static void note_progress(JobTracker *tracker, int64_t time_ns) {
    const Job *job = &tracker->job;
    int64_t period_ns =
        tracker->task->kind == TASK_OF_TIMER ? tracker->release.period_ns : tracker->period_ns;
    if (time_ns > (job->deadline_ns ?: job->released_ns + period_ns))
        tracker->overdue = (Progress){*job, tracker->account.until_ns, time_ns};
}

static void follow_routine(JobTracker *tracker, const Step *step) {
    uint64_t *first_job = idmap_at(&tracker->first_jobs, step->site);
    *first_job = *first_job ?: tracker->job_number;
    tracker->left_routine |= *first_job == tracker->job_number;
    if (!tracker->left_routine && step->origin == STEP_RECORDED)
        note_progress(tracker, step->time);
}

/* The program's clocks ran on in a pause. A job that was due by its end, or waited behind such jobs, is taken
 * to be released when it starts. */
static bool is_late_by_pause(JobTracker *tracker, int64_t start_ns, const Release *release) {
    tracker->is_catching_up =
        release && (skips_pause_touches(tracker->skips, MIN(release->due_ns, start_ns), start_ns) ||
                    (tracker->is_catching_up && release->waiting_ns > release->due_ns));
    return tracker->is_catching_up;
}

/* `due_in_ns` is 0 where the deadline is the period. */
static void open_job(JobTracker *tracker, int64_t start_ns, const Release *release, int64_t due_in_ns) {
    if (is_late_by_pause(tracker, start_ns, release))
        release = NULL;
    int64_t released_ns = release ? MIN(release->due_ns, start_ns) : start_ns;
    if (release && release->timer) {
        /* Expiries that passed while the last job ran are that job's overrun. */
        int64_t free_ns =
            MIN(tracker->last_finish_ns >= 0 ? tracker->last_finish_ns : release->waiting_ns, start_ns);
        released_ns += MAX(free_ns - released_ns, 0) / release->period_ns * release->period_ns;
    }
    Job *job = &tracker->job;
    *job = (Job){tracker->account.timeline->thread, .released_ns = released_ns, .start_ns = start_ns,
                 .knows_release = release != NULL};
    job->stated = due_in_ns > 0;
    if (job->stated && __builtin_add_overflow(released_ns, due_in_ns, &job->deadline_ns))
        job->deadline_ns = INT64_MAX;
    account_open(&tracker->account, job, release ? release->waiting_ns : start_ns);
    tracker->job_number++;
    tracker->left_routine = false;
    tracker->overdue.time_ns = 0;
    note_progress(tracker, start_ns);
    tracker->in_job = true;
    tracker->has_release = false;
}

static bool is_own_span(const JobTracker *tracker, const Step *step) {
    return (OP_BIT(step->op) & tracker->task->span_ops) &&
           strcmp(trace_site_name(tracker->analysis->trace, step->site), tracker->task->name) == 0;
}

static void open_span(JobTracker *tracker, const Step *step) {
    const Task *task = tracker->task;
    bool is_probe = step->op == OP_JOB;
    int64_t due_in_ns = task->deadline_ns ?: is_probe ? (int64_t)MIN(step_arg(step, 0), INT64_MAX / 2) : 0;
    bool is_periodic = is_probe && tracker->has_release && task->period_ns > 0;
    open_job(tracker, step->time, is_periodic ? &tracker->release : NULL, due_in_ns);
    Job *job = &tracker->job;
    job->due_from_start = job->stated;
    if (job->stated && __builtin_add_overflow(job->start_ns, due_in_ns, &job->deadline_ns))
        job->deadline_ns = INT64_MAX;
    else if (!job->stated && task->period_ns > 0)
        job->deadline_ns = job->released_ns + task->period_ns;
    tracker->span_depth = step->depth;
}

/* Callbacks may overlap, so one that runs long costs the next nothing. */
static void open_callback(JobTracker *tracker, const Step *step) {
    Release release;
    if (!release_of_callback(tracker->watch, step, &release))
        return;
    open_job(tracker, step->time, &(Release){.due_ns = release.due_ns}, tracker->task->deadline_ns);
    if (!tracker->job.stated)
        tracker->job.deadline_ns = tracker->job.released_ns + release.period_ns;
    tracker->span_depth = step->depth;
}

static void open_input(JobTracker *tracker, const Step *step) {
    Call call = step_call(step);
    Release release = {.waiting_ns = step_start(step)};
    if (tracker->has_release)
        release = tracker->release;
    else if (step->op == OP_SLEEP && call.detail >= 0 && call.detail <= step->time - step_start(step))
        release.due_ns = step_start(step) + call.detail;
    else
        release.due_ns = account_woken_ns(&tracker->account, step);
    open_job(tracker, step->time, release.due_ns >= 0 ? &release : NULL, tracker->task->deadline_ns);
}

/* A handler does its work before the wait returns, so its job starts when the thread runs again. */
static void open_periodic(JobTracker *tracker, const Step *step) {
    const Release *release = &tracker->release;
    int64_t due_ns = MIN(MAX(release->due_ns, release->waiting_ns), step->time);
    int64_t start_ns =
        release->ran_handler ? account_resumed_ns(&tracker->account, due_ns, step->time) : step->time;
    open_job(tracker, start_ns < 0 ? due_ns : start_ns, release, tracker->task->deadline_ns);
    tracker->job.knows_release &= start_ns >= 0;
}

static void look_for_start(JobTracker *tracker, const Step *step) {
    const Task *task = tracker->task;
    if (task->kind == TASK_OF_SPANS) {
        if (step_shape(step) == SHAPE_BEGIN && is_own_span(tracker, step))
            open_span(tracker, step);
        tracker->has_release &= step->op != OP_JOB;
        return;
    }
    if (task->kind == TASK_OF_CALLBACKS) {
        if (step->op == OP_JOB)
            open_callback(tracker, step);
    } else if (task->kind == TASK_OF_INPUT) {
        if (step_has_result(step) && input_key(step) == task->input && step_call(step).result >= 0)
            open_input(tracker, step);
    } else if (tracker->has_release && tracker->release.timer == task->timer &&
               (task->timer != 0 || task_loops_at(task, step->site))) {
        open_periodic(tracker, step);
    }
    tracker->has_release = false;
}

static bool ends_job(const JobTracker *tracker, const Step *step, const Cue *cue) {
    if (tracker->task->kind == TASK_OF_SPANS || tracker->task->kind == TASK_OF_CALLBACKS)
        return step_shape(step) == SHAPE_END && step->depth == tracker->span_depth;
    if (step_shape(step) == SHAPE_END)
        return false;
    if (tracker->task->kind == TASK_OF_INPUT)
        return input_key(step) == tracker->task->input;
    return cue->is_wait || (tracker->release.polled && step->op == OP_POLL);
}

static bool is_multiple(int64_t step_ns, int64_t period_ns) {
    int64_t cycles = (step_ns + period_ns / 2) / period_ns;
    return cycles > 0 && ABS(step_ns - cycles * period_ns) <= cycles;
}

/* Sets the deadline, unless one is stated, and returns whether the next release keeps to the same beat. */
static bool apply_period(JobTracker *tracker, int64_t finish_ns, int64_t *cycles) {
    Job *job = &tracker->job;
    int64_t step_ns = finish_ns - job->released_ns;
    bool keeps_beat = finish_ns < tracker->release.setting_ends_ns;
    if (tracker->task->kind == TASK_OF_TIMER) {
        tracker->period_ns = tracker->release.period_ns;
    } else {
        int64_t response_ns = step_ns;
        step_ns = tracker->watch->next_target_ns - tracker->release.target_ns;
        int64_t period_ns = task_step(tracker->task, step_ns);
        /* A longer step after an overrun is cycles being skipped, however often that happens. */
        if (period_ns != 0 &&
            (response_ns <= tracker->period_ns || !is_multiple(period_ns, tracker->period_ns)))
            tracker->period_ns = period_ns;
        keeps_beat = is_multiple(step_ns, tracker->period_ns);
        step_ns += keeps_beat ? tracker->period_ns / 2 : 0;
    }
    if (!job->stated)
        job->deadline_ns = job->released_ns + tracker->period_ns;
    *cycles = step_ns / tracker->period_ns;
    return keeps_beat;
}

/* Asked only about misses, since it verifies the whole file. */
static bool lacks_events(JobTracker *tracker) {
    const GArray *gaps = gaps_of(tracker->analysis);
    for (; tracker->next_gap < gaps->len; tracker->next_gap++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, tracker->next_gap);
        if (gap->start_ns > tracker->job.finish_ns)
            break;
        if ((gap->thread == 0 || gap->thread == tracker->job.thread->id) &&
            g_strcmp0(gap->reason, GAP_OF_KERNEL) != 0)
            tracker->gaps_end_ns = MAX(tracker->gaps_end_ns, gap->end_ns);
    }
    return tracker->gaps_end_ns >= tracker->job.released_ns;
}

static const Job *close_job(JobTracker *tracker, int64_t finish_ns, bool finished, bool may_have_missed) {
    Job *job = &tracker->job;
    int64_t cycles = 1;
    bool is_periodic = tracker->task->kind == TASK_OF_TARGETS || tracker->task->kind == TASK_OF_TIMER;
    bool keeps_beat = !is_periodic || apply_period(tracker, finish_ns, &cycles);
    account_close(&tracker->account, finish_ns);
    job->finished = finished;
    job->missed = may_have_missed && job->deadline_ns != 0 && job->finish_ns > job->deadline_ns;
    /* A loop that waited for something else and then took up a new beat was paused, not late. */
    bool was_paused = !keeps_beat && job->parts_ns[PART_WAIT] > (job->finish_ns - job->released_ns) / 2;
    bool met_pause = skips_pause_touches(tracker->skips, job->start_ns, job->finish_ns);
    tracker->is_catching_up |= met_pause;
    was_paused |= met_pause && job->finish_ns - job->deadline_ns <= PAUSE_STOPPING_NS + PAUSE_STARTING_NS;
    if (job->missed && (was_paused || lacks_events(tracker)))
        job->missed = job->finished = false;
    job->skipped = job->missed && !tracker->is_catching_up ? (uint64_t)MAX(cycles - 1, 0) : 0;
    tracker->last_finish_ns = job->finished ? job->finish_ns : -1;
    tracker->in_job = false;
    return job;
}

/* No wait marks the end of a loop's last job, and what follows the loop may take any time. So the job is late
 * only if it was still doing what earlier ones did after its deadline, and in time only if its thread ended.
 */
static const Job *close_last_job(JobTracker *tracker) {
    if (tracker->overdue.time_ns != 0) {
        tracker->job = tracker->overdue.job;
        tracker->account.until_ns = tracker->overdue.divided_until_ns;
        return close_job(tracker, tracker->overdue.time_ns, false, true);
    }
    const TraceThread *thread = tracker->job.thread;
    close_job(tracker, tracker->account.until_ns, false, false);
    tracker->job.ended_in_time =
        thread->end_ns <= tracker->job.deadline_ns &&
        (thread->record.ending == THREAD_EXITED || thread->record.ending == THREAD_ENDED_WITH_PROCESS);
    return &tracker->job;
}

static void follow_step(JobTracker *tracker, const Step *step, const Cue *cue) {
    if (tracker->in_job) {
        account_step(&tracker->account, step);
        follow_routine(tracker, step);
        return;
    }
    if (cue->has_release) {
        tracker->release = cue->release;
        tracker->has_release = true;
    }
    look_for_start(tracker, step);
}

const Job *job_tracker_step(JobTracker *tracker, const Step *step, const Cue *cue) {
    if (tracker->in_job && (step->op == OP_GAP || step->op == OP_EXEC))
        return close_job(tracker, step->time, false, false);
    bool ends = tracker->in_job && ends_job(tracker, step, cue);
    bool recorded = step->origin == STEP_RECORDED;
    if (ends)
        tracker->closed = *close_job(tracker, step->time, recorded, recorded || step->origin == STEP_OPEN);
    follow_step(tracker, step, cue);
    return ends ? &tracker->closed : NULL;
}

const Job *job_tracker_leave(JobTracker *tracker) {
    return tracker->in_job ? close_last_job(tracker) : NULL;
}
