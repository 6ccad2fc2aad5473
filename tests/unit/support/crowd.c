#include "crowd.h"

#include "store/writer.h"
#include "unit.h"
#include "wire/io.h"
#include "wire/openmp.h"

#include <errno.h>
#include <signal.h>

enum {
    THREADS = 6,
    OF_A_KIND = 3,
    FIRST_OBJECT = 1 << 20,
    FIRST_CHILD = 100,
    CHILD_PIDS = 3, /* so they are reused */
    BARRIER_COUNT = 2,
    PIPE_BYTES = 40000,
    IDLE_EVENTS_A_TURN = 30, /* so that a lead-in has few of the others */
    TURNS_OF_A_MOOD = 500,
    TURNS_OF_A_BLOCK = 100
};

typedef enum Kind {
    MUTEX,
    RWLOCK,
    COND,
    FUTEX,
    USER,
    SEMAPHORE,
    BARRIER,
    TEAM_BARRIER,
    PIPE,
    OBJECT_KINDS,
    SLEEP = OBJECT_KINDS,
    CHILD,
    HANDOFF,
    KINDS
} Kind;

typedef struct Thing {
    uint64_t id;
    uint64_t sequence;
    int64_t value; /* holders, or -1 for a writer; posts; arrivals; bytes */
} Thing;

typedef struct Actor {
    uint32_t id;
    uint32_t slowness;
    Thing *held;
    /* The call that it is in. */
    Kind kind;
    Thing *thing;
    WireOp op;
    int64_t bytes;
    bool is_woken;
    bool is_in_user_wait; /* around that call */
} Actor;

typedef struct Crowd {
    GRand *random;
    Sink *sink;
    int64_t now_ns;
    bool has_traffic;
    uint32_t kinds;    /* a bit for each that is in use now */
    uint32_t patience; /* a blocked thread gives up once in so many turns */
    uint32_t children;
    Actor actors[THREADS];
    Thing things[OBJECT_KINDS][OF_A_KIND];
} Crowd;

static uint32_t below(Crowd *crowd, uint32_t end) {
    return (uint32_t)g_rand_int_range(crowd->random, 0, (int32_t)end);
}

static bool once_in(Crowd *crowd, uint32_t times) {
    return below(crowd, times) == 0;
}

static void emit(Crowd *crowd, uint32_t thread, WireOp op, WireShape shape, const uint64_t args[4]) {
    sink_event(crowd->sink, (TrackId){.thread = thread}, crowd->now_ns,
               wire_code(SITE_FIRST_FREE + op, shape, 4), args);
}

#define EMIT(op, shape, ...) emit(crowd, actor->id, op, SHAPE_##shape, (const uint64_t[4]){__VA_ARGS__})

static void block(Actor *actor, Kind kind, Thing *thing, WireOp op) {
    actor->kind = kind;
    actor->thing = thing;
    actor->op = op;
    actor->is_woken = false;
}

/* In no particular order. */
static void wake(Crowd *crowd, const Thing *thing, uint32_t most) {
    for (uint32_t i = 0, first = once_in(crowd, 2) ? 0 : below(crowd, THREADS); i < THREADS && most > 0;
         i++) {
        Actor *other = &crowd->actors[(first + i) % THREADS];
        if (other->op && other->thing == thing && !other->is_woken) {
            other->is_woken = true;
            most--;
        }
    }
}

static bool is_free(const Thing *lock, WireOp op) {
    return op == OP_READ_LOCK ? lock->value >= 0 : lock->value == 0;
}

/* Returns the acquisition's number. Now and then one goes unseen. */
static uint64_t take(Crowd *crowd, Actor *actor, Thing *lock, WireOp op) {
    lock->value += op == OP_READ_LOCK ? 1 : -1;
    actor->held = lock;
    return lock->sequence += 1 + once_in(crowd, 30);
}

static void let_go(Actor *actor) {
    Thing *lock = g_steal_pointer(&actor->held);
    lock->value = MAX(lock->value - 1, 0);
}

static void use_lock(Crowd *crowd, Actor *actor, Kind kind, Thing *lock) {
    WireOp op = kind == RWLOCK && !once_in(crowd, 3) ? OP_READ_LOCK : OP_LOCK;
    if (is_free(lock, op)) {
        EMIT(op, INSTANT, lock->id, take(crowd, actor, lock, op));
        return;
    }
    EMIT(op, BEGIN, lock->id);
    block(actor, kind, lock, op);
}

static Thing *mutex_of(Crowd *crowd, const Thing *cond) {
    return &crowd->things[MUTEX][cond - crowd->things[COND]];
}

static void use_gate(Crowd *crowd, Actor *actor, Kind kind, Thing *gate) {
    if (!once_in(crowd, 3)) {
        uint32_t most = once_in(crowd, 5) ? INT32_MAX : 1;
        EMIT(OP_WAKE, INSTANT, gate->id, ++gate->sequence, 0, most);
        wake(crowd, gate, most);
    } else if (kind != COND) {
        EMIT(OP_WAIT, BEGIN, gate->id, 0, ++gate->sequence);
        block(actor, kind, gate, OP_WAIT);
    } else if (is_free(mutex_of(crowd, gate), OP_LOCK)) {
        Thing *mutex = mutex_of(crowd, gate);
        EMIT(OP_LOCK, INSTANT, mutex->id, ++mutex->sequence);
        EMIT(OP_COND_WAIT, BEGIN, gate->id, mutex->id, ++gate->sequence);
        block(actor, kind, gate, OP_COND_WAIT);
    }
}

static void use_semaphore(Crowd *crowd, Actor *actor, Thing *semaphore) {
    if (below(crowd, 5) < 2) {
        EMIT(OP_WAKE, INSTANT, semaphore->id, ++semaphore->sequence, 0, 1);
        semaphore->value++;
    } else if (semaphore->value > 0) {
        EMIT(OP_WAIT, INSTANT, semaphore->id, ++semaphore->sequence);
        semaphore->value--;
    } else {
        EMIT(OP_WAIT, BEGIN, semaphore->id);
        block(actor, SEMAPHORE, semaphore, OP_WAIT);
    }
}

static void use_barrier(Crowd *crowd, Actor *actor, Kind kind, Thing *barrier) {
    uint64_t detail = BARRIER_COUNT << OPENMP_KIND_BITS | (OPENMP_WAITS_AT_BARRIER + below(crowd, 2));
    EMIT(OP_WAIT, BEGIN, barrier->id, kind == TEAM_BARRIER ? detail : 0, ++barrier->sequence);
    block(actor, kind, barrier, OP_WAIT);
    if (++barrier->value % BARRIER_COUNT == 0)
        wake(crowd, barrier, THREADS);
}

static void use_pipe(Crowd *crowd, Actor *actor, Thing *pipe) {
    block(actor, PIPE, pipe, once_in(crowd, 2) ? OP_READ : OP_WRITE);
    actor->bytes = 1 + below(crowd, PIPE_BYTES / 2);
    EMIT(actor->op, BEGIN, pipe->id, (uint64_t)actor->bytes);
}

/* A process of two threads, of which the one that calls exit is not the last to be seen ending. */
static void run_child(Crowd *crowd, const Actor *parent) {
    uint32_t id = FIRST_CHILD + 2 * crowd->children++;
    int64_t pid = FIRST_CHILD + below(crowd, CHILD_PIDS);
    SINK_RECORD(crowd->sink, PROCESS, &(Process){id, pid, .parent_pid = 1, .name = "child"});
    for (uint32_t thread = id; thread <= id + 1; thread++)
        SINK_RECORD(crowd->sink, THREAD,
                    &(Thread){thread, id, pid + thread - id, .creator = parent->id,
                              .start_ticks = crowd->now_ns, .end_ticks = crowd->now_ns + 500000 + thread - id,
                              .ending = THREAD_EXITED, .rank = -1});
    emit(crowd, id, OP_EXIT, SHAPE_INSTANT, (const uint64_t[4]){0});
    crowd->sink->close_thread(crowd->sink, id);
}

static void use_child(Crowd *crowd, Actor *actor) {
    if (once_in(crowd, 8)) {
        run_child(crowd, actor);
        return;
    }
    block(actor, CHILD, NULL, once_in(crowd, 2) ? OP_WAIT_CHILD : OP_SIGNAL_WAIT);
    EMIT(actor->op, BEGIN, 0, (uint64_t)-1);
}

static void begin_call(Crowd *crowd, Actor *actor) {
    Kind kind = (Kind)below(crowd, KINDS);
    if (!(crowd->kinds >> kind & 1) || (!crowd->has_traffic && (kind == PIPE || kind == HANDOFF)))
        return;
    Thing *thing = &crowd->things[kind % OBJECT_KINDS][below(crowd, 1 + below(crowd, OF_A_KIND))];
    if (kind == MUTEX || kind == RWLOCK) {
        use_lock(crowd, actor, kind, thing);
    } else if (kind == USER && !actor->is_in_user_wait && once_in(crowd, 4)) {
        EMIT(OP_WAIT, BEGIN, thing->id + OF_A_KIND * OBJECT_KINDS);
        actor->is_in_user_wait = true;
    } else if (kind == COND || kind == FUTEX || kind == USER) {
        use_gate(crowd, actor, kind, thing);
    } else if (kind == SEMAPHORE) {
        use_semaphore(crowd, actor, thing);
    } else if (kind == BARRIER || kind == TEAM_BARRIER) {
        use_barrier(crowd, actor, kind, thing);
    } else if (kind == PIPE) {
        use_pipe(crowd, actor, thing);
    } else if (kind == CHILD) {
        use_child(crowd, actor);
    } else if (kind == HANDOFF) {
        EMIT(once_in(crowd, 2) ? OP_SEND : OP_RECEIVE, INSTANT, below(crowd, 4), 8);
    } else {
        EMIT(OP_SLEEP, BEGIN, 0, 1000);
        block(actor, SLEEP, NULL, OP_SLEEP);
    }
}

static bool end_transfer(Crowd *crowd, Actor *actor) {
    Thing *pipe = actor->thing;
    int64_t bytes = MIN(actor->bytes, actor->op == OP_READ ? pipe->value : PIPE_BYTES - pipe->value);
    if (bytes == 0)
        return false;
    pipe->value += actor->op == OP_READ ? -bytes : bytes;
    EMIT(actor->op, END, (uint64_t)bytes);
    return true;
}

static bool end_cond_wait(Crowd *crowd, Actor *actor, int64_t result) {
    Thing *mutex = mutex_of(crowd, actor->thing);
    if (!is_free(mutex, OP_LOCK))
        return false;
    EMIT(OP_COND_WAIT, END, (uint64_t)result, take(crowd, actor, mutex, OP_LOCK), ++actor->thing->sequence);
    return true;
}

/* Says whether the call could return. */
static bool end_call(Crowd *crowd, Actor *actor) {
    Thing *thing = actor->thing;
    bool may_go_on = actor->is_woken || once_in(crowd, 4 * crowd->patience);
    if (actor->kind == PIPE)
        return end_transfer(crowd, actor);
    if (actor->kind == COND)
        return may_go_on && end_cond_wait(crowd, actor, 0);
    if (actor->kind == SLEEP)
        EMIT(OP_SLEEP, END, 0);
    else if (actor->kind == CHILD)
        EMIT(actor->op, END, SIGCHLD, once_in(crowd, 3) ? 0 : FIRST_CHILD + below(crowd, CHILD_PIDS));
    else if (actor->kind <= RWLOCK && is_free(thing, actor->op))
        EMIT(actor->op, END, 0, take(crowd, actor, thing, actor->op));
    else if (actor->kind == SEMAPHORE && thing->value > 0 && thing->value--)
        EMIT(OP_WAIT, END, 0, ++thing->sequence);
    else if (actor->kind == TEAM_BARRIER && may_go_on && once_in(crowd, 3))
        EMIT(OP_WAIT, END, OPENMP_CALLED_TO_REGION, 0, crowd->things[USER][0].id);
    else if (actor->kind > RWLOCK && may_go_on)
        EMIT(OP_WAIT, END, 0, ++thing->sequence);
    else
        return false;
    return true;
}

static bool give_up(Crowd *crowd, Actor *actor) {
    if (!once_in(crowd, crowd->patience))
        return false;
    if (actor->kind == COND)
        return end_cond_wait(crowd, actor, -ETIMEDOUT);
    bool is_numbered = actor->kind == FUTEX || actor->kind == USER;
    EMIT(actor->op, END, (uint64_t)-ETIMEDOUT, is_numbered ? ++actor->thing->sequence : 0);
    return true;
}

static void take_turn(Crowd *crowd, Actor *actor) {
    if (actor->op) {
        if (end_call(crowd, actor) || give_up(crowd, actor))
            actor->op = OP_NONE;
    } else if (actor->held) {
        EMIT(OP_UNLOCK, INSTANT, actor->held->id);
        let_go(actor);
    } else if (actor->is_in_user_wait && once_in(crowd, 6)) {
        EMIT(OP_WAIT, END, 0);
        actor->is_in_user_wait = false;
    } else if (once_in(crowd, 5000)) {
        EMIT(OP_GAP, INSTANT, 1);
        SINK_RECORD(crowd->sink, GAP, &(Gap){actor->id, 0, crowd->now_ns, crowd->now_ns, 1, "lost"});
    } else {
        begin_call(crowd, actor);
    }
    for (int i = 0; i < IDLE_EVENTS_A_TURN; i++)
        sink_event(crowd->sink, (TrackId){.thread = actor->id}, crowd->now_ns,
                   wire_code(SITE_FIRST_FREE + OP_COUNTER, SHAPE_INSTANT, 0), NULL);
}

static void change_mood(Crowd *crowd) {
    crowd->kinds = g_rand_int(crowd->random);
    crowd->kinds &= g_rand_int(crowd->random);
    crowd->kinds |= 1U << below(crowd, KINDS);
    crowd->patience = once_in(crowd, 3) ? 1000 : 30;
    for (Actor *actor = crowd->actors; actor < crowd->actors + THREADS; actor++)
        actor->slowness = once_in(crowd, 12) ? 1000 : once_in(crowd, 4) ? 30 : 1;
}

static void make_things(Crowd *crowd, const Actor *actor) {
    static const WireObjectKind kinds[OBJECT_KINDS] = {OBJECT_MUTEX,   OBJECT_RWLOCK,  OBJECT_COND,
                                                       OBJECT_FUTEX,   OBJECT_USER,    OBJECT_SEMAPHORE,
                                                       OBJECT_BARRIER, OBJECT_BARRIER, OBJECT_PIPE};
    for (int64_t i = 0; i < 2 * OF_A_KIND * OBJECT_KINDS; i++) {
        Kind kind = (Kind)(i / OF_A_KIND % OBJECT_KINDS);
        int64_t id = FIRST_OBJECT + i;
        int64_t identity = (int64_t)identity_make(IDENTITY_INODE, (uint64_t)id);
        if (kind != PIPE || crowd->has_traffic)
            SINK_RECORD(crowd->sink, OBJECT,
                        &(Object){id, kinds[kind], .identity = identity, .peer = identity});
        if (i >= OF_A_KIND * OBJECT_KINDS)
            continue;
        crowd->things[kind][i % OF_A_KIND].id = (uint64_t)id;
        EMIT(OP_CREATE, INSTANT, (uint64_t)id, 0, 0, kinds[kind] == OBJECT_BARRIER ? BARRIER_COUNT : 0);
    }
}

char *crowd_write(uint32_t seed, uint32_t turns, bool has_traffic) {
    char *path = NULL;
    StoreWriter *writer = store_writer_new(g_file_open_tmp(NULL, &path, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Crowd crowd = {random, store_writer_sink(writer), .has_traffic = has_traffic};
    SINK_RECORD(crowd.sink, PROCESS, &(Process){.id = 1, .pid = 1, .name = "crowd"});
    for (int64_t op = 1; op < OP_COUNT; op++)
        SINK_RECORD(crowd.sink, SITE, &(Site){SITE_FIRST_FREE + op, op, .name = "call"});
    for (uint32_t id = 1; id <= THREADS; id++) {
        crowd.actors[id - 1].id = id;
        SINK_RECORD(crowd.sink, THREAD, &(Thread){id, 1, id, .cpu_ns = -1, .rank = -1});
    }
    make_things(&crowd, crowd.actors);
    for (uint32_t turn = 0; turn < turns; turn++) {
        if (turn % TURNS_OF_A_MOOD == 0)
            change_mood(&crowd);
        if (turn % TURNS_OF_A_BLOCK == 0)
            crowd.sink->checkpoint(crowd.sink, crowd.now_ns);
        crowd.now_ns += 10000 * (int64_t)below(&crowd, 3);
        Actor *actor = &crowd.actors[below(&crowd, THREADS)];
        if (once_in(&crowd, actor->slowness))
            take_turn(&crowd, actor);
    }
    assert_true(store_writer_finish(writer, NULL));
    return path;
}
