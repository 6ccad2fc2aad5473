/* Finds threads that wait for each other for good: when the run was interrupted, or else where each was last
 * seen, since a process may hang and be killed while the command ends in good order. */
#include "analysis/losses.h"
#include "analysis/mpi/mpi_world.h"
#include "analysis/order/ending.h"
#include "analysis/order/hazards.h"
#include "analysis/order/lock_nesting.h"
#include "analysis/order/standstill.h"
#include "analysis/waits/life_causes.h"
#include "analysis/waits/openmp_waits.h"
#include "model/board.h"
#include "model/units.h"
#include "store/names.h"

#define OPS_ON_LOCKS (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK))
#define OPS_THAT_BLOCK \
    (OPS_ON_LOCKS | OPS_MPI | OP_BIT(OP_JOIN) | OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_COND_WAIT) | \
     OP_BIT(OP_WAIT))

enum {
    /* A call that will refuse to deadlock, or a join of the caller itself, is open for less than this. */
    BRIEF_WAIT_NS = 1000000
};

/* How well a wait shows a deadlock. A cycle of the first kind alone is a program with nothing to do. */
enum {
    WAITS_FOR_ANYONE,
    WAITS_FOR_AN_END,
    WAITS_FOR_A_RANK,
    WAITS_FOR_A_LOCK
};

typedef struct Holder {
    const TraceThread *thread;
    Hold hold;
} Holder;

typedef struct Scene {
    Analysis *analysis;
    Trace *trace;
    int64_t time_ns;
    Blocked *threads;
    Standstill *standstill;
    IdMap holders;   /* lock -> GArray of Holder */
    IdMap locks;     /* these three have 1 + a need: for the holders of a lock, */
    IdMap processes; /* for any thread of a pid, */
    IdMap children;  /* and for any child of a pid */
} Scene;

static void note_holds(Scene *scene, const TraceThread *thread, const ThreadState *state) {
    for (const Hold *hold = state->holds; hold < state->holds + state->hold_count; hold++) {
        if (hold->start <= state->last_gap || hold->lock == 0)
            continue;
        if (!idmap_get(&scene->holders, hold->lock))
            idmap_set_pointer(&scene->holders, hold->lock, g_array_new(FALSE, FALSE, sizeof(Holder)));
        g_array_append_vals(idmap_get_pointer(&scene->holders, hold->lock), &(Holder){thread, *hold}, 1);
    }
}

/* The walk ends with an END for each open call. The last is the outermost: a handler may be inside it. */
static void read_thread(Scene *scene, Blocked *blocked) {
    const TraceThread *thread = blocked->thread;
    int64_t from_ns = MIN(thread->tracks[LANE_PROGRAM].last_ns, blocked->until_ns);
    g_autoptr(Walker) walker =
        walker_new(scene->trace, thread, LANE_PROGRAM, from_ns, blocked->until_ns, OPS_THAT_BLOCK);
    for (const Step *step; (step = walker_next(walker));) {
        if (step->origin != STEP_CLIPPED && step->origin != STEP_OPEN)
            continue;
        /* A wait that the program marked by hand may have a lock inside it. */
        if (step->op != OP_WAIT || blocked->op == OP_NONE)
            *blocked = (Blocked){thread,          step->op,         step->site,
                                 step_call(step), step_start(step), .until_ns = blocked->until_ns};
    }
    if (blocked->since_ns <= walker->state.last_gap)
        blocked->op = OP_NONE;
    note_holds(scene, thread, &walker->state);
}

static uint32_t group_for(Scene *scene, IdMap *groups, uint64_t key, NeedKind kind) {
    uint64_t *need = idmap_at(groups, key);
    if (*need == 0)
        *need = standstill_add(scene->standstill, kind) + 1;
    return (uint32_t)*need - 1;
}

static void add_to_process(Scene *scene, const TraceThread *thread) {
    uint64_t pid = pid_key(thread, thread->process->pid);
    bool is_new = !idmap_get(&scene->processes, pid);
    uint32_t process = group_for(scene, &scene->processes, pid, NEEDS_ANY);
    standstill_link(scene->standstill, process, thread->index);
    if (is_new)
        standstill_link(
            scene->standstill,
            group_for(scene, &scene->children, pid_key(thread, thread->process->parent_pid), NEEDS_ANY),
            process);
}

static bool has_left(const Scene *scene, const TraceThread *thread) {
    return thread->record.ending == THREAD_EXITED && thread->end_ns <= scene->time_ns;
}

/* Returns whether any thread waits for something that could be held up. */
static bool read_threads(Scene *scene) {
    bool has_waits = false;
    for (guint i = 0; i < scene->trace->threads->len; i++) {
        const TraceThread *thread = scene->trace->threads->pdata[i];
        Blocked *blocked = &scene->threads[i];
        *blocked = (Blocked){thread, .until_ns = MIN(thread->end_ns, scene->time_ns)};
        if (has_left(scene, thread) || thread->start_ns > scene->time_ns ||
            thread->record.rank == RANK_LIBRARY)
            continue;
        read_thread(scene, blocked);
        add_to_process(scene, thread);
        has_waits |= blocked->op != OP_NONE;
    }
    return has_waits;
}

/* A thread is no longer stuck after it lost events, nor sure to hold what it did. */
static bool doubt_losses(Scene *scene) {
    Losses losses;
    losses_init(&losses, scene->trace);
    bool has_losses = losses.gaps->len > 0;
    for (guint i = 0; i < losses.gaps->len; i++) {
        const TraceGap *gap = &g_array_index(losses.gaps, TraceGap, i);
        const TraceThread *thread = trace_thread(scene->trace, gap->thread);
        guint end = thread ? thread->index + 1 : scene->trace->threads->len;
        for (guint index = thread ? thread->index : 0; index < end; index++) {
            if (gap->end_ns >= scene->threads[index].since_ns)
                scene->threads[index].op = OP_NONE;
        }
    }
    losses_clear(&losses);
    return has_losses;
}

/* Only readers hold a lock together. Of any others the latest does, and the rest gave it away. */
static bool still_holds(const GArray *holders, const Holder *holder) {
    for (guint i = 0; !holder->hold.shared && i < holders->len; i++) {
        if (g_array_index(holders, Holder, i).hold.start > holder->hold.start)
            return false;
    }
    return true;
}

static void link_lock(Scene *scene, const Blocked *blocked) {
    uint32_t lock = blocked->call.object;
    const GArray *holders = idmap_get_pointer(&scene->holders, lock);
    if (!holders || idmap_get(&lock_nesting_of(scene->analysis)->signals, lock))
        return;
    uint64_t key = (uint64_t)lock << 1 | (blocked->op == OP_READ_LOCK);
    bool is_new = !idmap_get(&scene->locks, key);
    uint32_t need = group_for(scene, &scene->locks, key, NEEDS_ALL);
    standstill_link(scene->standstill, blocked->thread->index, need);
    for (guint i = 0; is_new && i < holders->len; i++) {
        const Holder *holder = &g_array_index(holders, Holder, i);
        if (!(holder->hold.shared && blocked->op == OP_READ_LOCK) && still_holds(holders, holder))
            standstill_link(scene->standstill, need, holder->thread->index);
    }
}

static void link_known(Scene *scene, const Blocked *blocked, const IdMap *groups, int64_t pid) {
    uint64_t need = idmap_get(groups, pid_key(blocked->thread, pid));
    if (need)
        standstill_link(scene->standstill, blocked->thread->index, (uint32_t)need - 1);
}

/* A handler may post a semaphore, and a process that has children may share its objects with them. */
static bool only_own_threads_can_end(const Scene *scene, const Blocked *blocked) {
    const Object *object = trace_object(scene->trace, blocked->call.object);
    const Process *process = blocked->thread->process;
    bool is_plain = blocked->op == OP_COND_WAIT || object->kind == OBJECT_BARRIER ||
                    is_openmp_wait((WireObjectKind)object->kind, &blocked->call);
    return is_plain && object->process == process->id &&
           blocked->until_ns - blocked->since_ns >= LONG_WAIT_NS &&
           !idmap_get(&scene->children, pid_key(blocked->thread, process->pid));
}

/* A board's calls do not say whether they have a deadline, so only their length shows them to be stuck. But a
 * ring is saved because something went wrong, and either ends at the last call or soon loses it. */
static int64_t least_wait_ns(const Trace *trace, const Blocked *blocked) {
    const Fact *board = trace_fact(trace, FACT_BOARD);
    if (!board || !g_str_equal(trace_site(trace, blocked->site)->name, "lock"))
        return BRIEF_WAIT_NS;
    return g_str_equal(board->text, "ring") ? 0 : LONG_WAIT_NS;
}

/* Returns the wait's interest. */
static uint8_t link_thread(Scene *scene, const Blocked *blocked) {
    const Process *process = blocked->thread->process;
    if (OP_BIT(blocked->op) & OPS_MPI)
        return WAITS_FOR_A_RANK;
    if (blocked->op == OP_NONE ||
        blocked->until_ns - blocked->since_ns < least_wait_ns(scene->trace, blocked) ||
        call_gives_up(scene->trace, blocked->site))
        return WAITS_FOR_ANYONE;
    if (OP_BIT(blocked->op) & OPS_ON_LOCKS) {
        link_lock(scene, blocked);
        return WAITS_FOR_A_LOCK;
    }
    const TraceThread *joined = trace_thread_of_object(scene->trace, blocked->call.object);
    if (blocked->op == OP_JOIN && joined)
        standstill_link(scene->standstill, blocked->thread->index, joined->index);
    else if (blocked->op == OP_WAIT_CHILD && blocked->call.detail > 0)
        link_known(scene, blocked, &scene->processes, blocked->call.detail);
    else if (blocked->op == OP_WAIT_CHILD)
        link_known(scene, blocked, &scene->children, process->pid);
    else if (only_own_threads_can_end(scene, blocked))
        link_known(scene, blocked, &scene->processes, process->pid);
    return blocked->op == OP_JOIN || blocked->op == OP_WAIT_CHILD ? WAITS_FOR_AN_END : WAITS_FOR_ANYONE;
}

static void append_holder(const Scene *scene, GString *text, const Blocked *blocked,
                          const TraceThread *next) {
    Trace *trace = scene->trace;
    const GArray *holders = idmap_get_pointer(&scene->holders, blocked->call.object);
    g_string_append_printf(text, "%s, held by %s", trace_object_name(trace, blocked->call.object),
                           next == blocked->thread ? "itself" : hazard_actor(trace, next));
    for (guint i = 0; i < holders->len; i++) {
        const Holder *holder = &g_array_index(holders, Holder, i);
        if (holder->thread == next && site_has_place(trace_site(trace, holder->hold.site)))
            g_string_append_printf(text, " since %s", trace_site_label(trace, holder->hold.site));
    }
    if (has_left(scene, next))
        g_string_append(text, ", which ended without releasing it");
}

static void add_act(const Scene *scene, Hazard *hazard, const Blocked *blocked, const TraceThread *next) {
    Trace *trace = scene->trace;
    GString *text = g_string_new(hazard_actor(trace, blocked->thread));
    g_string_append_printf(text, ", in %s", trace_site_name(trace, blocked->site));
    if (site_has_place(trace_site(trace, blocked->site)))
        g_string_append_printf(text, " from %s", trace_site_label(trace, blocked->site));
    g_string_append(text, ", waits for ");
    if (OP_BIT(blocked->op) & OPS_ON_LOCKS) {
        append_holder(scene, text, blocked, next);
        g_array_append_val(hazard->locks, blocked->call.object);
    } else if (OP_BIT(blocked->op) & OPS_MPI) {
        g_string_append(text, blocked->awaited ?: hazard_actor(trace, next));
    } else if (blocked->op == OP_JOIN || blocked->op == OP_WAIT_CHILD) {
        g_string_append_printf(text, "%s to end", hazard_actor(trace, next));
    } else {
        g_string_append_printf(text, "%s, while %s and all other threads are stuck",
                               trace_object_name(trace, blocked->call.object), hazard_actor(trace, next));
    }
    hazard_add_act(hazard, (Act){blocked->thread, blocked->since_ns, blocked->until_ns, blocked->site,
                                 g_string_free(text, FALSE)});
}

static const char *remedy_for(OpSet ops, guint length) {
    if (!(ops & ~OPS_ON_LOCKS))
        return length == 1 ? "Release the lock before taking it again, or make it recursive."
                           : "Take these locks in one order everywhere.";
    if (ops & OPS_ON_LOCKS)
        return "Release the lock before waiting for a thread that needs it.";
    if (ops & OP_BIT(OP_MPI_COLLECTIVE))
        return "Make all ranks call the same collectives in the same order, after the messages that others "
               "need.";
    if (ops & OPS_MPI)
        return "Check that tags and ranks agree, and let one side send while the other receives, as "
               "MPI_Sendrecv does.";
    return "Let only one of them wait for the other's end.";
}

static void word_hazard(const Scene *scene, Hazard *hazard, const char *remedy) {
    g_autofree char *story = hazard_story(hazard);
    const TraceThread *first = g_array_index(hazard->acts, Act, 0).thread;
    hazard->subject = hazard->locks->len        ? hazard_lock_names(scene->trace, hazard)
                      : first->record.rank >= 0 ? g_strdup_printf("rank %d", (int)first->record.rank)
                                                : g_strdup(first->record.name);
    hazard->evidence = g_strdup_printf("Deadlock: %s.", story);
    hazard->remedy = g_strdup(remedy);
}

static void add_cycle(const Scene *scene, Hazards *hazards, const GArray *cycle) {
    OpSet ops = 0;
    int64_t since_ns = 0;
    int64_t until_ns = INT64_MAX;
    for (guint i = 0; i < cycle->len; i++) {
        const Blocked *blocked = &scene->threads[g_array_index(cycle, uint32_t, i)];
        ops |= OP_BIT(blocked->op);
        since_ns = MAX(since_ns, blocked->since_ns);
        until_ns = MIN(until_ns, blocked->until_ns);
    }
    bool is_idle = (ops & (OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAIT))) && !(ops & (OPS_ON_LOCKS | OPS_MPI));
    if (is_idle || until_ns <= since_ns)
        return;
    Hazard *hazard = hazards_add(hazards, HAZARD_DEADLOCK);
    for (guint i = 0; i < cycle->len; i++)
        add_act(scene, hazard, &scene->threads[g_array_index(cycle, uint32_t, i)],
                scene->threads[g_array_index(cycle, uint32_t, (i + 1) % cycle->len)].thread);
    word_hazard(scene, hazard, remedy_for(ops, cycle->len));
    hazard->cost_ns = until_ns - since_ns;
}

/* Of each lock that has no living holder, the thread that has waited for it longest, if that is long. */
static GPtrArray *stranded_threads(const Scene *scene) {
    GPtrArray *stranded = g_ptr_array_new();
    g_auto(IdMap) places = {0};
    for (Blocked *blocked = scene->threads; blocked < scene->threads + scene->trace->threads->len;
         blocked++) {
        if (!(OP_BIT(blocked->op) & OPS_ON_LOCKS) || blocked->until_ns - blocked->since_ns < LONG_WAIT_NS ||
            call_gives_up(scene->trace, blocked->site) || idmap_get(&scene->holders, blocked->call.object))
            continue;
        uint64_t *place = idmap_at(&places, blocked->call.object);
        if (*place == 0) {
            g_ptr_array_add(stranded, blocked);
            *place = stranded->len;
        } else if (blocked->since_ns < ((const Blocked *)stranded->pdata[*place - 1])->since_ns) {
            stranded->pdata[*place - 1] = blocked;
        }
    }
    return stranded;
}

static void find_abandoned_locks(Scene *scene, Hazards *hazards) {
    g_autoptr(GPtrArray) stranded = stranded_threads(scene);
    for (guint i = 0; stranded->len > 0 && i < scene->trace->threads->len; i++) {
        if (has_left(scene, scene->threads[i].thread))
            read_thread(scene, &scene->threads[i]);
    }
    for (guint i = 0; i < stranded->len; i++) {
        const Blocked *blocked = stranded->pdata[i];
        const GArray *holders = idmap_get_pointer(&scene->holders, blocked->call.object);
        const TraceThread *holder = holders ? g_array_index(holders, Holder, holders->len - 1).thread : NULL;
        int64_t cost_ns = holder ? blocked->until_ns - MAX(blocked->since_ns, holder->end_ns) : 0;
        if (cost_ns < LONG_WAIT_NS ||
            idmap_get(&lock_nesting_of(scene->analysis)->signals, blocked->call.object))
            continue;
        Hazard *hazard = hazards_add(hazards, HAZARD_DEADLOCK);
        add_act(scene, hazard, blocked, holder);
        word_hazard(scene, hazard, "Release the lock on every way out of that thread, or make it robust.");
        hazard->cost_ns = cost_ns;
    }
}

static void find_cycles(Scene *scene, Hazards *hazards) {
    guint count = scene->trace->threads->len;
    /* A send or a receive that was lost would make its channel seem empty or full. */
    bool has_losses = doubt_losses(scene);
    if (!has_losses)
        standstill_add_mpi(scene->standstill, scene->analysis, scene->threads);
    g_autofree uint8_t *interest = g_new(uint8_t, count);
    for (guint i = 0; i < count; i++)
        interest[i] = link_thread(scene, &scene->threads[i]);
    g_autoptr(GPtrArray) cycles = standstill_cycles(scene->standstill, interest);
    for (guint i = 0; i < cycles->len; i++)
        add_cycle(scene, hazards, cycles->pdata[i]);
    if (!has_losses)
        find_abandoned_locks(scene, hazards);
}

static void *find_deadlocks(Analysis *analysis) {
    Trace *trace = analysis->trace;
    Hazards *hazards = hazards_new();
    Ending ending = {0};
    ending_find_moment(analysis, &ending);
    g_free(ending.headline);
    g_autoptr(Standstill) standstill = standstill_new(trace->threads->len);
    g_autofree Blocked *threads = g_new(Blocked, trace->threads->len);
    Scene scene = {analysis, trace, ending.cause == ENDING_INTERRUPT ? ending.time_ns : trace->end_ns,
                   threads, .standstill = standstill};
    if (read_threads(&scene))
        find_cycles(&scene, hazards);
    for (guint i = 0; i < trace->threads->len; i++)
        g_free(threads[i].awaited);
    idmap_clear_full(&scene.holders, (GDestroyNotify)g_array_unref);
    idmap_clear(&scene.locks);
    idmap_clear(&scene.processes);
    idmap_clear(&scene.children);
    return hazards;
}

const Hazards *deadlocks_of(Analysis *analysis) {
    static const SharedResult kind = {find_deadlocks, hazards_free, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}
