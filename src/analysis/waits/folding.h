/* Keeps the wait graph within its budget, however many waits a trace has.
 *
 * A folded graph has every wait of at least a *quantum*. Of a thread's shorter ones it has one for each
 * quantum that they add up to, which thus stands for those before it. The others are *folded*: the graph
 * knows only how much of each stretch of work they took. So each thread's total of waiting is exact, and is
 * misplaced in time by less than a quantum, while its causes are a sample in which each ns has the same
 * chance.
 */
#ifndef WEFT_ANALYSIS_WAITS_FOLDING_H
#define WEFT_ANALYSIS_WAITS_FOLDING_H

#include "analysis/budget.h"
#include "analysis/waits/wait_pass.h"

/* One thread's. A quantum of 0 folds nothing. */
typedef struct Folder {
    int64_t quantum_ns;
    int64_t due_ns; /* of short waits, until one is kept */
    int64_t folded_ns;
} Folder;

static inline int64_t folding_quantum_ns(double waiting_ns) {
    return (int64_t)MIN(waiting_ns / (double)budget_folded_waits() + 1, (double)MAX_TICKS);
}

/* Threads that run in step must not all keep the same moments. */
static inline Folder folder_for(const TraceThread *thread, int64_t quantum_ns) {
    double phase = (double)(uint32_t)((thread->index + 1) * UINT32_C(0x9e3779b9)) / (double)UINT32_MAX;
    return (Folder){quantum_ns, .due_ns = (int64_t)(phase * (double)quantum_ns)};
}

/* For a wait of this length that could be folded. An order has the length 0. */
static inline bool folder_keeps(Folder *folder, int64_t wait_ns) {
    if (wait_ns >= folder->quantum_ns)
        return true;
    folder->due_ns -= wait_ns;
    if (folder->due_ns < 0) {
        folder->due_ns += folder->quantum_ns;
        return true;
    }
    folder->folded_ns += wait_ns;
    return false;
}

/* Notes in a wait that is kept what was folded since the last. */
static inline void folder_settle(Folder *folder, Wait *kept) {
    kept->folded_ns = (float)folder->folded_ns;
    folder->folded_ns = 0;
}

#endif
