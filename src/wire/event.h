/* What an event is, for the writer, the collector and the file alike. Freestanding.
 *
 * An event is a time, a 32-bit code and up to WIRE_MAX_ARGS argument words. The code holds a shape, the
 * count of arguments and a site; the site's op says what the arguments mean. The numbers in this file are
 * stored in traces, so its lists only ever grow at their ends.
 */
#ifndef WEFT_WIRE_EVENT_H
#define WEFT_WIRE_EVENT_H

#include <stdint.h>

typedef enum WireShape {
    SHAPE_END,
    SHAPE_BEGIN,
    SHAPE_INSTANT,
    SHAPE_CONTROL /* for the collector only: see control.h */
} WireShape;

enum {
    WIRE_SITE_SHIFT = 9,
    WIRE_MAX_ARGS = 127,
    WIRE_MAX_SITES = 1 << 23
};

#define WIRE_INLINE static inline __attribute__((always_inline))
#define WIRE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WIRE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

WIRE_INLINE uint32_t wire_code(uint32_t site, WireShape shape, uint32_t arg_count) {
    return site << WIRE_SITE_SHIFT | arg_count << 2 | shape;
}

WIRE_INLINE WireShape wire_shape(uint32_t code) {
    return (WireShape)(code & 3);
}

WIRE_INLINE uint32_t wire_arg_count(uint32_t code) {
    return code >> 2 & WIRE_MAX_ARGS;
}

WIRE_INLINE uint32_t wire_site(uint32_t code) {
    return code >> WIRE_SITE_SHIFT;
}

/* Calls share one layout, in which trailing zeros may be left out:
 *
 *     BEGIN    object, detail, extra
 *     END      result, sequence, outcome
 *     INSTANT  object, sequence, result, detail        a call that did not block
 *
 * `result` is the value returned, or minus the error number. `sequence` orders the events of one object
 * across threads, from 1, where timestamps could tie. Each op below lists the fields that it gives a
 * meaning; ops that are not calls list their arguments in order.
 *
 * X(name, is a call) */
#define WIRE_OPS(X) \
    X(NONE, 0) /* a site whose description is missing */ \
    X(REGION, 0) \
    X(FUNCTION, 0) \
    X(NOTE, 0)          /* the format's arguments, as format.h lays them out */ \
    X(COUNTER, 0)       /* a signed value */ \
    X(REAL_COUNTER, 0)  /* the bits of a double */ \
    X(SEND, 0)          /* id, bytes; the site's name is the channel */ \
    X(RECEIVE, 0)       /* id, bytes */ \
    X(JOB, 0)           /* a span; deadline_ns, and the timer if it is a callback */ \
    X(PHASE, 0)         /* kind, operations, quanta */ \
    X(ACCESS, 0)        /* object, is_write */ \
    X(GAP, 0)           /* how many events were lost just before this one */ \
    X(STALL, 0)         /* a span in which the thread waited for the collector */ \
    X(CREATE, 1)        /* object; detail: a semaphore's value, a barrier's count or a mutex's protocol */ \
    X(DESTROY, 1)       /* object */ \
    X(LOCK, 1)          /* a span if it had to wait; sequence is 0 when it acquired nothing new */ \
    X(READ_LOCK, 1)     /* the same, shared */ \
    X(UNLOCK, 1)        /* sequence is 1 if a recursive lock stays held; a span if it might fail */ \
    X(COND_WAIT, 1)     /* detail: the mutex; extra, outcome: the condition's sequence at entry and at exit; \
                           sequence: the mutex's, or 0 if it was not retaken */ \
    X(WAIT, 1)          /* on a semaphore, barrier, futex or user's object; extra: its sequence at entry */ \
    X(WAKE, 1)          /* detail: how many it may wake; as a span, extra is the sequence */ \
    X(THREAD_CREATE, 1) /* object: the new thread */ \
    X(JOIN, 1)          /* object: the thread */ \
    X(SPAWN, \
      1) /* object: the program, if one is named; detail: the ordinal; result: the child's pid, if known */ \
    X(EXEC, 1)       /* object: the program */ \
    X(WAIT_CHILD, 1) /* detail: the pid asked for; sequence: the pid that changed; outcome: its status */ \
    X(EXIT, 1)       /* detail: the status */ \
    X(SLEEP, 1)      /* detail: the duration or absolute time in ns; extra: 1 + the clock, if absolute; \
 outcome: how late an absolute one ended */ \
    X(TIMER_SET, 1)  /* object: the timer; detail: ns to the first expiry, 0 to stop it, or negative if that \
 has  passed; extra: the interval in ns; outcome: the absolute time, if given */ \
    X(SIGNAL_WAIT, 1)  /* result: the signal, if known */ \
    X(POLL, 1)         /* detail: descriptors, or 1 for an epoll set; extra: the timeout in ns, or -1; \
 outcome: a ready object; sequence: what it is ready for (io.h) */ \
    X(OPEN, 1)         /* outcome: the file, or the path that failed */ \
    X(CLOSE, 1)        /* object; extra: the descriptor */ \
    X(READ, 1)         /* detail: bytes asked; extra: the descriptor; sequence: 1 + the position, if any; \
 outcome: see io.h */ \
    X(WRITE, 1)        /* the same; on a queue, extra is the priority or type */ \
    X(SYNC, 1)         /* object; extra: the descriptor */ \
    X(SEEK, 1)         /* object; detail: the offset; extra: the descriptor */ \
    X(CONNECT, 1)      /* extra: the descriptor; outcome: the connected socket */ \
    X(ACCEPT, 1)       /* object: the listener; extra: its descriptor; outcome: the new socket */ \
    X(SET_PRIORITY, 1) /* object: the thread; else sequence: its tid, or 0 for the caller; detail: the \
                          policy, or -1 if it stays, above 32 bits of the priority or nice value */ \
    X(SWITCH, 0)       /* model/scheduler.h describes this op and those down to OUTSIDER */ \
    X(USAGE, 0) \
    X(PRIORITY, 0) \
    X(SAMPLE, 0) \
    X(OUTSIDER, 0) \
    X(STRETCH, 0)  /* 0 where events begin to be counted only, and their count where that ends */ \
    X(MPI_CALL, 1) /* mpi.h describes this op and the next three */ \
    X(MPI_MESSAGE, 1) \
    X(MPI_COLLECTIVE, 1) \
    X(MPI_FINISH, 1) \
    X(SIGNAL, 0) /* notice.h describes this op and the next two */ \
    X(FP, 0) \
    X(MARK, 0)

typedef enum WireOp {
#define X(name, is_call) OP_##name,
    WIRE_OPS(X)
#undef X
    OP_COUNT
} WireOp;

/* A COND_WAIT's END has this further argument, 1, if it was woken but returned after its deadline. */
#define COND_END_IS_LATE 3

/* The detail of a WAIT on a futex that is asked for as a lock asks, and of one made by a lock's own code. */
#define FUTEX_LIKE_LOCK 1
#define FUTEX_IN_LOCK 2

/* The name of a JOB that is one call of a timer's SIGEV_THREAD function. Its place is that function. */
#define TIMER_CALLBACK_NAME "timer callback"

/* A set of ops, as a bit each. */
typedef uint64_t OpSet;
#define OP_BIT(op) ((OpSet)1 << (op))
#define OPS_ALL (~(OpSet)0)
#define WIRE_CALL_BIT_(name, is_call) | (OpSet)(is_call) << OP_##name
#define OPS_CALLS (0 WIRE_OPS(WIRE_CALL_BIT_))
_Static_assert(OP_COUNT <= 64, "every op needs a bit in an OpSet");

/* Sites that every trace has. An END names the site of the span that it closes, or one of the first five.
 *
 * X(name, op, text) */
#define WIRE_BUILTIN_SITES(X) \
    X(ANY_REGION, REGION, "") /* closes the innermost region */ \
    X(ANY_WAIT, WAIT, "") \
    X(ANY_JOB, JOB, "") \
    X(CUT, NONE, "") /* closes the innermost span, whose own end will never come */ \
    X(CUT_ALL, NONE, "") \
    X(LOST, REGION, "(lost)") /* a span whose beginning was lost: any END closes it */ \
    X(GAP, GAP, "(events lost)") \
    X(STRETCH, STRETCH, "(counting only)") \
    X(STALL, STALL, "(waiting for Weft)") /* the last that writers use */ \
    X(RUNS, SWITCH, "runs") \
    X(PREEMPTED, SWITCH, "is preempted") \
    X(BLOCKS, SWITCH, "blocks") \
    X(WOKEN, SWITCH, "is woken") \
    X(UNSEEN, SWITCH, "(scheduler events lost)") \
    X(USAGE, USAGE, "usage") \
    X(PRIORITY, PRIORITY, "priority") \
    X(MARK, MARK, "(mark)") \
    X(HELD, LOCK, "(held from before)")

enum {
#define X(name, op, text) SITE_##name,
    WIRE_BUILTIN_SITES(X)
#undef X
    SITE_FIRST_FREE = 32
};

/* What calls act on. X(name, text) */
#define WIRE_OBJECT_KINDS(X) \
    X(UNKNOWN, "unknown") \
    X(THREAD, "thread") \
    X(MUTEX, "mutex") \
    X(RWLOCK, "rwlock") \
    X(SPINLOCK, "spinlock") \
    X(COND, "cond") \
    X(BARRIER, "barrier") \
    X(SEMAPHORE, "semaphore") \
    X(FUTEX, "futex") \
    X(USER, "user") \
    X(TIMER, "timer") \
    X(PROGRAM, "program") \
    X(FILE, "file") \
    X(DEVICE, "device") \
    X(PIPE, "pipe") \
    X(STREAM_SOCKET, "socket") \
    X(DATAGRAM_SOCKET, "datagram") \
    X(QUEUE, "queue") \
    X(EVENT, "eventfd") \
    X(COMMUNICATOR, "communicator") \
    X(WINDOW, "window")

typedef enum WireObjectKind {
#define X(name, text) OBJECT_##name,
    WIRE_OBJECT_KINDS(X)
#undef X
    OBJECT_KIND_COUNT
} WireObjectKind;

#endif
