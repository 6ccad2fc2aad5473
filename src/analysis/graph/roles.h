/* Threads that do the same job, such as a pool's workers or the runs of a compiler, and what to call them.
 *
 * Threads have one role if they belong to the same program, were started by the same function, begin by
 * doing the same thing, and have no names that number them as different kinds. The workers of OpenMP have
 * that of the thread which started them and works beside them.
 */
#ifndef WEFT_ANALYSIS_GRAPH_ROLES_H
#define WEFT_ANALYSIS_GRAPH_ROLES_H

#include "analysis/analysis.h"

typedef struct Role {
    uint32_t size;
    bool is_in_turn; /* it has several threads, and each was joined before the next was created */
    const TraceThread *first;
    const char *label; /* "gzip", "decoder", "thread 4 (pigz)" or "8 threads of pigz" */
} Role;

typedef struct Roles {
    GArray *roles;
    uint32_t *of_thread;        /* by a thread's index */
    const char **thread_labels; /* the same */
    GStringChunk *texts;
} Roles;

const Roles *roles_of(Analysis *analysis);

static inline const Role *role_of(const Roles *roles, uint32_t thread) {
    return &g_array_index(roles->roles, Role, roles->of_thread[thread]);
}

/* A thread's label, with what tells it from others of the same label: "cc1 (parser.c)" by an argument that
 * another run lacks, or else "worker (thread 7)". */
char *distinct_label(const Roles *roles, const Trace *trace, uint32_t thread);

/* Whether the program gave it a name, where it would have had the program's. */
gboolean has_own_name(const TraceThread *thread);

#endif
