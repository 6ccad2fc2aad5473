#include "analysis/mpi/mpi_health.h"

#include "model/units.h"
#include "store/names.h"

enum {
    MOST_RANGES_IN_TEXT = 8,
    ROWS_IN_TEXT = 8
};

/* Rising numbers, as in "0-3, 8". */
typedef struct RankList {
    GString *text;
    int64_t count;
    int ranges;
    int64_t first; /* of the range that is not written yet */
    int64_t last;
} RankList;

static void end_range(RankList *list) {
    if (list->count == 0 || list->ranges++ > MOST_RANGES_IN_TEXT)
        return;
    g_string_append(list->text, list->ranges > 1 ? ", " : "");
    if (list->ranges > MOST_RANGES_IN_TEXT)
        g_string_append(list->text, "...");
    else if (list->first == list->last)
        g_string_append_printf(list->text, "%" G_GINT64_FORMAT, list->first);
    else
        g_string_append_printf(list->text, "%" G_GINT64_FORMAT "-%" G_GINT64_FORMAT, list->first, list->last);
}

static void add_range(RankList *list, int64_t first, int64_t last) {
    if (first > last)
        return;
    if (list->count == 0 || first != list->last + 1) {
        end_range(list);
        list->first = first;
    }
    list->last = last;
    list->count += last - first + 1;
}

/* Frees the list. */
static void report_ranks(Report *report, RankList *list, const char *job, const char *of_one,
                         const char *of_many) {
    end_range(list);
    if (list->count > 0)
        report_line(report, "Rank%s %s%s %s", plural(list->count), list->text->str, job,
                    list->count == 1 ? of_one : of_many);
    g_string_free(list->text, TRUE);
}

/* Adds the numbers of ranks that are missing, and of those that were cut short. */
static void report_job(const Analysis *analysis, const MpiTotals *totals, uint32_t index, Report *report,
                       int64_t counts[2]) {
    const MpiJob *job = mpi_job(totals->world, index);
    RankList missing = {g_string_new(NULL)};
    RankList unfinished = {g_string_new(NULL)};
    /* Another tool's ranks need not have used MPI at all. */
    bool records_finalizing = !trace_fact(analysis->trace, FACT_IMPORTED);
    int64_t next = 0;
    for (uint32_t i = job->first_rank; i < job->first_rank + job->rank_count; i++) {
        const Rank *rank = mpi_rank(totals->world, i);
        add_range(&missing, next, (int64_t)MIN((uint32_t)rank->number, job->size) - 1);
        next = (int64_t)rank->number + 1;
        if (records_finalizing && totals->ranks[i].initialized && !totals->ranks[i].finalized)
            add_range(&unfinished, rank->number, rank->number);
    }
    add_range(&missing, next, (int64_t)job->size - 1);
    counts[0] += missing.count;
    counts[1] += unfinished.count;
    g_autofree char *which =
        totals->world->jobs->len > 1 ? g_strdup_printf(" of job %u", index + 1) : g_strdup("");
    report_ranks(
        report, &missing, which,
        "is missing from the trace, so its messages are unmatched and waits for it have no cause.",
        "are missing from the trace, so their messages are unmatched and waits for them have no cause.");
    if (analysis->trace->ending == TRACE_GROWING)
        report_ranks(report, &unfinished, which, "is still running.", "are still running.");
    else
        report_ranks(
            report, &unfinished, which,
            "did not finish MPI_Finalize: it was killed, aborted or hung, or the recording ended first.",
            "did not finish MPI_Finalize: the job was killed, aborted or hung, or the recording ended "
            "first.");
}

void report_mpi_health(const Analysis *analysis, const MpiTotals *totals, Report *report) {
    const MessageCounts *messages = &totals->messages;
    int64_t counts[2] = {0};
    for (guint i = 0; i < totals->world->jobs->len; i++)
        report_job(analysis, totals, i, report, counts);
    int64_t unreceived = messages->strays[STRAY_SEND];
    int64_t unsent = messages->strays[STRAY_RECEIVE];
    int64_t stuck = messages->strays[STRAY_STUCK];
    if (unreceived > 0)
        report_line(report, "%s message%s sent and not seen to be received.", count_text(unreceived).text,
                    unreceived == 1 ? " was" : "s were");
    if (unsent > 0)
        report_line(report, "%s message%s received and not seen to be sent.", count_text(unsent).text,
                    unsent == 1 ? " was" : "s were");
    if (stuck > 0)
        report_line(report, "%s call%s still waiting at the end.", count_text(stuck).text,
                    stuck == 1 ? " was" : "s were");
    if (messages->backward > 0)
        report_line(report,
                    "The clocks disagree: %s message%s to arrive before being sent, and no sender is blamed "
                    "for that wait.",
                    count_text(messages->backward).text, messages->backward == 1 ? " seems" : "s seem");
    if (messages->unsure > 0)
        report_line(report,
                    "The pairing of %s message%s is a best guess, since an earlier receive was left "
                    "unfinished for long.",
                    count_text(messages->unsure).text, plural(messages->unsure));
    report_value(report, "missing_ranks", integer_value(counts[0]));
    report_value(report, "unfinished_ranks", integer_value(counts[1]));
    report_value(report, "unmatched", integer_value(unreceived + unsent));
    report_value(report, "inexact", integer_value(messages->unsure));
}

static char *stray_text(const MpiWorld *world, const Stray *stray) {
    static const char *const texts[] = {[STRAY_SEND] = "never received by",
                                        [STRAY_RECEIVE] = "never sent by",
                                        [STRAY_POSTED] = "posted for",
                                        [STRAY_STUCK] = "waiting for"};
    if (stray->start_kind >= START_BARRIER)
        return g_strdup_printf("waiting; %u of %u ranks came", stray->arrivals,
                               mpi_communicator(world, stray->communicator)->size);
    if (stray->peer < 0)
        return g_strdup_printf("%s %s", texts[stray->kind],
                               stray->peer == PEER_ANY ? "any rank" : "another job");
    return g_strdup_printf("%s rank %d", texts[stray->kind], stray->peer);
}

void report_mpi_strays(const MpiTotals *totals, Report *report) {
    static const Column columns[] = {{"rank", UNIT_ID},    {"count", UNIT_COUNT}, {"bytes", UNIT_BYTES},
                                     {"first", UNIT_TIME}, {"tag", UNIT_ID},      {"call", UNIT_TEXT},
                                     {"what", UNIT_TEXT},  {"site", UNIT_TEXT}};
    const MpiWorld *world = totals->world;
    Table *table = TABLE_NEW(columns);
    for (int kind = STRAY_KIND_COUNT; kind-- > 0;) {
        for (guint i = 0; i < totals->strays->len; i++) {
            const Stray *stray = &g_array_index(totals->strays, Stray, i);
            if ((int)stray->kind != kind)
                continue;
            g_autofree char *what = stray_text(world, stray);
            TABLE_ADD(table, integer_value(mpi_rank(world, world->rank_of_thread[stray->thread])->number),
                      integer_value(stray->count), integer_value(stray->bytes), integer_value(stray->time_ns),
                      integer_if(stray->start_kind < START_BARRIER && stray->tag >= 0, stray->tag),
                      text_value(trace_site_name(world->trace, stray->site)), text_value(what),
                      text_value(trace_site_place(world->trace, stray->site)));
        }
    }
    report_table(report, "unfinished", "What was left unmatched or unfinished:", table, ROWS_IN_TEXT);
}
