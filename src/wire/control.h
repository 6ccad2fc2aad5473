/* Control events: what a writer tells the collector besides the program's events. Freestanding.
 *
 * The site field of a control event holds its type, and in a chunk a checksum above that. Its arguments are
 * the numbers listed here, then its texts, each ended by a NUL. Control events never reach the file, and do
 * not count as events.
 */
#ifndef WEFT_WIRE_CONTROL_H
#define WEFT_WIRE_CONTROL_H

#include "wire/chunk.h"

/* X(name, numbers) */
#define WIRE_CONTROLS(X) \
    X(BASE, 2) /* the low and high word of a new base time for the rest of the chunk */ \
    X(GAP, 4)  /* events lost, ticks since the first of them, spans that they ended and began */ \
    X(POSITION, \
      2)          /* in a handler's stream: the chunk and word of the thread's where what follows belongs */ \
    X(UNWIND, 1)  /* spans that a jump left */ \
    X(PROCESS, 2) /* parent's pid, CPU ns that joining took; executable, command line */ \
    X(THREAD, 5)  /* creating thread, ordinal among its children, policy, priority, CPU ns so far; name */ \
    X(THREAD_NAME, 1) /* thread; name */ \
    X(THREAD_END, 2)  /* CPU ns, whether the whole process is exiting */ \
    X(EXEC, 1)        /* the site of an exec that is about to be tried, or 0 when it failed */ \
    X(MODULE, 1)      /* id; build id in hexadecimal, path */ \
    X(SITE, 5)        /* id, op, module, address in the module, line; name, function, file */ \
    X(OBJECT, 7)      /* id, kind, site, module, address in the module, identity, peer; name */ \
    X(OBJECT_NAME, 1) /* object; name */ \
    X(PARAM, 1)       /* the bits of a double; name */ \
    X(RANK, 1)        /* the process's MPI rank, or RANK_LIBRARY for the thread alone */ \
    X(ALERT, 1)       /* a WireAlert; its text */ \
    X(BLIND_SPOT, 0)  /* what cannot be seen, why */

typedef enum WireControl {
#define X(name, numbers) CONTROL_##name,
    WIRE_CONTROLS(X)
#undef X
    CONTROL_COUNT
} WireControl;

/* What the collector is to act on at once. */
typedef enum WireAlert {
    ALERT_SNAPSHOT,
    ALERT_NOTE, /* one that matches --pause-on */
    ALERT_CRASH,
    ALERT_MISS, /* the collector finds these itself */
    ALERT_COUNT
} WireAlert;

static inline unsigned wire_control_numbers(WireControl control) {
    static const unsigned char counts[] = {
#define X(name, numbers) numbers,
        WIRE_CONTROLS(X)
#undef X
    };
    return counts[control];
}

#define CONTROL_SUM_SHIFT (WIRE_SITE_SHIFT + 5)
_Static_assert(CONTROL_COUNT <= 1 << (CONTROL_SUM_SHIFT - WIRE_SITE_SHIFT), "a type must fit below the sum");

WIRE_INLINE uint32_t wire_control_unsummed(uint32_t code) {
    return code % (1U << CONTROL_SUM_SHIFT);
}

WIRE_INLINE WireControl wire_control_type(uint32_t code) {
    return (WireControl)wire_site(wire_control_unsummed(code));
}

/* The code with the right checksum. A false control event would do more harm than any other. */
static inline uint32_t wire_control_summed(uint32_t code, const WireWord *args) {
    const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sum = wire_control_unsummed(code) * mixer;
    for (uint32_t i = 0; i < wire_arg_count(code); i++)
        sum = (sum ^ sum >> 32 ^ args[i]) * mixer;
    return wire_control_unsummed(code) | (uint32_t)(sum >> (32 + CONTROL_SUM_SHIFT)) << CONTROL_SUM_SHIFT;
}

#endif
