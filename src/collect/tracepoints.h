/* The layouts of the kernel's tracepoints, which vary between versions. */
#ifndef WEFT_COLLECT_TRACEPOINTS_H
#define WEFT_COLLECT_TRACEPOINTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(NAME, system, name, whether SCHEDULER_FULL needs it) */
#define TRACEPOINTS(X) \
    X(SWITCH, "sched", "sched_switch", true) \
    X(WAKING, "sched", "sched_waking", true) \
    X(INHERIT, "sched", "sched_pi_setprio", false) \
    X(INTERRUPT, "irq", "irq_handler_entry", false)

/* X(NAME, its tracepoint, name) */
#define TRACEPOINT_FIELDS(X) \
    X(TYPE, SWITCH, "common_type") \
    X(FLAGS, SWITCH, "common_flags") \
    X(PREVIOUS_PID, SWITCH, "prev_pid") \
    X(PREVIOUS_PRIORITY, SWITCH, "prev_prio") \
    X(PREVIOUS_STATE, SWITCH, "prev_state") \
    X(NEXT_NAME, SWITCH, "next_comm") \
    X(NEXT_PID, SWITCH, "next_pid") \
    X(NEXT_PRIORITY, SWITCH, "next_prio") \
    X(WOKEN_PID, WAKING, "pid") \
    X(HEIR_PID, INHERIT, "pid") \
    X(OLD_PRIORITY, INHERIT, "oldprio") \
    X(NEW_PRIORITY, INHERIT, "newprio") \
    X(INTERRUPT_NAME, INTERRUPT, "name")

typedef enum Tracepoint {
#define X(NAME, system, name, needed) TRACEPOINT_##NAME,
    TRACEPOINTS(X)
#undef X
    TRACEPOINT_COUNT
} Tracepoint;

typedef enum TracepointField {
#define X(NAME, tracepoint, name) FIELD_##NAME,
    TRACEPOINT_FIELDS(X)
#undef X
    FIELD_COUNT
} TracepointField;

typedef struct Tracepoints {
    int ids[TRACEPOINT_COUNT]; /* 0 for one that this kernel lacks */
    struct FieldLayout {
        uint32_t offset;
        uint32_t size;
        bool is_elsewhere; /* the field holds the length and offset of its text */
    } fields[FIELD_COUNT];
} Tracepoints;

/* One hit of a tracepoint. */
typedef struct RawEvent {
    const Tracepoints *layouts;
    const uint8_t *data;
    size_t size;
} RawEvent;

typedef struct KernelName {
    char text[32];
} KernelName;

/* Fails if tracefs cannot be read or lacks what is needed. Where it is not mounted, this uses a mount that no
 * other process can see and that is gone on return. */
bool tracepoints_read(Tracepoints *tracepoints);

int64_t raw_number(RawEvent event, TracepointField field);
KernelName raw_text(RawEvent event, TracepointField field);

#endif
