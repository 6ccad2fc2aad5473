/* How far a trace can be trusted. */
#include "analysis/sections.h"

#include "model/units.h"

void trust_section(Analysis *analysis, Report *report) {
    const Trace *trace = analysis->trace;
    uint64_t lost = 0;
    for (guint i = 0; i < trace->gaps->len; i++)
        lost += g_array_index(trace->gaps, TraceGap, i).lost;
    report_line(report, "%s events, %s lost.", count_text((int64_t)trace->events).text,
                count_text((int64_t)lost).text);
    report_value(report, "events", integer_value((int64_t)trace->events));
    report_value(report, "lost", integer_value((int64_t)lost));
}
