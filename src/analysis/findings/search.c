#include "analysis/findings/search.h"

void graph_findings(Analysis *analysis, GArray *findings) {
    if (trace_fact(analysis->trace, FACT_NO_WAITS) || is_too_short_for_costs(analysis))
        return;
    Search search = {analysis,
                     graph_of(analysis),
                     cores_of(analysis),
                     roles_of(analysis),
                     critical_path_of(analysis),
                     findings,
                     .run_ns = (double)MAX(analysis_duration_ns(analysis), 1)};
    for (uint32_t i = 0; i < search.graph->thread_count; i++)
        search.busy_ns += search.cores->threads[i].busy_ns;
    /* Costs leave out the time that other programs took, so the run that they are held against does too. */
    double undisturbed_ns =
        MAX(search.run_ns - (double)search.path->ready_ns, search.busy_ns / search.cores->count);
    search.least_ns = MAX(LEAST_SHARE_OF_RUN * undisturbed_ns, LEAST_COST_NS);
    if (search.run_ns < search.least_ns)
        return;
    find_locks(&search);
    find_uneven_work(&search);
    find_fine_grain(&search);
    find_small_io(&search);
}
