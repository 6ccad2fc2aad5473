/* A task's jobs usually take a pass over its thread. Where a thread has many tasks of spans or of timers,
 * one pass finds the jobs of as many as fit in a batch. */
#include "analysis/realtime/jobs.h"

#include "analysis/realtime/job_tracker.h"
#include "store/names.h"

enum {
    FEWEST_TASKS_FOR_A_BATCH = 4,
    MOST_BATCH_BYTES = 48 << 20,
    BYTES_FOR_A_TASK = 1500
};

/* Neighbours among tasks_of. */
typedef struct Batch {
    const Task *tasks;
    GPtrArray *jobs; /* for each, a GArray of Job */
} Batch;

typedef struct Member {
    JobTracker *tracker;
    GArray *jobs;
} Member;

typedef struct BatchPass {
    Timeline blank;
    GHashTable *members_by_name;
    IdMap members_by_timer;
    Cue since_last_probe; /* the release that a job's probe would take */
    GPtrArray *open;      /* the Members that are in a job, outermost first */
    GPtrArray *timelines; /* one for each of those, and spare ones */
} BatchPass;

struct Jobs {
    GArray *batched; /* null if it reads for itself */
    guint next_batched;

    const Task *task;
    ReleaseWatch watch;
    JobTracker *tracker;
    Timeline timeline;
    Walker *walker;
    guint threads_entered;
};

bool has_exact_states(const Trace *trace, const TraceThread *thread) {
    return scheduler_access(trace) >= SCHEDULER_OWN && thread->tracks[LANE_SCHEDULER].events > 0;
}

static void free_timeline(void *timeline) {
    timeline_clear(timeline);
    g_free(timeline);
}

static void offer(BatchPass *pass, Member *member, const Step *step, const Cue *cue) {
    if (!member || job_tracker_in_job(member->tracker))
        return;
    if (pass->open->len == pass->timelines->len)
        g_ptr_array_add(pass->timelines, g_memdup2(&pass->blank, sizeof pass->blank));
    job_tracker_enter(member->tracker, pass->timelines->pdata[pass->open->len]);
    job_tracker_step(member->tracker, step, cue);
    if (job_tracker_in_job(member->tracker))
        g_ptr_array_add(pass->open, member);
}

static void keep_job(const Member *member, const Job *job) {
    if (job)
        g_array_append_vals(member->jobs, job, 1);
}

static void take_step(BatchPass *pass, const Step *step, const Cue *cue, OpSet span_ops) {
    for (guint i = pass->open->len; i-- > 0;) {
        const Member *member = pass->open->pdata[i];
        keep_job(member, job_tracker_step(member->tracker, step, cue));
        if (!job_tracker_in_job(member->tracker))
            g_ptr_array_remove_index(pass->open, i);
    }
    if (cue->has_release) {
        offer(pass, idmap_get_pointer(&pass->members_by_timer, cue->release.timer), step, cue);
        pass->since_last_probe = *cue;
    } else if (step_shape(step) == SHAPE_BEGIN && (OP_BIT(step->op) & span_ops)) {
        const char *name = trace_site_name(pass->blank.trace, step->site);
        offer(pass, g_hash_table_lookup(pass->members_by_name, name), step, &pass->since_last_probe);
    }
    pass->since_last_probe.has_release &= step->op != OP_JOB;
}

static void fill_batch(Analysis *analysis, Batch *batch, const Task *tasks, guint count) {
    g_auto(ReleaseWatch) watch = release_watch(analysis);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    g_autoptr(GPtrArray) timelines = g_ptr_array_new_with_free_func(free_timeline);
    g_autofree Member *members = g_new(Member, count);
    BatchPass pass = {{.trace = analysis->trace, .thread = tasks->thread}, by_name, .open = open, timelines};
    OpSet span_ops = 0;
    batch->tasks = tasks;
    g_ptr_array_set_size(batch->jobs, 0);
    for (guint i = 0; i < count; i++) {
        members[i] = (Member){job_tracker_new(analysis, &tasks[i], &watch),
                              g_array_sized_new(FALSE, FALSE, sizeof(Job), (guint)tasks[i].most_jobs)};
        g_ptr_array_add(batch->jobs, members[i].jobs);
        if (tasks[i].kind == TASK_OF_TIMER)
            idmap_set_pointer(&pass.members_by_timer, tasks[i].timer, &members[i]);
        else
            g_hash_table_insert(by_name, (char *)tasks[i].name, &members[i]);
        span_ops |= tasks[i].span_ops;
    }
    g_autoptr(Walker) walker = walker_new(analysis->trace, tasks->thread, LANE_PROGRAM, 0, INT64_MAX,
                                          job_tracker_ops(tasks) | span_ops);
    for (const Step *step; (step = walker_next(walker));) {
        Cue cue = cue_of(&watch, step);
        take_step(&pass, step, &cue, span_ops);
    }
    for (guint i = 0; i < count; i++) {
        keep_job(&members[i], job_tracker_leave(members[i].tracker));
        job_tracker_free(members[i].tracker);
    }
    idmap_clear(&pass.members_by_timer);
}

static bool can_share_a_pass(const Task *first, const Task *task) {
    return task->thread == first->thread && task->kind == first->kind &&
           (task->kind == TASK_OF_SPANS || task->kind == TASK_OF_TIMER);
}

/* How many tasks, from this one on, can share a pass. */
static guint batch_size(const GArray *all, const Task *first) {
    const Task *end = &g_array_index(all, Task, all->len);
    const Task *task = first;
    for (uint64_t bytes = 0; task < end && can_share_a_pass(first, task); task++) {
        bytes += BYTES_FOR_A_TASK + task->most_jobs * sizeof(Job);
        if (bytes > MOST_BATCH_BYTES)
            break;
    }
    return (guint)(task - first);
}

static void *empty_batch(G_GNUC_UNUSED Analysis *analysis) {
    return g_memdup2(&(Batch){.jobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)},
                     sizeof(Batch));
}

static void free_batch(void *batch) {
    g_ptr_array_unref(((Batch *)batch)->jobs);
    g_free(batch);
}

/* Null if the task is better read by itself. */
static GArray *batched_jobs(Analysis *analysis, const Task *task) {
    static const SharedResult latest = {empty_batch, free_batch};
    Batch *batch = (Batch *)analysis_result(analysis, &latest);
    if (!batch->tasks || task < batch->tasks || task >= batch->tasks + batch->jobs->len) {
        guint count = batch_size(tasks_of(analysis), task);
        if (count < FEWEST_TASKS_FOR_A_BATCH)
            return NULL;
        fill_batch(analysis, batch, task, count);
    }
    return g_array_ref(batch->jobs->pdata[task - batch->tasks]);
}

static void enter_thread(Jobs *jobs, const TraceThread *thread) {
    Trace *trace = jobs->timeline.trace;
    g_clear_pointer(&jobs->walker, walker_free);
    timeline_clear(&jobs->timeline);
    jobs->walker = walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, job_tracker_ops(jobs->task));
    jobs->timeline = (Timeline){.trace = trace, .thread = thread};
    job_tracker_enter(jobs->tracker, &jobs->timeline);
    jobs->threads_entered++;
}

Jobs *jobs_new(Analysis *analysis, const Task *task) {
    Jobs *jobs = g_new(Jobs, 1);
    *jobs = (Jobs){batched_jobs(analysis, task), .task = task, .timeline = {.trace = analysis->trace}};
    if (!jobs->batched) {
        jobs->watch = release_watch(analysis);
        jobs->tracker = job_tracker_new(analysis, task, &jobs->watch);
        enter_thread(jobs, task->thread);
    }
    return jobs;
}

void jobs_free(Jobs *jobs) {
    g_clear_pointer(&jobs->batched, g_array_unref);
    g_clear_pointer(&jobs->tracker, job_tracker_free);
    release_watch_clear(&jobs->watch);
    g_clear_pointer(&jobs->walker, walker_free);
    timeline_clear(&jobs->timeline);
    g_free(jobs);
}

static const Job *next_of_thread(Jobs *jobs) {
    for (const Step *step; (step = walker_next(jobs->walker));) {
        Cue cue = cue_of(&jobs->watch, step);
        const Job *job = job_tracker_step(jobs->tracker, step, &cue);
        if (job)
            return job;
    }
    return job_tracker_leave(jobs->tracker);
}

const Job *jobs_next(Jobs *jobs) {
    if (jobs->batched)
        return jobs->next_batched < jobs->batched->len
                   ? &g_array_index(jobs->batched, Job, jobs->next_batched++)
                   : NULL;
    const GPtrArray *threads = jobs->task->threads;
    const Job *job;
    while (!(job = next_of_thread(jobs)) && threads && jobs->threads_entered < threads->len)
        enter_thread(jobs, threads->pdata[jobs->threads_entered]);
    return job;
}
