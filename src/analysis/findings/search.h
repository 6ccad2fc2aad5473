/* What the findings from the wait graph share. The cost of each is the core time lost to it, divided among
 * the cores that the program has threads for: about what the run would gain if those were kept busy instead.
 */
#ifndef WEFT_ANALYSIS_FINDINGS_SEARCH_H
#define WEFT_ANALYSIS_FINDINGS_SEARCH_H

#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/findings/remedies.h"
#include "analysis/graph/roles.h"

typedef struct Search {
    Analysis *analysis;
    const Graph *graph;
    const Cores *cores;
    const Roles *roles;
    const CriticalPath *path;
    GArray *findings;
    double run_ns;
    double busy_ns;  /* of all threads */
    double least_ns; /* that a finding must cost */
} Search;

void find_locks(Search *search);
void find_uneven_work(Search *search);
void find_fine_grain(Search *search);
void find_small_io(Search *search);

static inline void add_finding(Search *search, Finding finding, const char *change, int64_t predicted_ns) {
    add_with_gain(search->analysis->trace, search->findings, finding, change, predicted_ns);
}

static inline int64_t run_less(const Search *search, double gain_ns) {
    return search->analysis->trace->end_ns - whole_ns(gain_ns);
}

#endif
