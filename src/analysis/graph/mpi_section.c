/* The report's section `mpi`. */
#include "analysis/graph/mpi_sums.h"
#include "analysis/mpi/mpi_health.h"
#include "analysis/sections.h"
#include "model/units.h"
#include "store/names.h"

enum {
    ROWS_IN_TEXT = 8
};

/* The calls of one function from one place, on all ranks. */
typedef struct CallGroup {
    const char *name;
    const char *place;
    MpiTime time;
} CallGroup;

#define LATE_COLUMNS \
    {"late_sender", UNIT_DURATION}, {"late_receiver", UNIT_DURATION}, { \
        "collective", UNIT_DURATION \
    }
#define LATE_VALUES(ns) \
    integer_value((ns)[LATE_SENDER]), integer_value((ns)[LATE_RECEIVER]), integer_value((ns)[LATE_MEMBER])

static Table *call_table(const MpiTotals *totals) {
    static const Column columns[] = {{"time", UNIT_DURATION},    {"calls", UNIT_COUNT}, {"bytes", UNIT_BYTES},
                                     {"waiting", UNIT_DURATION}, {"call", UNIT_TEXT},   {"site", UNIT_TEXT}};
    Trace *trace = totals->world->trace;
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(IdMap) by_site = {0};
    for (guint i = 0; i < totals->sites->len; i++) {
        const SiteUse *use = &g_array_index(totals->sites, SiteUse, i);
        CallGroup *group = idmap_get_pointer(&by_site, use->site);
        if (!group) {
            CallGroup fresh = {trace_site_name(trace, use->site), trace_site_place(trace, use->site)};
            char *text = g_strjoin(" ", fresh.name, fresh.place, NULL);
            group = g_hash_table_lookup(by_text, text);
            if (!group)
                g_ptr_array_add(groups, group = g_memdup2(&fresh, sizeof fresh));
            g_hash_table_insert(by_text, text, group);
            idmap_set_pointer(&by_site, use->site, group);
        }
        mpi_time_add(&group->time, &use->time);
    }
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < groups->len; i++) {
        const CallGroup *group = groups->pdata[i];
        TABLE_ADD(table, integer_value(group->time.ns), integer_value(group->time.calls),
                  integer_value(group->time.bytes), integer_value(late_total(group->time.late_ns)),
                  text_value(group->name), text_value(group->place));
    }
    table_sort_descending(table, 0);
    return table;
}

static Table *rank_table(const MpiTotals *totals) {
    static const Column columns[] = {{"rank", UNIT_ID},
                                     {"caused", UNIT_DURATION},
                                     {"work", UNIT_DURATION},
                                     {"in_mpi", UNIT_DURATION},
                                     LATE_COLUMNS,
                                     {"sent", UNIT_COUNT},
                                     {"sent_bytes", UNIT_BYTES},
                                     {"received", UNIT_COUNT},
                                     {"received_bytes", UNIT_BYTES}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < totals->world->ranks->len; i++) {
        const RankUse *rank = &totals->ranks[i];
        if (rank->time.calls > 0 || late_total(rank->caused_ns) > 0)
            TABLE_ADD(table, integer_value(mpi_rank(totals->world, i)->number),
                      integer_value(late_total(rank->caused_ns)),
                      integer_if(rank->callers > 0, rank_work_ns(rank)),
                      integer_if(rank->callers > 0, rank->time.ns), LATE_VALUES(rank->time.late_ns),
                      integer_value(rank->sent), integer_value(rank->sent_bytes),
                      integer_value(rank->received), integer_value(rank->received_bytes));
    }
    table_sort_descending(table, 1);
    return table;
}

static Table *pair_table(const MpiTotals *totals) {
    static const Column columns[] = {
        {"bytes", UNIT_BYTES}, {"messages", UNIT_COUNT}, {"from", UNIT_ID}, {"to", UNIT_ID}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < totals->pairs->len; i++) {
        const Pair *pair = &g_array_index(totals->pairs, Pair, i);
        TABLE_ADD(table, integer_value(pair->bytes), integer_value(pair->messages),
                  integer_value(mpi_rank(totals->world, pair->sender)->number),
                  integer_value(mpi_rank(totals->world, pair->receiver)->number));
    }
    return table;
}

static Table *size_table(const MessageCounts *messages) {
    static const Column columns[] = {
        {"at_least", UNIT_BYTES}, {"messages", UNIT_COUNT}, {"bytes", UNIT_BYTES}};
    Table *table = TABLE_NEW(columns);
    for (int i = 0; i < SIZE_CLASSES; i++) {
        if (messages->by_size[i] > 0)
            TABLE_ADD(table, integer_value(INT64_C(1) << i >> 1), integer_value(messages->by_size[i]),
                      integer_value(messages->bytes_by_size[i]));
    }
    table_sort_descending(table, 1);
    return table;
}

static void report_time(const Trace *trace, const MpiTotals *totals, Report *report) {
    const MpiTime *time = &totals->time;
    double all_ns = (double)MAX(totals->callers_ns, 1);
    int64_t rest_ns = MAX(time->ns - late_total(time->late_ns), 0);
    report_line(report,
                "%s spent %s of their time in %s: %s waiting for late senders, %s for late receivers, %s in "
                "collectives for the last to arrive, and %s moving data or polling.",
                trace_fact(trace, FACT_LIBRARY) ? "They" : "Between MPI_Init and MPI_Finalize they",
                share_text((double)time->ns / all_ns).text, message_library(trace),
                share_text((double)time->late_ns[LATE_SENDER] / all_ns).text,
                share_text((double)time->late_ns[LATE_RECEIVER] / all_ns).text,
                share_text((double)time->late_ns[LATE_MEMBER] / all_ns).text,
                share_text((double)rest_ns / all_ns).text);
    report_value(report, "rank_time", integer_value(totals->callers_ns));
    report_value(report, "mpi_time", integer_value(time->ns));
    report_value(report, "late_sender", integer_value(time->late_ns[LATE_SENDER]));
    report_value(report, "late_receiver", integer_value(time->late_ns[LATE_RECEIVER]));
    report_value(report, "collective_wait", integer_value(time->late_ns[LATE_MEMBER]));
}

/* The two factors of parallel efficiency: how evenly the work is spread, and how much of its time the busiest
 * rank is at work. */
static void report_efficiency(const Trace *trace, const MpiTotals *totals, Report *report) {
    uint32_t busiest = NOT_IN_TRACE;
    double work_ns = 0;
    int64_t count = 0;
    for (guint i = 0; i < totals->world->ranks->len; i++) {
        const RankUse *rank = &totals->ranks[i];
        count += rank->callers > 0;
        work_ns += (double)rank_work_ns(rank);
        if (rank->callers > 0 &&
            (busiest == NOT_IN_TRACE || rank_work_ns(rank) > rank_work_ns(&totals->ranks[busiest])))
            busiest = i;
    }
    if (count < 2)
        return;
    const RankUse *rank = &totals->ranks[busiest];
    double most_ns = (double)MAX(rank_work_ns(rank), 1);
    double balance = work_ns / (double)count / most_ns;
    double communication = most_ns * rank->callers / (double)rank->callers_ns;
    report_line(report,
                "Load balance is %s: the average rank works for %s, and rank %d for %s. Communication "
                "efficiency is %s: "
                "that much of its time is outside %s.",
                share_text(balance).text, duration_text((int64_t)(work_ns / (double)count)).text,
                mpi_rank(totals->world, busiest)->number, duration_text(rank_work_ns(rank)).text,
                share_text(communication).text, message_library(trace));
    report_value(report, "load_balance", real_value(balance));
    report_value(report, "communication_efficiency", real_value(communication));
}

void mpi_section(Analysis *analysis, Report *report) {
    const MpiTotals *totals = mpi_totals_of(analysis);
    int64_t ranks = 0;
    for (guint i = 0; totals && i < totals->world->ranks->len; i++)
        ranks += rank_is_selected(mpi_rank(totals->world, i), &analysis->selection);
    report_value(report, "rank_count", integer_value(ranks));
    if (ranks == 0) {
        report_line(report, "No thread here used MPI.");
        return;
    }
    if (trace_fact(analysis->trace, FACT_LIBRARY))
        report_line(report, "This run used %s, whose messages are analysed as MPI's are.",
                    message_library(analysis->trace));
    const MessageCounts *messages = &totals->messages;
    g_autofree char *jobs = totals->world->jobs->len > 1
                                ? g_strdup_printf(" of %u jobs", totals->world->jobs->len)
                                : g_strdup("");
    report_line(report, "%s rank%s%s made %s call%s and received %s message%s, with %s.",
                count_text(ranks).text, plural(ranks), jobs, count_text(totals->time.calls).text,
                plural(totals->time.calls), count_text(messages->matched).text, plural(messages->matched),
                bytes_text(messages->bytes).text);
    report_value(report, "messages", integer_value(messages->matched));
    report_value(report, "bytes", integer_value(messages->bytes));
    report_value(report, "pair_count", integer_value(totals->pair_count));
    report_mpi_health(analysis, totals, report);
    report_time(analysis->trace, totals, report);
    report_efficiency(analysis->trace, totals, report);
    report_mpi_strays(totals, report);
    report_table(report, "calls",
                 "Calls, with the time that they waited for other ranks:", call_table(totals), ROWS_IN_TEXT);
    report_table(report, "ranks", "Ranks, by the waiting that each caused directly:", rank_table(totals),
                 ROWS_IN_TEXT);
    report_table(report, "pairs", "The pairs of ranks with the most traffic:", pair_table(totals),
                 ROWS_IN_TEXT / 2);
    report_table(report, "sizes", "Messages by size:", size_table(messages), ROWS_IN_TEXT / 2);
}
