/* What is wrong with a run's order, or could be in another run: the findings that the section `races` shows.
 */
#ifndef WEFT_ANALYSIS_ORDER_HAZARDS_H
#define WEFT_ANALYSIS_ORDER_HAZARDS_H

#include "analysis/analysis.h"

/* X(NAME, the kind of its finding), the gravest first */
#define HAZARD_KINDS(X) \
    X(DEADLOCK, "deadlock") \
    X(UNORDERED_ACCESS, "unordered-access") \
    X(LOCK_ORDER, "lock-order") \
    X(ADDRESS_ORDER, "lock-order")      /* of locks whose memory may have been reused in between */ \
    X(CROSSED_MESSAGES, "message-race") /* the rival was taken at another line, or by nobody */ \
    X(MESSAGE_ORDER, "message-race")    /* one line takes all the messages, in an order that may vary */ \
    X(SERVING, "message-race")          /* the same, over and over, as a master does */

typedef enum HazardKind {
#define X(NAME, text) HAZARD_##NAME,
    HAZARD_KINDS(X)
#undef X
} HazardKind;

/* One thread's part in a hazard. */
typedef struct Act {
    const TraceThread *thread;
    int64_t time_ns;
    int64_t end_ns;
    uint32_t site;
    char *text; /* a clause that begins with the thread, and gives the source lines */
} Act;

typedef struct Hazard {
    HazardKind kind;
    char *subject;
    char *evidence;
    char *remedy;
    int64_t cost_ns;
    int64_t count; /* how often it was seen */
    GArray *acts;  /* of one example; never empty */
    GArray *locks; /* the ids of those on its cycle */
} Hazard;

typedef struct Hazards {
    GPtrArray *list;
    GPtrArray *caveats; /* what was not checked, in words */
} Hazards;

Hazards *hazards_new(void);
void hazards_free(void *hazards);

/* Adds one with a count of 1, whose texts and acts the caller fills in. */
Hazard *hazards_add(Hazards *hazards, HazardKind kind);

/* Takes over the text. */
void hazard_add_act(Hazard *hazard, Act act);

/* Its first few acts, as one clause. */
char *hazard_story(const Hazard *hazard);

/* The names of its first few locks, in order and each once. */
char *hazard_lock_names(Trace *trace, const Hazard *hazard);

/* "rank 3" or "worker (4)". It lasts as long as the trace. */
const char *hazard_actor(Trace *trace, const TraceThread *thread);

/* The same number for objects that are alike: the elements of an array, or those made at one line. */
uint64_t object_family(Trace *trace, uint32_t object);

/* Whether it has no name and no call made it, so that several objects in turn may have had its address. */
bool object_is_only_an_address(const Trace *trace, uint32_t object);

static inline uint64_t hash_pair(uint64_t first, uint64_t second) {
    uint64_t mixed = (first + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 29 ^ second) * UINT64_C(0xc2b2ae3d27d4eb4f);
}

/* Each of these covers the whole trace, and lasts as long as the Analysis. */
const Hazards *deadlocks_of(Analysis *analysis);
const Hazards *unordered_accesses_of(Analysis *analysis);
const Hazards *lock_cycles_of(Analysis *analysis);

/* Unless `is_thorough`, only the start of a large job is checked. */
const Hazards *message_races_of(Analysis *analysis, bool is_thorough);

#endif
