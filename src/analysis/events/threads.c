/* The table `threads`. */
#include "analysis/sources.h"

static const Column columns[] = {
    {"id", UNIT_ID},        {"name", UNIT_TEXT},    {"process", UNIT_TEXT},      {"pid", UNIT_ID},
    {"tid", UNIT_ID},       {"host", UNIT_TEXT},    {"rank", UNIT_ID},           {"priority", UNIT_ID},
    {"start", UNIT_TIME},   {"dur", UNIT_DURATION}, {"cpu_time", UNIT_DURATION}, {"parent", UNIT_ID},
    {"events", UNIT_COUNT},
};

static Rows *open_threads(Analysis *analysis, const Selection *selection) {
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        if (thread->start_ns > selection->to_ns || thread->end_ns < selection->from_ns)
            continue;
        const Thread *record = &thread->record;
        const TraceThread *parent = trace_thread_of_object(analysis->trace, (uint32_t)record->creator);
        TABLE_ADD(table, integer_value(thread->id), text_value(record->name),
                  text_value(thread->process->name), integer_value(thread->process->pid),
                  integer_value(record->tid), text_value(thread->process->host),
                  integer_if(record->rank >= 0, record->rank), integer_value(record->priority),
                  integer_value(thread->start_ns), integer_value(thread->end_ns - thread->start_ns),
                  integer_if(record->cpu_ns >= 0, record->cpu_ns),
                  parent ? integer_value(parent->id) : NULL_VALUE,
                  integer_value((int64_t)thread->tracks[LANE_PROGRAM].events));
    }
    return rows_of_table(table, TRUE);
}

const Source threads_source = {"threads", columns, G_N_ELEMENTS(columns), "id", NULL, open_threads};
