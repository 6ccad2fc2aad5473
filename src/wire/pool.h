/* The memory that traced processes share with the collector on Linux.
 *
 *     WirePool and the free rings    written by the collector; processes map it read-only
 *     WireClaims and shared objects  written by processes; the collector trusts none of it
 *     chunks                         added by the collector as they are needed
 *
 * Each size of chunk has a ring of free chunks, which the collector alone fills. A writer claims one by
 * advancing the ring's head, so the head also tells the collector which chunks are in use, in order.
 */
#ifndef WEFT_WIRE_POOL_H
#define WEFT_WIRE_POOL_H

#include "wire/chunk.h"

/* Holds "SOCKET:SECRET:PID:FD": where to ask for the pool, and where the collector keeps it open. */
#define POOL_VARIABLE "WEFT_RECORDING"

#define POOL_MAGIC UINT64_C(0x316c6f6f70746677)

enum {
    POOL_NAME_LENGTH = 21, /* the socket's abstract name, which is the memfd's name too */
    POOL_SECRET_LENGTH = 32,
    POOL_PATTERN_BYTES = 512,
    POOL_PAUSED_WORDS = 64,
    POOL_RESUME_VALUE = 0x77656674, /* comes with the SIGCONT that ends a pause */
    POOL_ADDRESS_SPACE_SHARE =
        16 /* the pool takes at most one part in this many of a limited address space */
};

typedef enum PoolSize {
    POOL_SMALL,
    POOL_LARGE,
    POOL_SIZES
} PoolSize;

enum {
    POOL_SMALL_BYTES = 2048,
    POOL_LARGE_BYTES = 128 * 1024
};

_Static_assert(POOL_LARGE_BYTES / sizeof(WireWord) < PROGRESS_START / PROGRESS_EVENT,
               "a chunk's progress must be able to count an event for every word");

WIRE_INLINE uint32_t pool_chunk_bytes(PoolSize size) {
    return size == POOL_SMALL ? POOL_SMALL_BYTES : POOL_LARGE_BYTES;
}

WIRE_INLINE uint32_t pool_chunk_words(PoolSize size) {
    return (uint32_t)((pool_chunk_bytes(size) - sizeof(WireChunk)) / sizeof(WireWord));
}

/* A thread's count of one site's events. A large chunk holds one for each site id below POOL_TALLIES. */
typedef struct WireTally {
    uint32_t count_only; /* set by the collector */
    uint32_t count;
} WireTally;

#define POOL_TALLIES pool_chunk_words(POOL_LARGE)

typedef struct WireRing {
    uint32_t tail;
    uint32_t mask;
    uint32_t slots_offset; /* of an array of chunk offsets */
    uint32_t reserve;      /* chunks that only threads which should not wait may take */
    uint32_t low;          /* with this few left, a writer wakes the collector */
} WireRing;

typedef struct WirePool {
    uint64_t magic;
    uint32_t bytes; /* to map; the file behind the mapping grows towards it */
    uint32_t claims_offset;
    uint32_t shared_mask;      /* of the table of process-shared objects */
    uint32_t use_counter;      /* ticks are the CPU's counter, not CLOCK_MONOTONIC */
    uint32_t function_depth;   /* deeper functions are not recorded; 0 for no limit */
    uint32_t filter_functions; /* ask the collector about each function */
    uint32_t calibrate;        /* run stretches in which events are counted only */
    uint32_t keep_tallies;     /* for the collector to keep a budget with */
    uint64_t ticks_per_ms;
    uint32_t fp_exceptions;  /* the FP_FLAG bits of notice.h that are to be logged */
    uint32_t saves_on_crash; /* so every process must report its own */
    uint32_t pause_epoch; /* advances before processes are stopped and before they go on, so a pause is odd */
    char pause_on[POOL_PATTERN_BYTES]; /* patterns for notes, each ended by a NUL; an empty one is the last */
    char plan_path[32];                /* where the gated library finds the order to replay, or empty */
    uint32_t shake_seed;               /* of its random delays; 0 for none */
    _Alignas(64) uint32_t heartbeat;   /* advances while the collector works; a futex for waiting writers */
    uint32_t exhausted;                /* every chunk belongs to some thread, so waiting is useless */
    uint32_t collector;                /* its thread's id, as in a robust futex; see pool_is_over */
    uint32_t alerts_answered;          /* the count of alerts that have been acted on; a futex */
    WireRing rings[POOL_SIZES];
} WirePool;

/* The kernel's FUTEX_OWNER_DIED. The collector sets it when it finishes, and the kernel when it is killed. */
#define POOL_OVER UINT32_C(0x40000000)

WIRE_INLINE bool pool_is_over(const WirePool *pool) {
    return __atomic_load_n(&pool->collector, __ATOMIC_RELAXED) & POOL_OVER;
}

/* A key with an id and a sequence number. */
typedef struct WireSlot {
    uint64_t key;
    uint32_t id;
    uint32_t sequence;
} WireSlot;

/* Each has a bit for the pids that a pause has stopped, for their parents to hide that from the program. */
typedef enum PausedList {
    PAUSED_FOR_WAIT,
    PAUSED_FOR_SIGNAL,
    PAUSED_LISTS
} PausedList;

typedef struct WireClaims {
    struct {
        _Alignas(64) uint32_t head;
    } rings[POOL_SIZES];
    _Alignas(64) uint32_t collector_asleep; /* a futex */
    uint32_t writers_waiting;
    uint32_t alerts;               /* advances after each CONTROL_ALERT */
    uint32_t alerting_thread;      /* the latest to raise one */
    _Alignas(64) uint32_t last_id; /* of processes and objects */
    uint64_t lost; /* sealed: 1 + all lost events, also those of threads that never got another chunk */
    uint64_t paused[PAUSED_LISTS][POOL_PAUSED_WORDS];
    _Alignas(64) WireSlot shared[];
} WireClaims;

WIRE_INLINE uint64_t *pool_paused_word(WireClaims *claims, PausedList list, int pid) {
    return &claims->paused[list][(unsigned)pid / 64 % POOL_PAUSED_WORDS];
}

WIRE_INLINE uint64_t pool_paused_bit(int pid) {
    return UINT64_C(1) << (unsigned)pid % 64;
}

/* A request on the collector's socket. The answer is one byte, with the pool's descriptor for ASK_POOL. */
typedef struct PoolRequest {
    char secret[POOL_SECRET_LENGTH];
    enum {
        ASK_POOL,
        ASK_FUNCTION /* whether the function at `address` in the module at `path` passes the filters */
    } question;
    uint64_t address;
    char path[1024];
} PoolRequest;

#endif
