#include "analysis/events/skips.h"
#include "analysis/io/routes.h"
#include "analysis/losses.h"
#include "analysis/order/precedence_parts.h"
#include "analysis/waits/openmp_waits.h"
#include "store/merge.h"
#include "wire/mpi.h"
#include "wire/openmp.h"

#include <errno.h>

#define OPS_OF_LOCKS (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_UNLOCK))
#define OPS_OF_TRAFFIC \
    (OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_CLOSE) | OP_BIT(OP_POLL) | OP_BIT(OP_CONNECT) | \
     OP_BIT(OP_ACCEPT))
#define OPS_THAT_ORDER \
    (OPS_OF_TRAFFIC | OPS_MPI | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAIT) | OP_BIT(OP_WAKE) | \
     OP_BIT(OP_CREATE) | OP_BIT(OP_THREAD_CREATE) | OP_BIT(OP_JOIN) | OP_BIT(OP_SPAWN) | \
     OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_SIGNAL_WAIT) | OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE) | \
     OP_BIT(OP_TIMER_SET) | OP_BIT(OP_JOB) | OP_BIT(OP_GAP) | OP_BIT(OP_STRETCH))

enum {
    /* A processor may read its clock a little before or after the call that it stamps. */
    DISORDER_NS = 10000
};

/* The threads that meet at a barrier once. Those that left may arrive again before the rest have gone. */
typedef struct Round {
    VectorClock *clock;
    uint64_t arrivals;
} Round;

typedef struct Barrier {
    Round *gathering;
    uint64_t count;  /* 0 if unknown */
    bool is_crowded; /* more threads use it at once than it lets through, so its rounds are not known */
} Barrier;

typedef struct Strand {
    VectorClock *clock;
    Round *round;
    const TraceThread *next_of_process;
    uint32_t slot;
    uint32_t epoch;         /* 0 until its first stamp */
    uint64_t stamped;       /* Precedence.sweeps when the epoch began */
    bool is_published;      /* others may know of the epoch, so a new stamp needs the next */
    uint32_t last_lock;     /* that it took, if locks are ignored */
    uint32_t left_for_task; /* the barrier of OpenMP to which it will come back, in the same round */
    bool has_started;
    bool is_counting;
    bool lost_track;
} Strand;

struct Precedence {
    Trace *trace;
    PrecedenceOptions options;
    Merge *merge;
    MpiOrder *mpi;
    Strand *strands;
    uint32_t slot_count;
    int64_t now_ns;
    VectorClock *everything; /* the latest epoch of each thread */
    uint64_t sweeps;         /* how often a thread has acquired that */

    /* These hold a clock for each key. */
    IdMap objects;
    IdMap readers;  /* of read-write locks */
    IdMap channels; /* by identity, and the messages of weft.h by a hash */
    IdMap births;   /* by a thread's id, or its creator's above its ordinal; present once it was asked for */

    IdMap holds;     /* lock -> how often it is held, above a bit for whether the last holder has it alone */
    IdMap sequences; /* semaphore -> the highest seen */
    IdMap barriers;
    IdMap processes; /* pid -> a thread, from which next_of_process leads to the rest */
    Losses losses;
    const GArray *skips;
    guint next_skip;
    int64_t blind_ns;  /* until when events were left out or out of order, or -1 */
    uint32_t counting; /* threads whose locks are only counted at present */
};

static Strand *strand_of(const Precedence *precedence, const TraceThread *thread) {
    return &precedence->strands[thread->index];
}

void precedence_release(Precedence *precedence, const TraceThread *thread, VectorClock **to) {
    Strand *strand = strand_of(precedence, thread);
    strand->is_published = true;
    vector_clock_join(to, strand->clock);
}

void precedence_acquire(Precedence *precedence, const TraceThread *thread, VectorClock *from) {
    vector_clock_join(&strand_of(precedence, thread)->clock, from);
}

void precedence_acquire_all(Precedence *precedence, const TraceThread *thread) {
    precedence->sweeps++;
    precedence_acquire(precedence, thread, precedence->everything);
}

Stamp precedence_stamp(Precedence *precedence, const TraceThread *thread) {
    Strand *strand = strand_of(precedence, thread);
    if (strand->epoch == 0 || strand->is_published || strand->stamped != precedence->sweeps) {
        if (strand->epoch++ == 0)
            strand->slot = precedence->slot_count++;
        strand->is_published = false;
        strand->stamped = precedence->sweeps;
        vector_clock_set(&strand->clock, strand->slot, strand->epoch);
        vector_clock_set(&precedence->everything, strand->slot, strand->epoch);
    }
    return (Stamp){strand->slot, strand->epoch, precedence->now_ns};
}

VectorClock *precedence_clock(const Precedence *precedence, const TraceThread *thread) {
    return strand_of(precedence, thread)->clock;
}

bool precedence_holds(const Precedence *precedence, Stamp stamp, const VectorClock *clock) {
    return stamp.epoch <= vector_clock_get(clock, stamp.slot) || precedence->counting > 0 ||
           precedence->blind_ns >= stamp.time_ns || losses_since(&precedence->losses, stamp.time_ns);
}

bool precedence_lost_track(const Precedence *precedence, const TraceThread *thread) {
    return strand_of(precedence, thread)->lost_track || idmap_get(&precedence->losses.starts, thread->id) ||
           idmap_get(&precedence->losses.starts, 0);
}

/* A thread that knows nothing leaves no entry, which spares a million locks their memory. */
static void give(Precedence *precedence, const Step *step, IdMap *clocks, uint64_t key) {
    if (precedence_clock(precedence, step->thread))
        precedence_release(precedence, step->thread, clock_at(clocks, key));
}

static void take(Precedence *precedence, const Step *step, const IdMap *clocks, uint64_t key) {
    precedence_acquire(precedence, step->thread, idmap_get_pointer(clocks, key));
}

static uint64_t child_key(const TraceThread *creator, int64_t ordinal) {
    return (uint64_t)creator->id << 32 | (uint32_t)ordinal;
}

static void give_birth(Precedence *precedence, const Step *step, uint64_t key) {
    VectorClock **clock = clock_at(&precedence->births, key);
    /* An empty leaf tells a creator that knew nothing from one that was not seen. */
    if (!*clock)
        vector_clock_set(clock, 0, 0);
    precedence_release(precedence, step->thread, clock);
}

static void start_thread(Precedence *precedence, const TraceThread *thread) {
    Strand *strand = strand_of(precedence, thread);
    if (strand->has_started)
        return;
    strand->has_started = true;
    const TraceThread *creator = trace_thread_of_object(precedence->trace, (uint32_t)thread->record.creator);
    uint64_t key = thread->id;
    if (creator && !idmap_get(&precedence->births, key))
        key = child_key(creator, thread->record.ordinal);
    strand->clock = g_steal_pointer(clock_at(&precedence->births, key));
    if (!strand->clock)
        precedence_acquire_all(precedence, thread);
}

static void follow_end(Precedence *precedence, const Step *step, const TraceThread *ended) {
    if (!ended) {
        precedence_acquire_all(precedence, step->thread);
        return;
    }
    start_thread(precedence, ended);
    precedence_release(precedence, ended, &strand_of(precedence, step->thread)->clock);
}

static void follow_child(Precedence *precedence, const Step *step, uint64_t pid) {
    const TraceThread *thread = idmap_get_pointer(&precedence->processes, pid);
    if (!thread)
        precedence_acquire_all(precedence, step->thread);
    for (; thread; thread = strand_of(precedence, thread)->next_of_process) {
        if (thread->start_ns <= step->time && thread != step->thread)
            follow_end(precedence, step, thread);
    }
}

static void on_life(Precedence *precedence, const Step *step, const Call *call) {
    bool is_join = step->op == OP_JOIN;
    bool has_ended = step_has_result(step) && call->result >= 0;
    const TraceThread *other = trace_thread_of_object(precedence->trace, call->object);
    if (step->op == OP_THREAD_CREATE && other && step_shape(step) != SHAPE_END)
        give_birth(precedence, step, other->id);
    else if (step->op == OP_SPAWN && call->detail && step_shape(step) != SHAPE_END)
        give_birth(precedence, step, child_key(step->thread, call->detail));
    else if (is_join && has_ended)
        follow_end(precedence, step, other);
    else if (step->op == OP_WAIT_CHILD && has_ended && (call->sequence || call->detail == 0))
        follow_child(precedence, step, call->sequence);
}

static void go_blind(Precedence *precedence, int64_t for_ns) {
    precedence->blind_ns = MAX(precedence->blind_ns, precedence->now_ns + for_ns);
}

/* An unlock that might fail is a span, and the next holder may be stamped before its end. */
static void on_release(Precedence *precedence, const Step *step, const Call *call, uint32_t lock) {
    if (step_shape(step) == SHAPE_END || (step->op == OP_UNLOCK && call->sequence != 0))
        return;
    uint64_t *holds = idmap_at(&precedence->holds, lock);
    *holds -= *holds >= 2 ? 2 : 0;
    give(precedence, step,
         step->released && step->released->shared ? &precedence->readers : &precedence->objects, lock);
}

static void on_lock(Precedence *precedence, const Step *step, const Call *call) {
    uint32_t lock = step->op == OP_COND_WAIT ? (uint32_t)call->detail : call->object;
    if (step->op == OP_UNLOCK || (step->op == OP_COND_WAIT && step_shape(step) == SHAPE_BEGIN)) {
        on_release(precedence, step, call, lock);
        return;
    }
    if (call->sequence == 0)
        return;
    bool is_alone = step->op != OP_READ_LOCK;
    uint64_t *holds = idmap_at(&precedence->holds, lock);
    /* The release that let it in has a later stamp. */
    if (*holds >= 2 && (is_alone || (*holds & 1)))
        go_blind(precedence, DISORDER_NS);
    *holds = ((*holds & ~UINT64_C(1)) + 2) | is_alone;
    take(precedence, step, &precedence->objects, lock);
    if (is_alone)
        take(precedence, step, &precedence->readers, lock);
}

/* A signal announces what its mutex guards, such as a job in a queue, and whoever takes the mutex next finds
 * that without having to wait. So this much of a lock's order is no chance. */
static void heed_signals(Precedence *precedence, const Step *step, const Call *call) {
    uint32_t lock = step->op == OP_COND_WAIT ? (uint32_t)call->detail : call->object;
    if (step->op == OP_UNLOCK || !step_has_result(step) || call->sequence == 0)
        return;
    strand_of(precedence, step->thread)->last_lock = lock;
    take(precedence, step, &precedence->objects, lock);
}

/* A signal comes inside its mutex, or just after it. */
static void on_wake(Precedence *precedence, const Step *step, const Call *call) {
    const ThreadState *state = step->state;
    uint32_t lock = strand_of(precedence, step->thread)->last_lock;
    give(precedence, step, &precedence->objects, call->object);
    if (!lock || trace_object(precedence->trace, call->object)->kind != OBJECT_COND)
        return;
    give(precedence, step, &precedence->objects, lock);
    if (state->hold_count > 0)
        give(precedence, step, &precedence->objects, state->holds[state->hold_count - 1].lock);
}

/* A number that was skipped may be that of the post which let a wait end. */
static void count_on_semaphore(Precedence *precedence, const Step *step, const Call *call) {
    uint64_t sequence =
        step->op == OP_WAKE && step_shape(step) == SHAPE_BEGIN ? (uint64_t)call->extra : call->sequence;
    uint64_t *highest = idmap_at(&precedence->sequences, call->object);
    if (step->op == OP_WAIT && sequence > *highest + 1)
        go_blind(precedence, DISORDER_NS);
    *highest = MAX(*highest, sequence);
}

static void clear_round(void *round) {
    vector_clock_unref(((Round *)round)->clock);
}

static void drop_round(Round **round) {
    if (*round)
        g_rc_box_release_full(g_steal_pointer(round), clear_round);
}

static void free_barrier(void *barrier) {
    drop_round(&((Barrier *)barrier)->gathering);
    g_free(barrier);
}

static Barrier *barrier_of(Precedence *precedence, uint32_t object) {
    if (!idmap_get(&precedence->barriers, object))
        idmap_set_pointer(&precedence->barriers, object, g_new0(Barrier, 1));
    return idmap_get_pointer(&precedence->barriers, object);
}

static void arrive(Precedence *precedence, const Step *step, uint32_t object) {
    Barrier *barrier = barrier_of(precedence, object);
    Strand *strand = strand_of(precedence, step->thread);
    if (strand->left_for_task != object || !strand->round) {
        if (!barrier->gathering)
            barrier->gathering = g_rc_box_new0(Round);
        drop_round(&strand->round);
        strand->round = g_rc_box_acquire(barrier->gathering);
        barrier->is_crowded |= ++strand->round->arrivals > barrier->count && barrier->count > 0;
    }
    strand->left_for_task = 0;
    precedence_release(precedence, step->thread, &strand->round->clock);
}

/* Every arrival is stamped before the first departure, which therefore completes the round. */
static void depart(Precedence *precedence, const Step *step, uint32_t object) {
    Barrier *barrier = barrier_of(precedence, object);
    Strand *strand = strand_of(precedence, step->thread);
    if (barrier->is_crowded || !strand->round || strand->round->arrivals < barrier->count)
        precedence_acquire_all(precedence, step->thread);
    else
        precedence_acquire(precedence, step->thread, strand->round->clock);
    if (barrier->gathering == strand->round)
        drop_round(&barrier->gathering);
    drop_round(&strand->round);
}

static void on_wait(Precedence *precedence, const Step *step, const Call *call) {
    WireObjectKind kind = (WireObjectKind)trace_object(precedence->trace, call->object)->kind;
    bool is_openmp = is_openmp_wait(kind, call);
    if (kind == OBJECT_BARRIER && step_shape(step) == SHAPE_BEGIN)
        arrive(precedence, step, call->object);
    /* A futex whose value had changed has seen the change. */
    if (!step_has_result(step) || (call->result < 0 && !(kind == OBJECT_FUTEX && call->result == -EAGAIN)))
        return;
    if (is_openmp && call->outcome)
        take(precedence, step, &precedence->objects, (uint32_t)call->outcome);
    if (kind != OBJECT_BARRIER)
        take(precedence, step, &precedence->objects, call->object);
    else if (!is_openmp || call->result == OPENMP_PASSED)
        depart(precedence, step, call->object);
    else if (call->result == OPENMP_CALLED_TO_TASK && call->outcome)
        strand_of(precedence, step->thread)->left_for_task = call->object;
}

/* A socket's other end is often not known, so all sockets count as one channel. */
static uint64_t channel_of(const Object *object, int64_t identity) {
    return object->kind == OBJECT_STREAM_SOCKET || object->kind == OBJECT_DATAGRAM_SOCKET
               ? 0
               : (uint64_t)identity;
}

static void on_traffic(Precedence *precedence, const Step *step, const Call *call) {
    bool sends = step->op == OP_WRITE || step->op == OP_CLOSE || step->op == OP_CONNECT;
    const Object *object =
        trace_object(precedence->trace, step->op == OP_POLL ? (uint32_t)call->outcome : call->object);
    bool returned = step_has_result(step) && call->result >= 0;
    /* A poll names only one of the descriptors that were ready. */
    if (step->op == OP_POLL && returned && call->result > 1)
        precedence_acquire_all(precedence, step->thread);
    else if (step->op == OP_CONNECT && step_shape(step) != SHAPE_END)
        give(precedence, step, &precedence->channels, 0);
    else if (object->kind == OBJECT_TIMER && returned)
        take(precedence, step, &precedence->objects, (uint64_t)object->id);
    else if (object_is_channel(object) && sends && step_shape(step) != SHAPE_END)
        give(precedence, step, &precedence->channels, channel_of(object, object->peer));
    else if (object_is_channel(object) && !sends && returned)
        take(precedence, step, &precedence->channels, channel_of(object, object->identity));
}

static void on_handoff(Precedence *precedence, const Step *step) {
    uint64_t name = g_str_hash(trace_site(precedence->trace, step->site)->name);
    uint64_t key = name * UINT64_C(0x9e3779b97f4a7c15) + step_arg(step, 0);
    if (step->op == OP_SEND)
        give(precedence, step, &precedence->channels, key);
    else
        take(precedence, step, &precedence->channels, key);
}

static void on_omission(Precedence *precedence, const Step *step) {
    Strand *strand = strand_of(precedence, step->thread);
    bool is_counting = step->op == OP_STRETCH && step_arg(step, 0) == 0;
    precedence->counting += (uint32_t)(is_counting - strand->is_counting);
    go_blind(precedence, 0);
    strand->is_counting = is_counting;
    strand->lost_track = true;
}

static void apply(Precedence *precedence, const Step *step) {
    Call call = step_call(step);
    OpSet op = OP_BIT(step->op);
    bool begins = step_shape(step) != SHAPE_END;
    bool succeeded = step_has_result(step) && call.result >= 0;
    if ((op & (OP_BIT(OP_WAIT) | OP_BIT(OP_WAKE))) &&
        trace_object(precedence->trace, call.object)->kind == OBJECT_SEMAPHORE)
        count_on_semaphore(precedence, step, &call);
    if (op & (OPS_OF_LOCKS | OP_BIT(OP_COND_WAIT))) {
        if (precedence->options.ignores_locks)
            heed_signals(precedence, step, &call);
        else
            on_lock(precedence, step, &call);
        if (step->op == OP_COND_WAIT && succeeded)
            take(precedence, step, &precedence->objects, call.object);
    } else if (op & OPS_MPI) {
        mpi_order_step(precedence->mpi, step);
    } else if (op & OPS_OF_TRAFFIC) {
        on_traffic(precedence, step, &call);
    } else if (op & (OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE))) {
        on_handoff(precedence, step);
    } else if (op & (OP_BIT(OP_GAP) | OP_BIT(OP_STRETCH))) {
        on_omission(precedence, step);
    } else if (step->op == OP_WAIT) {
        on_wait(precedence, step, &call);
    } else if ((step->op == OP_WAKE || step->op == OP_TIMER_SET) && begins) {
        on_wake(precedence, step, &call);
    } else if (step->op == OP_JOB && begins && step_arg(step, 1)) {
        take(precedence, step, &precedence->objects, step_arg(step, 1));
    } else if (step->op == OP_SIGNAL_WAIT && step_has_result(step)) {
        precedence_acquire_all(precedence, step->thread);
    } else if (step->op == OP_CREATE) {
        if (trace_object(precedence->trace, call.object)->kind == OBJECT_BARRIER)
            barrier_of(precedence, call.object)->count = (uint64_t)call.detail;
    } else if (op & OPS_CALLS) {
        on_life(precedence, step, &call);
    }
}

static void advance_time(Precedence *precedence, int64_t time_ns) {
    precedence->now_ns = MAX(precedence->now_ns, time_ns);
    losses_advance(&precedence->losses, precedence->now_ns);
    for (; precedence->next_skip < precedence->skips->len; precedence->next_skip++) {
        const Skip *skip = &g_array_index(precedence->skips, Skip, precedence->next_skip);
        if (skip->time_ns > precedence->now_ns)
            return;
        if (!skip->is_pause)
            go_blind(precedence, 0);
    }
}

const Step *precedence_next(Precedence *precedence) {
    const Step *step = merge_next(precedence->merge);
    if (!step) {
        mpi_order_end(precedence->mpi);
        return NULL;
    }
    /* The END of a span that never ended comes early, with the time of its thread's end. */
    if (step->origin == STEP_RECORDED)
        advance_time(precedence, step->time);
    start_thread(precedence, step->thread);
    if (step->op != OP_ACCESS)
        apply(precedence, step);
    return step;
}

Precedence *precedence_new(Analysis *analysis, PrecedenceOptions options) {
    Trace *trace = analysis->trace;
    Precedence *precedence = g_new(Precedence, 1);
    *precedence = (Precedence){trace, options, .strands = g_new0(Strand, trace->threads->len),
                               .skips = skips_of(analysis), .blind_ns = -1};
    losses_init(&precedence->losses, trace);
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        uint64_t pid = (uint64_t)thread->process->pid;
        precedence->strands[i].next_of_process = idmap_get_pointer(&precedence->processes, pid);
        idmap_set_pointer(&precedence->processes, pid, thread);
    }
    Selection selection = {0, INT64_MAX, (GPtrArray *)options.threads ?: trace->threads};
    OpSet ops = OPS_THAT_ORDER | options.wanted | (options.ignores_locks ? 0 : OPS_OF_LOCKS);
    precedence->merge = merge_new(trace, &selection, 1 << LANE_PROGRAM, ops);
    precedence->mpi = mpi_order_new(analysis, precedence, &precedence->options);
    return precedence;
}

void precedence_free(Precedence *precedence) {
    for (guint i = 0; i < precedence->trace->threads->len; i++) {
        vector_clock_unref(precedence->strands[i].clock);
        drop_round(&precedence->strands[i].round);
    }
    vector_clock_unref(precedence->everything);
    idmap_clear_full(&precedence->objects, vector_clock_unref);
    idmap_clear_full(&precedence->readers, vector_clock_unref);
    idmap_clear_full(&precedence->channels, vector_clock_unref);
    idmap_clear_full(&precedence->births, vector_clock_unref);
    idmap_clear_full(&precedence->barriers, free_barrier);
    idmap_clear(&precedence->holds);
    idmap_clear(&precedence->sequences);
    idmap_clear(&precedence->processes);
    losses_clear(&precedence->losses);
    mpi_order_free(precedence->mpi);
    merge_free(precedence->merge);
    g_free(precedence->strands);
    g_free(precedence);
}
