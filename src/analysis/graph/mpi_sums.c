#include "analysis/graph/mpi_sums.h"

#include "analysis/graph/graph.h"

static void *sum_selection(Analysis *analysis) {
    return mpi_totals_new(mail_of(analysis), &analysis->selection, NULL);
}

/* The pass that finds the graph's waits sums up the whole trace as it goes. */
const MpiTotals *mpi_totals_of(Analysis *analysis) {
    static const SharedResult kind = {sum_selection, (GDestroyNotify)mpi_totals_free};
    const Selection *selection = &analysis->selection;
    if (mpi_world_of(analysis)->ranks->len == 0)
        return NULL;
    bool is_whole = selection->from_ns == 0 && selection->to_ns >= analysis->trace->end_ns &&
                    selection->threads->len == analysis->trace->threads->len;
    return is_whole ? graph_of(analysis)->mpi : analysis_result(analysis, &kind);
}
