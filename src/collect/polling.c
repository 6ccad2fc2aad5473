#include "collect/polling.h"

#include "collect/pids.h"
#include "collect/small_file.h"

#include <sched.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the state. */
enum {
    STAT_PARENT = 1,
    STAT_USER_TIME = 11,
    STAT_SYSTEM_TIME = 12,
    STAT_NICE = 16,
    STAT_CPU = 36,
    STAT_REAL_TIME_PRIORITY = 37,
    STAT_POLICY = 38
};

typedef struct Usage {
    int64_t running_ns;
    int64_t ready_ns;
    int64_t slices;
    int64_t cpu;
} Usage;

static void discover_process(Tasks *tasks, pid_t pid, GArray *found) {
    g_autoptr(GArray) tids = pids_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (!tasks_find(tasks, tid) && !strchr("ZX", pids_thread_state(pid, tid)))
            tasks_add(tasks, pid, tid, NULL, 0)->started_ns = tasks->now->ns;
        g_autoptr(GArray) children = pids_children(pid, tid);
        g_array_append_vals(found, children->data, children->len);
    }
}

void polling_discover(Tasks *tasks) {
    g_autoptr(GArray) found = pids_children_of_weft(getpid());
    for (const GSList *parent = tasks->other_parents; parent; parent = parent->next) {
        g_autoptr(GArray) children = pids_children_of_weft(GPOINTER_TO_INT(parent->data));
        g_array_append_vals(found, children->data, children->len);
    }
    for (guint i = 0; i < found->len; i++)
        discover_process(tasks, g_array_index(found, pid_t, i), found);
}

/* The kernel brings its counts up to date only now and then, so what does not fit is left for the next poll.
 */
static void record_usage(Tasks *tasks, Task *task, int64_t time_ns, Usage total) {
    if (task->since_ns == 0) {
        int64_t known_ns =
            task->described.id ? tasks_ns_of_ticks(tasks, task->described.start_ticks) : time_ns;
        task->since_ns = MAX(MIN(known_ns, time_ns - total.running_ns - total.ready_ns), 1);
        task->started_ns = MIN(task->started_ns ?: task->since_ns, task->since_ns);
    }
    int64_t dur_ns = MAX(time_ns - task->since_ns, 0);
    int64_t running_ns = CLAMP(total.running_ns - task->running_ns, 0, dur_ns);
    int64_t ready_ns = CLAMP(total.ready_ns - task->ready_ns, 0, dur_ns - running_ns);
    int64_t slices = MAX(total.slices - task->slices, 0);
    TASK_EMIT(tasks, task, time_ns, SITE_USAGE, (uint64_t)dur_ns, (uint64_t)running_ns, (uint64_t)ready_ns,
              (uint64_t)total.cpu, task->cpu == total.cpu ? 0 : (uint64_t)(task->cpu + 1), (uint64_t)slices);
    task->since_ns += dur_ns;
    task->running_ns += running_ns;
    task->ready_ns += ready_ns;
    task->slices += slices;
    task->cpu = (int)total.cpu;
    task->ran |= running_ns > 0;
    tasks->switches += slices;
}

static Usage usage_so_far(const Task *task) {
    return (Usage){task->running_ns, task->ready_ns, task->slices, task->cpu};
}

/* Of the time since the last poll, only the writer can tell. */
static void record_end(Tasks *tasks, Task *task) {
    const Thread *described = &task->described;
    /* The writer's last words are read by the next checkpoint. */
    if (task->held && described->ending == THREAD_RUNNING)
        return;
    int64_t end_ns = MAX(task->since_ns, task->idle_until_ns);
    if (described->id && described->cpu_ns >= 0) {
        Usage total = usage_so_far(task);
        total.running_ns = described->cpu_ns;
        end_ns = MAX(tasks_ns_of_ticks(tasks, described->end_ticks), task->since_ns);
        record_usage(tasks, task, end_ns, total);
    } else if (end_ns > task->since_ns) {
        record_usage(tasks, task, end_ns, usage_so_far(task));
    }
    task_die(task, end_ns ?: tasks->now->ns);
}

static void see_priority(Tasks *tasks, Task *task, const char *fields) {
    int64_t policy = number_after(fields, "", STAT_POLICY);
    int64_t priority = number_after(
        fields, "", policy == SCHED_FIFO || policy == SCHED_RR ? STAT_REAL_TIME_PRIORITY : STAT_NICE);
    int64_t both = policy * 1000 + priority;
    if (policy < 0 || (task->has_priority && task->policy_and_priority == both))
        return;
    task->has_priority = true;
    task->policy_and_priority = both;
    TASK_EMIT(tasks, task, tasks->now->ns, SITE_PRIORITY, (uint64_t)policy, (uint64_t)priority);
}

/* From outside, an exec shows only as a new name and a new executable. */
static void see_name(Tasks *tasks, Task *task, const char *name, const char *fields) {
    if (g_str_equal(name, task->name.text))
        return;
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", task->image->pid);
    g_autofree char *executable = g_file_read_link(link, NULL);
    if (executable && task->image->executable && !g_str_equal(executable, task->image->executable) &&
        task->described.process == task->image->id)
        task_exec(task, name, tasks->now->ns);
    else
        task_rename(task, name);
    task->image->parent_pid = (pid_t)number_after(fields, "", STAT_PARENT);
    if (!task->image->executable)
        task->image->executable = g_steal_pointer(&executable);
}

void polling_read(Tasks *tasks, Task *task) {
    enum {
        LONGEST_SILENCE_NS = 1000000000
    };
    SmallFile file;
    small_file_read(&file, "/proc/%d/task/%d/schedstat", task->image->pid, task->tid);
    Usage total = {number_after(file.text, "", 0), number_after(file.text, "", 1),
                   number_after(file.text, "", 2), task->cpu};
    bool is_idle = total.running_ns == task->running_ns && total.running_ns > 0;
    if (is_idle && task->state != TASK_READY && tasks->now->ns - task->since_ns < LONGEST_SILENCE_NS) {
        task->idle_until_ns = tasks->now->ns;
        return;
    }
    small_file_read(&file, "/proc/%d/task/%d/stat", task->image->pid, task->tid);
    char *name = strchr(file.text, '(');
    char *name_end = strrchr(file.text, ')');
    if (!name || !name_end || name_end < name || !name_end[1]) {
        record_end(tasks, task);
        return;
    }
    *name_end = 0;
    const char *fields = name_end + 2;
    if (total.running_ns <= 0) /* The kernel keeps no such statistics, or it has not run yet. */
        total.running_ns =
            (number_after(fields, "", STAT_USER_TIME) + number_after(fields, "", STAT_SYSTEM_TIME)) *
            (1000000000 / sysconf(_SC_CLK_TCK));
    total.cpu = number_after(fields, "", STAT_CPU);
    see_name(tasks, task, name + 1, fields);

    /* Time in the queue is counted only when it ends, so a task that is still in it is left until then. */
    task->state = *fields == 'R' ? TASK_READY : TASK_BLOCKED;
    if (is_idle && task->state == TASK_READY)
        return;
    int64_t active_ns = total.running_ns - task->running_ns + total.ready_ns - task->ready_ns;
    int64_t idle_until_ns = MIN(task->idle_until_ns, tasks->now->ns - active_ns);
    if (!is_idle && idle_until_ns > task->since_ns)
        record_usage(tasks, task, idle_until_ns, usage_so_far(task));
    record_usage(tasks, task, tasks->now->ns, total);
    see_priority(tasks, task, fields);
    if (*fields == 'Z')
        task_die(task, tasks->now->ns);
}
