/* Threads, ranks and CPUs as people choose them, in lists such as "1,4-6,worker*".
 *
 * A choice keeps the words, so that it also takes in the threads that a growing trace gains later.
 */
#ifndef WEFT_ANALYSIS_EVENTS_CHOICE_H
#define WEFT_ANALYSIS_EVENTS_CHOICE_H

#include "store/trace.h"

#include <sched.h>

typedef enum ChoiceKind {
    CHOICE_THREADS,
    CHOICE_RANKS,
    CHOICE_CPUS,
    CHOICE_KIND_COUNT
} ChoiceKind;

/* It owns its lists. A null list leaves nothing out. */
typedef struct Choice {
    char *lists[CHOICE_KIND_COUNT];
} Choice;

void choice_clear(Choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)

/* "threads", "ranks" or "cpus". */
const char *choice_kind_name(ChoiceKind kind);

/* Replaces one list, unless the new one is malformed or has an item that a finished trace lacks. */
gboolean choice_set(Choice *choice, const Trace *trace, ChoiceKind kind, const char *list, GError **error);

/* The threads that fit the lists of threads and of ranks, by rising id. */
GPtrArray *choice_threads(const Choice *choice, const Trace *trace);

/* A flag for each of MOST_CPUS, to be freed; null without a list of CPUs. */
bool *choice_cpus(const Choice *choice);

/* Whether a thread ran on any of those CPUs within a window. */
bool choice_ran_on(Trace *trace, const TraceThread *thread, const Selection *window, const bool *cpus);

/* The CPUs that the recorded command was allowed to use. */
cpu_set_t choice_usable_cpus(const Trace *trace);

#endif
