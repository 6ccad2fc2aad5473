/* The table `jobs`, a task after another. */
#include "analysis/realtime/misses.h"
#include "analysis/sources.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(NAME, "name", UNIT_TEXT) \
    X(RELEASED, "released", UNIT_TIME) \
    X(START, "start", UNIT_TIME) \
    X(FINISH, "finish", UNIT_TIME) \
    X(DEADLINE, "deadline", UNIT_TIME) \
    X(MISSED, "missed", UNIT_ID) \
    X(CAUSE, "cause", UNIT_TEXT) \
    X(LATENCY, "latency", UNIT_DURATION) \
    X(EXECUTION, "execution", UNIT_DURATION) \
    X(RESPONSE, "response", UNIT_DURATION) \
    X(PREEMPTIONS, "preemptions", UNIT_COUNT) \
    X(SKIPPED, "skipped", UNIT_COUNT)
DEFINE_COLUMNS(COLUMNS);

typedef struct JobRows {
    Rows rows;
    Analysis *analysis;
    const Selection *selection;
    IdMap threads; /* of the selection, which may be narrower than the Analysis's */
    guint next_task;
    const TaskStats *stats;
    Jobs *jobs;
    Explainer *explainer;
    const Job *job;
    char *cause;
} JobRows;

static bool next_of_task(JobRows *rows) {
    while ((rows->job = jobs_next(rows->jobs)) && rows->job->released_ns <= rows->selection->to_ns) {
        g_clear_pointer(&rows->cause, g_free);
        if (rows->job->missed) {
            Miss miss = explain_miss(rows->explainer, rows->job);
            rows->cause = miss_cause_text(rows->analysis->trace, &miss);
        }
        if (job_is_selected(rows->job, rows->selection))
            return true;
    }
    return false;
}

static void leave_task(JobRows *rows) {
    g_clear_pointer(&rows->jobs, jobs_free);
    g_clear_pointer(&rows->explainer, explainer_free);
    g_clear_pointer(&rows->cause, g_free);
}

static gboolean next_job_row(Rows *base) {
    JobRows *rows = (JobRows *)base;
    const GArray *all = task_stats_of(rows->analysis);
    while (!rows->jobs || !next_of_task(rows)) {
        leave_task(rows);
        if (rows->next_task == all->len)
            return FALSE;
        rows->stats = &g_array_index(all, TaskStats, rows->next_task++);
        if (rows->stats->task->kind == TASK_OF_CALLBACKS ||
            idmap_get(&rows->threads, rows->stats->task->thread->id)) {
            rows->jobs = jobs_new(rows->analysis, rows->stats->task);
            rows->explainer = explainer_new(rows->analysis, rows->stats);
        }
    }
    return TRUE;
}

static Value job_value(Rows *base, int column) {
    const JobRows *rows = (JobRows *)base;
    const Task *task = rows->stats->task;
    const Job *job = rows->job;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(job->thread->id);
    case COLUMN_NAME:
        return text_value(task->name);
    case COLUMN_RELEASED:
        return integer_value(job->released_ns);
    case COLUMN_START:
        return integer_value(job->start_ns);
    case COLUMN_FINISH:
        return integer_if(job->finished, job->finish_ns);
    case COLUMN_DEADLINE:
        return integer_if(job->deadline_ns != 0, job->deadline_ns);
    case COLUMN_MISSED:
        return integer_if(job->finished || job->missed || job->ended_in_time, job->missed);
    case COLUMN_CAUSE:
        return text_value(rows->cause);
    case COLUMN_LATENCY:
        return integer_if(job_latency_ns(job) >= 0, job_latency_ns(job));
    case COLUMN_EXECUTION:
        return integer_if(job->finished, job->parts_ns[PART_RUNNING]);
    case COLUMN_RESPONSE:
        return integer_if(job->finished, job->finish_ns - job->released_ns);
    case COLUMN_PREEMPTIONS:
        return integer_if(has_exact_states(rows->analysis->trace, job->thread), (int64_t)job->preemptions);
    default:
        return integer_value((int64_t)job->skipped);
    }
}

static void free_job_rows(Rows *base) {
    leave_task((JobRows *)base);
    idmap_clear(&((JobRows *)base)->threads);
    g_free(base);
}

static Rows *open_jobs(Analysis *analysis, const Selection *selection) {
    JobRows *rows = g_new(JobRows, 1);
    *rows = (JobRows){{next_job_row, job_value, free_job_rows}, analysis, selection, .next_task = 0};
    for (guint i = 0; i < selection->threads->len; i++)
        *idmap_at(&rows->threads, ((const TraceThread *)selection->threads->pdata[i])->id) = true;
    return &rows->rows;
}

const Source jobs_source = {"jobs", columns, G_N_ELEMENTS(columns), "thread", "start", open_jobs};
