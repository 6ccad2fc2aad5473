#include "analysis/workers.h"

#include <sched.h>

enum {
    MOST_WORKERS = 16
};

typedef struct Work {
    Job job;
    void *context;
    size_t job_count;
    size_t next_job;
    guint next_worker;
} Work;

guint workers_for(size_t job_count) {
    cpu_set_t allowed;
    guint cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (guint)CPU_COUNT(&allowed) : MOST_WORKERS;
    return (guint)CLAMP(job_count, 1, MIN(cpus, MOST_WORKERS));
}

static void take_jobs(Work *work, guint worker) {
    for (size_t job; (job = __atomic_fetch_add(&work->next_job, 1, __ATOMIC_RELAXED)) < work->job_count;)
        work->job(work->context, worker, job);
}

static void *help(void *data) {
    Work *work = data;
    take_jobs(work, __atomic_add_fetch(&work->next_worker, 1, __ATOMIC_RELAXED));
    return NULL;
}

void workers_run(guint worker_count, size_t job_count, Job job, void *context) {
    Work work = {.job = job, .context = context, .job_count = job_count};
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    for (GThread *helper;
         helpers->len + 1 < worker_count && (helper = g_thread_try_new("worker", help, &work, NULL));)
        g_ptr_array_add(helpers, helper);
    take_jobs(&work, 0);
    for (guint i = 0; i < helpers->len; i++)
        g_thread_join(helpers->pdata[i]);
}
