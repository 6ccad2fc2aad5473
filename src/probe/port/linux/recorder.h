/* The recorder's state in a traced Linux process, and the way in for every event.
 *
 * Everything here is async-signal-safe, keeps errno and takes no lock that a program could meet.
 *
 * What belongs to one process lives in memory that the kernel wipes on fork, so a child finds `epoch` zero
 * and starts afresh, however it was made. A thread's `gate` equals the epoch exactly when the thread may
 * take the hot path; that one comparison also catches a new thread, a handler that interrupted a write, a
 * possible vfork child and a recording without the CPU's counter.
 */
#ifndef WEFT_PROBE_RECORDER_H
#define WEFT_PROBE_RECORDER_H

#include "probe/port/linux/table.h"
#include "probe/writer.h"
#include "wire/clock.h"
#include "wire/pool.h"

typedef struct RecorderProcess {
    uint32_t epoch; /* twice the process's id in the pool; 0 until it has one */
    uint32_t starting;
    uint32_t pid;
    uint32_t pid_namespace;
    uint32_t last_site;
    uint32_t last_module;
    SlotTable sites;
    SlotTable objects;
    SlotTable descriptors;
} RecorderProcess;

enum {
    /* Odd, and so never an epoch. */
    GATE_SLOW = 1,
    GATE_BUSY = 3
};

/* Where a thread comes from. Its creator and ordinal identify it from one run to the next. */
typedef struct ThreadOrigin {
    uint32_t id; /* its object id */
    uint32_t creator;
    uint32_t ordinal;
} ThreadOrigin;

enum {
    COUNTED_LEVELS = 16
};

/* How recorded spans nest inside those that a budget has counted. See counting.h. */
typedef struct CountedNesting {
    uint32_t levels;
    uint32_t recorded; /* open spans since the last counted one */
} CountedNesting;

typedef struct RecorderThread {
    uint32_t gate;
    uint32_t locks_held;
    Writer writers[STREAM_COUNT];
    uint32_t epoch; /* of the process that it started in */
    uint32_t tid;
    ThreadOrigin origin;
    uint32_t children;
    uint32_t function_depth;
    uint64_t handler_position; /* the last CONTROL_POSITION written */
    uint64_t chunk_opened_ticks;
    uint64_t last_try_ticks;
    /* While this is set the gate is kept slow, and it is asked before each event whether to record it. */
    bool (*interlude)(void);
    uint32_t signals_handled;  /* by the program */
    uint32_t signals_withheld; /* from it, since a pause caused them */
    uint8_t exit_rounds;
    bool may_be_vfork_child;
    bool shares_storage; /* with a clone that runs beside it */
    bool ended;

    /* The rest is described in counting.h. */
    bool in_stretch;
    uint64_t filled_in_ticks; /* set when a large chunk has been filled, until that is considered */
    const void *counted_lock;
    WireTally *tallies;
    struct weft_counting
        *unfiltered_counting; /* the one in use, once it may be, unless functions are filtered */
    struct {
        int32_t counted;
        uint32_t dense_fills;
        uint64_t deadline_ticks;
    } stretch;
    CountedNesting nesting;
    struct {
        uint32_t counted;
        uint32_t recorded;
    } outer_nesting[COUNTED_LEVELS];
} RecorderThread;

/* What outlives a fork. */
typedef struct Recorder {
    RecorderProcess *process;
    const WirePool *pool; /* null outside a recording */
    WireClaims *claims;
    ptrdiff_t counting_offset; /* of the weft_counting in use, from the thread pointer */
    bool stopped;
} Recorder;

#pragma GCC visibility push(hidden)

extern Recorder weft_state;
extern __thread RecorderThread weft_thread __attribute__((tls_model("initial-exec")));

/* Joins the recording and starts the calling thread in it, as far as that is still to do. */
bool weft_prepare(void);

/* Records nothing more in this process or its forks, and makes no more system calls there. */
void weft_stop(void);

/* The identity of the calling thread's next child, thread or process. */
ThreadOrigin weft_next_child(void);

/* To call in the child of a fork, where the kernel may not have wiped anything. */
void weft_after_fork(void);

/* To call before vfork, whose child shares the thread's memory and must not record as the thread. */
void weft_before_vfork(void);

/* To call before a clone that will run beside the thread, on its thread-local storage. */
void weft_before_sharing_storage(void);

/* In the child of a vfork: records as the suspended thread until weft_before_vfork is called again. */
bool weft_borrow_vfork_parent(void);

/* Records the thread's end and its CPU time. Events may still follow. */
void weft_report_thread_end(bool process_exits);

/* Returns false if the event was not written. */
bool weft_emit_slowly(uint32_t code, const WireWord *args);

/* Writes a control event. `texts` ends with a null pointer; they are cut to fit. */
bool weft_control(WireControl control, const WireWord *numbers, const char *const *texts);

void weft_wake_collector(void);

/* Zeroed tallies for the thread, in a large chunk; or null. */
WireTally *weft_open_tallies(void);

/* The thread's open spans, to compare with a later count. */
uint32_t weft_open_spans(void);

/* To call before a jump that leaves `spans` spans, and, if `leaves_handler`, any interrupted write. */
void weft_unwind(uint32_t spans, bool leaves_handler);

#pragma GCC visibility pop

/* Whether the calling thread is being recorded. */
WIRE_INLINE bool weft_ready(void) {
    return WIRE_LIKELY(weft_thread.gate == weft_state.process->epoch) || weft_prepare();
}

WIRE_INLINE uint32_t weft_new_id(void) {
    return __atomic_add_fetch(&weft_state.claims->last_id, 1, __ATOMIC_RELAXED);
}

/* Marks the thread's stream as in use and returns the gate to restore. A signal handler runs on this same
 * thread, so it is enough that the compiler keeps the mark around the write. */
WIRE_INLINE uint32_t weft_enter_write(void) {
    uint32_t gate = weft_thread.gate;
    WRITER_TEST_POINT();
    __atomic_store_n(&weft_thread.gate, GATE_BUSY, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    WRITER_TEST_POINT();
    return gate;
}

WIRE_INLINE void weft_leave_write(uint32_t gate) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_store_n(&weft_thread.gate, gate, __ATOMIC_RELAXED);
}

/* The hot path. On false nothing was written, and weft_emit_slowly must be called. */
WIRE_INLINE bool weft_try_emit(uint32_t code, const WireWord *args) {
    if (WIRE_UNLIKELY(weft_thread.gate != weft_state.process->epoch))
        return false;
    uint32_t gate = weft_enter_write();
    bool written = writer_try(&weft_thread.writers[STREAM_THREAD], clock_counter(), code, args);
    weft_leave_write(gate);
    return written;
}

WIRE_INLINE void weft_emit(uint32_t code, const WireWord *args) {
    if (WIRE_UNLIKELY(!weft_try_emit(code, args)))
        weft_emit_slowly(code, args);
}

/* Emits an event with one or more arguments. */
#define EMIT(site, shape, ...) \
    do { \
        const WireWord emit_args[] = {__VA_ARGS__}; \
        weft_emit(wire_code(site, shape, sizeof emit_args / sizeof *emit_args), emit_args); \
    } while (0)

#define NUMBERS(...) ((const WireWord[]){__VA_ARGS__})
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
