/* Weft's own format, as the output of a cut, a join or an import. */
#include "analysis/gaps.h"
#include "export/export.h"
#include "import/record_keeper.h"
#include "model/error.h"
#include "store/copy.h"
#include "store/copy_facts.h"
#include "store/writer.h"

#include <fcntl.h>

static gboolean write_weft(Analysis *analysis, OutputFile *output, GError **error) {
    if (fileno(output->stream) < 0)
        return fail_usage(error, "a .weft file is packed already; leave out the .gz");
    Trace *trace = analysis->trace;
    const Selection *selection = &analysis->selection;
    StoreWriter *writer = store_writer_new(fcntl(output->fd, F_DUPFD_CLOEXEC, 0));
    Sink *sink = store_writer_sink(writer);
    g_autoptr(Copier) copier = copier_new(sink);
    copier_add(copier, trace, selection, (Placement){0});
    g_autoptr(RecordKeeper) keeper = record_keeper_new(writer);
    if (!record_keeper_add(keeper, trace, selection, 0, error)) {
        store_writer_finish(writer, NULL);
        return FALSE;
    }
    record_keeper_finish(keeper, &(int64_t){0});

    int64_t duration_ns = analysis_duration_ns(analysis);
    double thread_share = (double)selection->threads->len / MAX(trace->threads->len, 1);
    g_autoptr(GHashTable) facts = joined_facts_new();
    joined_facts_add(facts, trace,
                     trace->end_ns ? thread_share * (double)duration_ns / (double)trace->end_ns : 1, 0);
    joined_facts_record(facts, sink, selection->from_ns, duration_ns);
    if (trace->retimed)
        sink_fact(sink, FACT_EVENT_COST, 0, NULL);
    /* Readers take a gap to mean that what was under way there is unknown, such as the bytes in a pipe. */
    if (selection->from_ns > 0)
        SINK_RECORD(sink, GAP, &(Gap){.end_ticks = 1, .reason = "what came before was cut off"});
    g_autofree char *missing_end = missing_end_text(trace);
    if (missing_end && selection->to_ns >= trace->end_ns) {
        SINK_RECORD(sink, BLIND_SPOT, &(BlindSpot){"the end of the original", missing_end});
        SINK_RECORD(sink, GAP,
                    &(Gap){.start_ticks = duration_ns, .end_ticks = duration_ns, .reason = GAP_OF_CUT});
    }
    return store_writer_finish(writer, error);
}

const Exporter weft_exporter = {".weft", "Weft", TRUE, write_weft};
