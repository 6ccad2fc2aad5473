#include "collect/scheduler.h"

#include "collect/machine.h"
#include "collect/polling.h"
#include "collect/switches.h"
#include "wire/clock.h"

enum {
    SHORTEST_POLL_NS = 10000000,
    /* With many threads, polls are spaced so that they take one part in this many of a CPU. */
    POLL_THRIFT = 100,
    TOTALS_NS = 1000000000,
    /* Typical of a virtual x86-64 machine. Measuring it would take longer than a short recording does. */
    OWN_SWITCH_COST_NS = 1000,
    FULL_SWITCH_COST_NS = 2000
};

struct Scheduler {
    SchedulerAccess access;
    Tasks *tasks;
    Machine *machine;
    Rings *rings;       /* null below SCHEDULER_OWN */
    Switches *switches; /* the same */
    pid_t command;
    int64_t next_poll_ns;
    int64_t next_totals_ns;
};

Scheduler *scheduler_new(const KernelEvents *events, Tasks *tasks, Catalog *catalog, uint64_t origin_ns) {
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler =
        (Scheduler){.access = events->access,
                    .tasks = tasks,
                    .machine = machine_new(tasks->sink),
                    .next_poll_ns = events->access == SCHEDULER_COARSE ? SHORTEST_POLL_NS : INT64_MAX,
                    .next_totals_ns = TOTALS_NS};
    sink_fact(tasks->sink, FACT_SCHEDULER, events->access, events->why_no_more);
    if (events->access < SCHEDULER_OWN)
        return scheduler;
    sink_fact(tasks->sink, FACT_SAMPLE_PERIOD, events->sample_period_ns, NULL);
    sink_fact(tasks->sink, FACT_SWITCH_COST,
              events->access == SCHEDULER_FULL ? FULL_SWITCH_COST_NS : OWN_SWITCH_COST_NS, NULL);
    scheduler->rings = rings_new(events, tasks->sink, origin_ns);
    scheduler->switches = switches_new(events, scheduler->rings, tasks, catalog);
    return scheduler;
}

void scheduler_follow(Scheduler *scheduler, pid_t command, Pool *pool) {
    scheduler->command = command;
    if (command && scheduler->access != SCHEDULER_OFF)
        tasks_add(scheduler->tasks, command, command, NULL, 0);
    if (scheduler->rings)
        rings_watch(scheduler->rings, pool);
}

int64_t scheduler_due_ns(const Scheduler *scheduler) {
    return scheduler->next_poll_ns;
}

void scheduler_catch_up(Scheduler *scheduler) {
    if (scheduler->switches)
        switches_drain(scheduler->switches);
}

void scheduler_keep_up(Scheduler *scheduler) {
    if (scheduler->rings && rings_are_filling(scheduler->rings))
        switches_drain(scheduler->switches);
}

static int64_t own_cpu_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)clock_timespec_ns(&used);
}

static void poll_tasks(Scheduler *scheduler) {
    Tasks *tasks = scheduler->tasks;
    int64_t before_ns = own_cpu_ns();
    polling_discover(tasks);
    for (GList *link = tasks->all.head; link; link = link->next) {
        if (task_lives(link->data))
            polling_read(tasks, link->data);
    }
    scheduler->next_poll_ns =
        tasks->now->ns + MAX((own_cpu_ns() - before_ns) * POLL_THRIFT, SHORTEST_POLL_NS);
}

static void record_totals(Scheduler *scheduler) {
    machine_record(scheduler->machine);
    sink_fact(scheduler->tasks->sink, FACT_SWITCHES, scheduler->tasks->switches, NULL);
    scheduler->next_totals_ns = scheduler->tasks->now->ns + TOTALS_NS;
}

void scheduler_work(Scheduler *scheduler, bool is_checkpoint) {
    int64_t now_ns = scheduler->tasks->now->ns;
    scheduler_catch_up(scheduler);
    if (now_ns >= scheduler->next_poll_ns)
        poll_tasks(scheduler);
    if (!is_checkpoint)
        return;
    tasks_checkpoint(scheduler->tasks);
    machine_follow(scheduler->machine, scheduler->command);
    if (now_ns >= scheduler->next_totals_ns)
        record_totals(scheduler);
}

Task *scheduler_claim(Scheduler *scheduler, const Thread *thread, const Process *process,
                      bool foreign_namespace) {
    if (scheduler->access == SCHEDULER_OFF)
        return NULL;
    Task *task = tasks_claim(scheduler->tasks, thread, process, foreign_namespace);
    if (task || !foreign_namespace || scheduler->access != SCHEDULER_COARSE)
        return task;
    polling_discover(scheduler->tasks);
    return tasks_claim(scheduler->tasks, thread, process, foreign_namespace);
}

void scheduler_see_off(Scheduler *scheduler, pid_t pid) {
    Task *task = tasks_find(scheduler->tasks, pid);
    if (scheduler->access == SCHEDULER_COARSE && task_lives(task))
        polling_read(scheduler->tasks, task);
}

void scheduler_finish(Scheduler *scheduler) {
    scheduler_catch_up(scheduler);
    if (scheduler->access == SCHEDULER_COARSE)
        poll_tasks(scheduler);
    record_totals(scheduler);
    if (scheduler->rings) {
        switches_free(scheduler->switches);
        rings_finish(scheduler->rings);
    }
    machine_free(scheduler->machine);
    g_free(scheduler);
}
