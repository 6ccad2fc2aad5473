/* What the events of MPI mean. Freestanding.
 *
 * Every call is a span named after its C function. What it sets going is a *start*, and what it sees end is
 * a *finish*. Both are rows of words, indexed by the enums below, in which trailing zeros may be left out.
 *
 *     op              BEGIN                  END                         INSTANT, inside an MPI_CALL
 *     MPI_MESSAGE     a start                a finish, or only a result  a start
 *     MPI_COLLECTIVE  a start                a finish, or only a result  a start
 *     MPI_FINISH                                                         a finish
 *     MPI_CALL        object, role, and ...  result, failures, found
 *
 * MPI_Send, MPI_Recv and MPI_Bcast are one span, from start to finish. MPI_Isend and MPI_Ibcast have a start
 * with STARTED_ONLY, and an MPI_FINISH in the call that completes them, on whichever thread of the process.
 * MPI_Start and MPI_Sendrecv are an MPI_CALL around instants. A transfer with MPI_PROC_NULL starts nothing.
 * Nor does a span that ends with an error, but a message too long for its receive does count as received.
 * The first word of a BEGIN or an INSTANT is an object id, or 0, and no other word is one.
 *
 * Ranks are those of MPI_COMM_WORLD everywhere. A *channel* is a communicator's identity, a sender, a
 * receiver and a tag. Its sends in order of `operation` match its finished receives in order of `operation`,
 * leaving out what was cancelled. That holds with wildcards, and with MPI_THREAD_MULTIPLE, where the recorder
 * numbers and posts an operation under one lock. `serial` carries the count across a part that was not read:
 * the receives of a channel, sorted by operation, take its serials in rising order.
 *
 * MPI-IO is OPEN, READ, WRITE, SYNC and CLOSE on a file, with -1 as the descriptor. What the MPI library does
 * inside a call, and in threads of its own, is not recorded.
 */
#ifndef WEFT_WIRE_MPI_H
#define WEFT_WIRE_MPI_H

#include "wire/event.h"

#define OPS_MPI \
    (OP_BIT(OP_MPI_CALL) | OP_BIT(OP_MPI_MESSAGE) | OP_BIT(OP_MPI_COLLECTIVE) | OP_BIT(OP_MPI_FINISH))

/* The variables in which launchers give a process its rank and the job's size. Slurm comes last, since mpirun
 * starts its daemons with srun. A batch script has no step. */
#define LAUNCHER_VARIABLES(X) \
    X("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE") \
    X("PMI_RANK", "PMI_SIZE") \
    X("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")

/* A thread's `rank`, where it is not a rank. */
enum {
    RANK_NONE = -1,
    RANK_LAUNCHER = -2, /* mpirun and its daemons */
    RANK_LIBRARY = -3   /* a thread that the MPI library started for itself */
};

/* In place of a peer, a root or a tag. */
enum {
    PEER_ANY = -1,
    PEER_NONE = -2,    /* there is no root, or this member of an intercommunicator does not know it */
    PEER_FOREIGN = -3, /* a process of another job, reached by MPI_Comm_spawn or MPI_Comm_connect */
    TAG_ANY = -1
};

/* Each member of a communicator or a window has an object of its own. All of them have the same `identity`,
 * which no other communicator has, in this job or another. Their `peer` is made here: `size` counts both
 * groups of an intercommunicator, and `position` is the member's rank in its own group. */
WIRE_INLINE uint64_t membership_make(uint32_t size, uint32_t position) {
    return (uint64_t)size << 32 | position;
}

WIRE_INLINE uint32_t membership_size(uint64_t peer) {
    return (uint32_t)(peer >> 32);
}

WIRE_INLINE uint32_t membership_position(uint64_t peer) {
    return (uint32_t)peer;
}

enum {
    START_OBJECT,    /* the communicator or window */
    START_KIND,      /* a StartKind, and STARTED_ flags */
    START_PEER,      /* the destination, the source asked for, or the root */
    START_TAG,       /* of a collective: the bytes that this member receives */
    START_BYTES,     /* that it sends; of a receive, 0 */
    START_OPERATION, /* counts the starts of the process, from 1 */
    START_SERIAL,    /* counts a channel's sends, or an object's collectives, from 1; 0 if unknown */
    START_WORDS,
    START_BYTES_IN = START_TAG
};

/* The kinds from START_BARRIER on are collectives. Those with one identity and serial are one operation.
 *
 * X(name, text) */
#define START_KINDS(X) \
    X(RECEIVE, "receive") \
    X(SEND, "send") /* it may or may not wait for the receiver */ \
    X(SYNCHRONOUS_SEND, "synchronous send") \
    X(BUFFERED_SEND, "buffered send") /* it never waits for the receiver */ \
    X(READY_SEND, "ready send") \
    X(BARRIER, "barrier") \
    X(ALL_TO_ALL, "all to all") \
    X(ONE_TO_ALL, "one to all") \
    X(ALL_TO_ONE, "all to one") \
    X(PREFIX, "prefix")         /* each member needs those before it */ \
    X(NEIGHBOURS, "neighbours") /* each member needs some of the others */ \
    X(SETUP, "setup")           /* MPI_Init, MPI_Finalize, and the making of communicators and windows */

typedef enum StartKind {
#define X(name, text) START_##name,
    START_KINDS(X)
#undef X
    START_KIND_COUNT
} StartKind;

enum {
    START_KIND_MASK = 0xff,
    STARTED_ONLY = 1 << 8,      /* its finish is an MPI_FINISH, which never comes if the request is freed */
    STARTED_PERSISTENT = 1 << 9 /* by MPI_Start */
};

/* An END has no use for the first word of an MPI_FINISH, and has its result there: the bytes received, 0, or
 * minus MPI's error code. The END of a send or a collective has nothing more. */
enum {
    FINISH_OBJECT,
    FINISH_OPERATION, /* of its start; 0 for a request that has none, as in MPI-IO */
    FINISH_BYTES,     /* received; 0 if the library does not say */
    FINISH_FLAGS,
    FINISH_PEER, /* this and the next two are a receive's: the true source and tag */
    FINISH_TAG,
    FINISH_SERIAL, /* counts the channel's receives as they finish, from 1; 0 if unknown */
    FINISH_INDEX,  /* of the request, in the array that the call was given */
    FINISH_WORDS,
    FINISH_RESULT = FINISH_OBJECT
};

enum {
    FINISHED_RECEIVE = 1, /* a message was taken; by MPI_Mprobe too, whose operation has no start */
    FINISHED_PROBE = 2,   /* a message was seen and left; the serial is that of the channel's next receive */
    FINISHED_CANCELLED = 4, /* nothing was sent or received; a send's serial is used up all the same */
    FINISHED_WILDCARD = 8,  /* the source or the tag was left open */
    FINISHED_FAILED = 16,   /* MPI reported an error */
    /* Which of the two a wildcard left open, for a probe, which has no start to say so. */
    FINISHED_ANY_SOURCE = 32,
    FINISHED_ANY_TAG = 64
};

/* The second word of an MPI_CALL's BEGIN.
 *
 * Calls that poll in vain, one straight after another, are one span, named after the first. `failures` counts
 * them, and `found` is 1 if one more call then succeeded; its finishes are inside the span. */
typedef enum CallRole {
    ROLE_LOCAL, /* it waits for no other rank */
    ROLE_WAIT,  /* until the finishes inside it */
    ROLE_POLL,  /* MPI_Test, MPI_Iprobe and the like */
    ROLE_PUT,   /* on a window, then bytes and the target; accumulations too */
    ROLE_GET,   /* the same; calls that fetch and update too */
    ROLE_EPOCH  /* it locks, flushes or waits on a window; then 0, and the target or PEER_ANY */
} CallRole;

enum {
    CALL_OBJECT,
    CALL_ROLE,
    CALL_BYTES,
    CALL_TARGET
};

enum {
    RETURN_RESULT, /* 0, or minus MPI's error code */
    RETURN_FAILURES,
    RETURN_FOUND
};

#endif
