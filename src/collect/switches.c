#include "collect/switches.h"

#include "collect/pids.h"
#include "collect/stacks.h"

#include <linux/sched.h>
#include <sched.h>
#include <unistd.h>

enum {
    /* Without tracepoints, a switch in that comes this soon after a switch out is taken to be the same
     * switch. */
    SAME_SWITCH_NS = 20000,
    /* A thread wakes those who wait for its end after the kernel has reported that end. */
    LAST_WORDS_NS = 1000000000,
    MOST_OUTSIDERS = 4096,

    /* In a tracepoint's common_flags. */
    IN_HARD_INTERRUPT = 0x08,
    IN_SOFT_INTERRUPT = 0x10,
    /* In sched_switch's prev_state. */
    STATE_UNINTERRUPTIBLE = 0x02,
    STATES_OF_WAITING = 0xff,

    /* The kernel's priorities fall as urgency rises, and those from here on are nice values. */
    FIRST_ORDINARY_PRIORITY = 100,
    PRIORITY_OF_NICE_0 = 120
};

/* What the tracepoints have said of one CPU. */
typedef struct Cpu {
    int number;
    pid_t global_tid; /* of what it runs, in the first pid namespace; -1 if unknown */
    KernelName name;
    int priority;
    int64_t previous_state; /* of the task that it last switched from; -1 once that has been used */
    KernelName interrupt;   /* the last that began */
    int64_t interrupt_ns;
} Cpu;

struct Switches {
    const KernelEvents *events;
    Rings *rings;
    Tasks *tasks;
    Catalog *catalog;
    Stacks *stacks;
    Cpu *cpus;
    pid_t own_pid;
    GHashTable *local_tids; /* by global tid; those of the collector map to its pid */
    GHashTable *outsiders;  /* name -> site */
    bool may_have_missed_ends;
};

Switches *switches_new(const KernelEvents *events, Rings *rings, Tasks *tasks, Catalog *catalog) {
    Switches *switches = g_new(Switches, 1);
    *switches = (Switches){.events = events,
                           .rings = rings,
                           .tasks = tasks,
                           .catalog = catalog,
                           .stacks = stacks_new(catalog),
                           .cpus = g_new(Cpu, events->rings->len),
                           .own_pid = getpid(),
                           .local_tids = g_hash_table_new(NULL, NULL),
                           .outsiders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (guint i = 0; i < events->rings->len; i++)
        switches->cpus[i] = (Cpu){
            .number = g_array_index(events->rings, CpuRing, i).cpu, .global_tid = -1, .previous_state = -1};
    return switches;
}

void switches_free(Switches *switches) {
    stacks_free(switches->stacks);
    g_hash_table_unref(switches->local_tids);
    g_hash_table_unref(switches->outsiders);
    g_free(switches->cpus);
    g_free(switches);
}

static uint64_t outsider(Switches *switches, ActorKind kind, const char *name) {
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(switches->outsiders, name));
    if (site == 0) {
        bool has_room = g_hash_table_size(switches->outsiders) < MOST_OUTSIDERS;
        site = catalog_site(switches->catalog,
                            (Site){.op = OP_OUTSIDER,
                                   .name = has_room && *name ? name : "(unnamed)",
                                   .function = "",
                                   .file = ""},
                            NULL);
        if (has_room)
            g_hash_table_insert(switches->outsiders, g_strdup(name), GUINT_TO_POINTER(site));
    }
    return actor_pack((Actor){kind, site});
}

static uint64_t thread_actor(const Task *task) {
    return task ? actor_pack((Actor){ACTOR_THREAD, task->id}) : 0;
}

static pid_t local_tid(const Switches *switches, int64_t global_tid) {
    return GPOINTER_TO_INT(g_hash_table_lookup(switches->local_tids, GINT_TO_POINTER((pid_t)global_tid)));
}

static Task *task_of_global(const Switches *switches, int64_t global_tid) {
    Task *task = tasks_find(switches->tasks, local_tid(switches, global_tid));
    return task_lives(task) ? task : NULL;
}

static void learn_global_tid(Switches *switches, Task *task, pid_t global_tid) {
    if (task->global_tid == global_tid)
        return;
    g_hash_table_remove(switches->local_tids, GINT_TO_POINTER(task->global_tid));
    task->global_tid = global_tid;
    if (global_tid > 0)
        g_hash_table_insert(switches->local_tids, GINT_TO_POINTER(global_tid), GINT_TO_POINTER(task->tid));
}

static void enter_state(Task *task, TaskState state, int64_t time_ns) {
    if (task->state == TASK_RUNNING)
        task->running_ns += time_ns - task->since_ns;
    task->state = state;
    task->since_ns = time_ns;
}

static void lose_sight_of(Switches *switches, Task *task, int64_t time_ns) {
    if (task->state != TASK_UNSEEN)
        TASK_EMIT(switches->tasks, task, time_ns, SITE_UNSEEN, 0);
    enter_state(task, TASK_UNSEEN, time_ns);
    task->cpu = -1;
}

/* Tracepoints give the priority alone. Which policy of its class the thread has is asked of the kernel, and
 * is the usual one where the answer comes too late. */
static int policy_of(const Task *task, int priority) {
    if (priority < 0)
        return SCHED_DEADLINE;
    int policy = sched_getscheduler(task->tid) & ~SCHED_RESET_ON_FORK;
    if (priority < FIRST_ORDINARY_PRIORITY)
        return policy == SCHED_RR ? SCHED_RR : SCHED_FIFO;
    return policy == SCHED_BATCH || policy == SCHED_IDLE ? policy : SCHED_OTHER;
}

static void set_priority(Switches *switches, Task *task, int64_t time_ns, int priority) {
    task->has_priority = true;
    task->priority = priority;
    int64_t shown = priority < 0                         ? 0
                    : priority < FIRST_ORDINARY_PRIORITY ? FIRST_ORDINARY_PRIORITY - 1 - priority
                                                         : priority - PRIORITY_OF_NICE_0;
    TASK_EMIT(switches->tasks, task, time_ns, SITE_PRIORITY, (uint64_t)policy_of(task, priority),
              (uint64_t)shown, priority < task->own_priority);
}

/* Inheritance has a tracepoint of its own, so any other change is to the thread's own priority. */
static void see_priority(Switches *switches, Task *task, int64_t time_ns, int priority) {
    if (task->has_priority && task->priority == priority)
        return;
    task->own_priority = priority;
    set_priority(switches, task, time_ns, priority);
}

static void start_running(Switches *switches, Task *task, const KernelRecord *record) {
    const Cpu *cpu = &switches->cpus[record->ring];
    if (task->state == TASK_BLOCKED && task->early_waker[0])
        task_emit(switches->tasks, task, task->since_ns, SITE_WOKEN, task->early_waker, 2);
    task->early_waker[0] = 0;
    if (cpu->global_tid > 0) {
        learn_global_tid(switches, task, cpu->global_tid);
        see_priority(switches, task, record->time_ns, cpu->priority);
    }
    TASK_EMIT(switches->tasks, task, record->time_ns, SITE_RUNS, (uint64_t)cpu->number,
              task->cpu == cpu->number ? 0 : (uint64_t)(task->cpu + 1));
    enter_state(task, TASK_RUNNING, record->time_ns);
    task->started_ns = task->started_ns ?: record->time_ns;
    task->cpu = cpu->number;
    task->ran = true;
    switches->tasks->switches++;
}

static Task *task_of(Switches *switches, const KernelRecord *record) {
    return tasks_living(switches->tasks, (pid_t)record->origin.pid, (pid_t)record->origin.tid);
}

/* A task that causes a record is running, even if its switch was not seen. */
static Task *running_task(Switches *switches, const KernelRecord *record) {
    Task *task = task_of(switches, record);
    if (task->state != TASK_RUNNING)
        start_running(switches, task, record);
    return task;
}

static uint64_t preemptor(Switches *switches, const KernelRecord *record) {
    const Cpu *cpu = &switches->cpus[record->ring];
    struct perf_event_header header;
    KernelRecord next;
    if (rings_peek(switches->rings, record, &header, &next) && header.type == PERF_RECORD_SWITCH &&
        !(header.misc & PERF_RECORD_MISC_SWITCH_OUT) &&
        (cpu->global_tid > 0 || next.time_ns - record->time_ns < SAME_SWITCH_NS))
        return thread_actor(tasks_find(switches->tasks, (pid_t)next.origin.tid));
    if (cpu->global_tid <= 0)
        return cpu->global_tid == 0 ? ACTOR_IDLE : ACTOR_UNKNOWN;
    if (local_tid(switches, cpu->global_tid) == switches->own_pid)
        return ACTOR_WEFT;
    return thread_actor(task_of_global(switches, cpu->global_tid))
               ?: outsider(switches, ACTOR_PROGRAM, cpu->name.text);
}

static void on_switch_out(Switches *switches, const KernelRecord *record) {
    Cpu *cpu = &switches->cpus[record->ring];
    Task *task = task_of(switches, record);
    int64_t state = cpu->previous_state;
    cpu->previous_state = -1;
    task->ran = true;
    if (record->during_loss) {
        lose_sight_of(switches, task, record->time_ns); /* It may run next on the CPU whose ring is full. */
    } else if (state >= 0 ? !(state & STATES_OF_WAITING)
                          : record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) {
        TASK_EMIT(switches->tasks, task, record->time_ns, SITE_PREEMPTED, (uint64_t)cpu->number,
                  preemptor(switches, record));
        enter_state(task, TASK_READY, record->time_ns);
    } else {
        TASK_EMIT(switches->tasks, task, record->time_ns, SITE_BLOCKS, state == STATE_UNINTERRUPTIBLE);
        enter_state(task, TASK_BLOCKED, record->time_ns);
    }
}

static void on_switch_tracepoint(Switches *switches, const KernelRecord *record, RawEvent event) {
    Task *task = tasks_find(switches->tasks, (pid_t)record->origin.tid);
    pid_t previous = (pid_t)raw_number(event, FIELD_PREVIOUS_PID);
    if (task_lives(task)) {
        learn_global_tid(switches, task, previous);
        see_priority(switches, task, record->time_ns, (int)raw_number(event, FIELD_PREVIOUS_PRIORITY));
    } else if ((pid_t)record->origin.pid == switches->own_pid) {
        g_hash_table_insert(switches->local_tids, GINT_TO_POINTER(previous),
                            GINT_TO_POINTER(switches->own_pid));
    }
    Cpu *cpu = &switches->cpus[record->ring];
    cpu->previous_state = raw_number(event, FIELD_PREVIOUS_STATE);
    cpu->global_tid = (pid_t)raw_number(event, FIELD_NEXT_PID);
    cpu->name = raw_text(event, FIELD_NEXT_NAME);
    cpu->priority = (int)raw_number(event, FIELD_NEXT_PRIORITY);
    /* A command that loses its CPU just as its exec turns the events on has no other record of that switch.
     */
    if (task_lives(task) && !task->ran && task->state == TASK_UNSEEN)
        on_switch_out(switches, record);
}

static uint64_t waker(Switches *switches, const KernelRecord *record, RawEvent event) {
    enum {
        LONGEST_HANDLER_NS = 50000
    };
    const Cpu *cpu = &switches->cpus[record->ring];
    int64_t flags = raw_number(event, FIELD_FLAGS);
    /* The timer's and other processors' interrupts have no handler that a tracepoint names. */
    if (flags & IN_HARD_INTERRUPT)
        return outsider(switches, ACTOR_INTERRUPT,
                        *cpu->interrupt.text && record->time_ns - cpu->interrupt_ns < LONGEST_HANDLER_NS
                            ? cpu->interrupt.text
                            : "timer");
    if (flags & IN_SOFT_INTERRUPT)
        return outsider(switches, ACTOR_INTERRUPT, "softirq");
    if ((pid_t)record->origin.pid == switches->own_pid)
        return ACTOR_WEFT;
    const Task *task = tasks_find(switches->tasks, (pid_t)record->origin.tid);
    if (task && (task_lives(task) || record->time_ns - task->died_ns < LAST_WORDS_NS))
        return thread_actor(task);
    return cpu->global_tid == 0 ? outsider(switches, ACTOR_INTERRUPT, "softirq")
                                : outsider(switches, ACTOR_PROGRAM, cpu->name.text);
}

static void wake(Switches *switches, Task *task, const KernelRecord *record, uint64_t actor) {
    const uint64_t args[] = {actor, (uint64_t)switches->cpus[record->ring].number + 1};
    if (task->state == TASK_RUNNING) {
        /* It is about to block, and either will not or will be ready at once. */
        memcpy(task->early_waker, args, sizeof args);
    } else if (task->state != TASK_READY && !record->during_loss) {
        task_emit(switches->tasks, task, record->time_ns, SITE_WOKEN, args, G_N_ELEMENTS(args));
        enter_state(task, TASK_READY, record->time_ns);
    }
}

static void on_inheritance(Switches *switches, const KernelRecord *record, RawEvent event) {
    Task *task = task_of_global(switches, raw_number(event, FIELD_HEIR_PID));
    if (!task)
        return;
    see_priority(switches, task, record->time_ns, (int)raw_number(event, FIELD_OLD_PRIORITY));
    int priority = (int)raw_number(event, FIELD_NEW_PRIORITY);
    task->own_priority = MAX(task->own_priority, priority);
    if (priority != task->priority)
        set_priority(switches, task, record->time_ns, priority);
}

static void on_tracepoint(Switches *switches, const KernelRecord *record) {
    const Tracepoints *layouts = &switches->events->tracepoints;
    RawEvent event = {layouts, record->body + sizeof(uint32_t), record->body_size - sizeof(uint32_t)};
    int64_t type = raw_number(event, FIELD_TYPE);
    if (type == layouts->ids[TRACEPOINT_SWITCH]) {
        on_switch_tracepoint(switches, record, event);
    } else if (type == layouts->ids[TRACEPOINT_WAKING]) {
        Task *task = task_of_global(switches, raw_number(event, FIELD_WOKEN_PID));
        if (task)
            wake(switches, task, record, waker(switches, record, event));
    } else if (type == layouts->ids[TRACEPOINT_INHERIT]) {
        on_inheritance(switches, record, event);
    } else {
        switches->cpus[record->ring].interrupt = raw_text(event, FIELD_INTERRUPT_NAME);
        switches->cpus[record->ring].interrupt_ns = record->time_ns;
    }
}

static void on_stack_sample(Switches *switches, const KernelRecord *record) {
    /* The timer can fire in the middle of a switch, so this says nothing of the task's state. */
    Task *task = tasks_find(switches->tasks, (pid_t)record->origin.tid);
    if (!task_lives(task))
        return;
    uint64_t sites[MOST_SAMPLED_FRAMES];
    uint32_t count =
        stacks_resolve(switches->stacks, task->image->mappings, (const uint64_t *)record->body + 1,
                       record->body_size / sizeof(uint64_t) - 1, sites, MOST_SAMPLED_FRAMES);
    task->ran = true;
    sink_event(switches->tasks->sink, (TrackId){task->id, LANE_SAMPLES, CLOCK_OF_TRACE}, record->time_ns,
               wire_code((uint32_t)sites[0], SHAPE_INSTANT, count - 1), sites + 1);
}

static void on_fork(Switches *switches, const KernelRecord *record) {
    const struct { uint32_t pid, parent_pid, tid, parent_tid; } *ids = (const void *)record->body;
    const Task *parent = running_task(switches, record);
    wake(switches, tasks_add(switches->tasks, (pid_t)ids->pid, (pid_t)ids->tid, parent, record->time_ns),
         record, thread_actor(parent));
}

static void on_name(Switches *switches, const KernelRecord *record) {
    const struct {
        uint32_t pid, tid;
        char text[];
    } *name = (const void *)record->body;
    Task *task = running_task(switches, record);
    if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC)
        task_exec(task, name->text, record->time_ns);
    else if (task_lives(task = tasks_find(switches->tasks, (pid_t)name->tid)))
        task_rename(task, name->text);
}

static void on_mapping(Switches *switches, const KernelRecord *record) {
    const struct {
        uint32_t pid, tid;
        uint64_t start, size, file_offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[];
    } *code = (const void *)record->body;
    Image *image = running_task(switches, record)->image;
    if (!image->executable)
        image->executable = g_strdup(code->path);
    if (switches->events->sample_period_ns > 0)
        stacks_map(switches->stacks, &image->mappings,
                   &(MappedCode){code->start, code->size, code->file_offset, code->inode, code->path});
}

static void on_end(Switches *switches, const KernelRecord *record) {
    Task *task = running_task(switches, record);
    learn_global_tid(switches, task, 0);
    task_die(task, record->time_ns);
}

/* Until its ring has room again, anything that is not running elsewhere may run on this CPU unseen. */
static void lose_cpu(Switches *switches, const KernelRecord *record) {
    Cpu *cpu = &switches->cpus[record->ring];
    for (GList *link = switches->tasks->all.head; link; link = link->next) {
        Task *task = link->data;
        if (task_lives(task) && (task->state != TASK_RUNNING || task->cpu == cpu->number))
            lose_sight_of(switches, task, record->time_ns);
    }
    *cpu = (Cpu){.number = cpu->number, .global_tid = -1, .previous_state = -1};
    switches->may_have_missed_ends = true;
}

static void read_record(void *context, const KernelRecord *record) {
    Switches *switches = context;
    switch (record->header->type) {
    case PERF_RECORD_SWITCH:
        if (record->header->misc & PERF_RECORD_MISC_SWITCH_OUT)
            on_switch_out(switches, record);
        else
            start_running(switches, task_of(switches, record), record);
        break;
    case PERF_RECORD_SAMPLE:
        if (idmap_get(&switches->events->samplers, record->origin.event))
            on_stack_sample(switches, record);
        else
            on_tracepoint(switches, record);
        break;
    case PERF_RECORD_FORK:
        on_fork(switches, record);
        break;
    case PERF_RECORD_EXIT:
        on_end(switches, record);
        break;
    case PERF_RECORD_COMM:
        on_name(switches, record);
        break;
    case PERF_RECORD_MMAP2:
        on_mapping(switches, record);
        break;
    default:
        break;
    }
    if (record->last_before_loss)
        lose_cpu(switches, record);
}

/* A task that has gone without a word ended while records were being lost. */
static void bury_missed_ends(Switches *switches) {
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    for (GList *link = switches->tasks->all.head; link; link = link->next) {
        Task *task = link->data;
        if (task_lives(task) && task->state == TASK_UNSEEN && !pids_is_alive(task->tid))
            g_ptr_array_add(gone, task);
    }
    rings_drain(switches->rings, read_record, switches);
    for (guint i = 0; i < gone->len; i++) {
        Task *task = gone->pdata[i];
        learn_global_tid(switches, task, 0);
        if (task_lives(task))
            task_die(task, task->since_ns);
    }
}

void switches_drain(Switches *switches) {
    rings_drain(switches->rings, read_record, switches);
    if (switches->may_have_missed_ends) {
        switches->may_have_missed_ends = false;
        bury_missed_ends(switches);
    }
}
