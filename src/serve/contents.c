/* The answers about the trace as a whole: `trace`, `skips`, and `news` of it while it grows. */
#include "analysis/costs/trust.h"
#include "analysis/events/skips.h"
#include "analysis/events/states.h"
#include "analysis/sections.h"
#include "export/record_tables.h"
#include "query/schema.h"
#include "serve/answers.h"

#include <xxhash.h>

enum {
    MOST_SKIPS = 2000
};

static bool is_running(const Trace *trace, const TraceThread *thread) {
    return trace->ending == TRACE_GROWING && thread->record.ending == THREAD_RUNNING;
}

static void write_thread(Reply *reply, const Trace *trace, const TraceThread *thread) {
    reply_object(reply, NULL);
    reply_integer(reply, "id", thread->id);
    reply_text(reply, "name", thread->record.name);
    reply_integer(reply, "tid", thread->record.tid);
    reply_integer(reply, "pid", thread->process->pid);
    reply_text(reply, "process", thread->process->name);
    reply_text(reply, "host", thread->process->host);
    reply_integer(reply, "start", thread->start_ns);
    reply_integer(reply, "end", thread->end_ns);
    reply_flag(reply, "running", is_running(trace, thread));
    reply_value(reply, "rank", integer_if(thread->record.rank >= 0, thread->record.rank));
    reply_integer(reply, "events", (int64_t)thread->tracks[LANE_PROGRAM].events);
    reply_end_object(reply);
}

static void write_table(Reply *reply, const char *name, const Source *source) {
    reply_object(reply, NULL);
    reply_text(reply, "name", name);
    reply_columns(reply, source->columns, source->column_count);
    reply_end_object(reply);
}

static void write_contents(Reply *reply, Trace *trace) {
    reply_list(reply, "sections");
    for (const Section *section = report_sections; section->name; section++)
        reply_text(reply, NULL, section->name);
    reply_end_list(reply);
    reply_list(reply, "tables");
    g_autoptr(Analysis) whole = analysis_new(trace, trace_whole(trace));
    const GPtrArray *records = record_tables(whole);
    for (guint i = 0; i < records->len; i++) {
        const Source *source = &((const RecordTable *)records->pdata[i])->source;
        g_autofree char *name = g_strdup_printf(RECORD_SCHEMA ".\"%s\"", source->name);
        write_table(reply, name, source);
    }
    for (const Source *const *source = schema_sources(); *source; source++)
        write_table(reply, (*source)->name, *source);
    reply_end_list(reply);
}

static void write_extent(Reply *reply, const Trace *trace) {
    static const char *const endings[] = {
        [TRACE_FINISHED] = "finished", [TRACE_GROWING] = "growing", [TRACE_CUT] = "cut"};
    reply_integer(reply, "edition", edition_of(trace));
    reply_integer(reply, "duration", trace->end_ns);
    reply_integer(reply, "events", trust_recorded_events(trace));
    reply_text(reply, "ending", endings[trace->ending]);
    const Fact *command = trace_fact(trace, FACT_COMMAND);
    reply_text(reply, "command", command ? command->text : "");
    reply_text(reply, "scheduler", scheduler_access_name(scheduler_access(trace)));
    reply_integer(reply, "cpus", trace_fact_number(trace, FACT_CPUS, 0));
}

gboolean answer_trace(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    g_autofree char *file = g_path_get_basename(desk->trace->path);
    reply_text(reply, "file", file);
    write_extent(reply, desk->trace);
    write_contents(reply, desk->trace);
    reply_list(reply, "threads");
    for (guint i = 0; i < question->selection.threads->len; i++)
        write_thread(reply, desk->trace, question->selection.threads->pdata[i]);
    reply_end_list(reply);
    return TRUE;
}

/* Of very many, it gives the latest. */
gboolean answer_skips(Desk *desk, G_GNUC_UNUSED const Question *question, Reply *reply,
                      G_GNUC_UNUSED GError **error) {
    const GArray *skips = skips_of(desk_drawn(desk));
    reply_list(reply, "skips");
    for (guint i = skips->len - MIN(skips->len, MOST_SKIPS); i < skips->len; i++) {
        const Skip *skip = &g_array_index(skips, Skip, i);
        reply_object(reply, NULL);
        reply_integer(reply, "time", skip->time_ns);
        reply_value(reply, "length", integer_if(skip->length_ns > 0, skip->length_ns));
        reply_flag(reply, "isPause", skip->is_pause);
        reply_text(reply, "text", skip->reason ?: "");
        reply_end_object(reply);
    }
    reply_end_list(reply);
    return TRUE;
}

/* The edition in which a thread was first seen as it is now. A running thread's end moves, and is no change.
 */
static int64_t changed_in(Desk *desk, const TraceThread *thread) {
    const uint64_t traits[] = {(uintptr_t)thread->record.name,
                               (uintptr_t)thread->process->name,
                               (uint64_t)thread->record.rank,
                               (uint64_t)thread->start_ns,
                               is_running(desk->trace, thread) ? UINT64_MAX : (uint64_t)thread->end_ns,
                               thread->tracks[LANE_PROGRAM].events};
    uint64_t digest = XXH3_64bits(traits, sizeof traits);
    if (idmap_get(&desk->thread_digests, thread->id) != digest) {
        *idmap_at(&desk->thread_digests, thread->id) = digest;
        *idmap_at(&desk->thread_editions, thread->id) = (uint64_t)edition_of(desk->trace);
    }
    return (int64_t)idmap_get(&desk->thread_editions, thread->id);
}

gboolean answer_news(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    write_extent(reply, desk->trace);
    reply_list(reply, "threads");
    for (guint i = 0; i < desk->trace->threads->len; i++) {
        const TraceThread *thread = desk->trace->threads->pdata[i];
        if (changed_in(desk, thread) > question->since)
            write_thread(reply, desk->trace, thread);
    }
    reply_end_list(reply);
    return TRUE;
}
