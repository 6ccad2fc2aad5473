/* The section `messages`. */
#include "analysis/mpi/messages.h"
#include "analysis/sections.h"
#include "model/histogram.h"
#include "model/search.h"
#include "model/units.h"
#include "store/names.h"

enum {
    ROWS_IN_TEXT = 8,
    /* Until its latencies would fill a histogram, a flow keeps them as they are. */
    MOST_SAMPLES = HISTOGRAM_BUCKETS,
    /* A thread that is waiting for a message wakes up well within this. */
    BACKLOG_NS = 1000 * 1000,
    BACKLOG_MESSAGES = 20
};

/* The messages that have something in common. */
typedef struct Flow {
    Message first;
    int64_t count;
    int64_t bytes;
    int64_t longest_ns;
    bool many_senders;
    bool many_receivers;
    GArray *samples; /* of int64_t */
    Histogram *histogram;
} Flow;

typedef struct Flows {
    GPtrArray *all;
    IdMap by_key;
} Flows;

typedef struct Summary {
    Trace *trace;
    Flows channels;
    Flows pairs;
    Flows strays;
    Flow total;
    int64_t inexact;
    int64_t unmatched;
} Summary;

#define FLOW_COLUMNS \
    {"messages", UNIT_COUNT}, {"bytes", UNIT_BYTES}, {"p50", UNIT_DURATION}, {"p99", UNIT_DURATION}, { \
        "max", UNIT_DURATION \
    }

static const Column channel_columns[] = {
    FLOW_COLUMNS, {"from", UNIT_TEXT}, {"to", UNIT_TEXT}, {"channel", UNIT_TEXT}};
static const Column pair_columns[] = {
    FLOW_COLUMNS, {"sender", UNIT_ID}, {"from", UNIT_TEXT}, {"receiver", UNIT_ID}, {"to", UNIT_TEXT}};
static const Column stray_columns[] = {{"messages", UNIT_COUNT}, {"bytes", UNIT_BYTES}, {"first", UNIT_TIME},
                                       {"only", UNIT_TEXT},      {"thread", UNIT_ID},   {"site", UNIT_TEXT},
                                       {"channel", UNIT_TEXT}};

static void flow_clear(Flow *flow) {
    g_clear_pointer(&flow->samples, g_array_unref);
    g_free(flow->histogram);
}

static void flow_free(void *flow) {
    flow_clear(flow);
    g_free(flow);
}

static Flow *flow_at(Flows *flows, uint64_t key) {
    Flow *flow = idmap_get_pointer(&flows->by_key, key);
    if (!flow) {
        idmap_set_pointer(&flows->by_key, key, flow = g_new0(Flow, 1));
        g_ptr_array_add(flows->all, flow);
    }
    return flow;
}

static void add_latency(Flow *flow, int64_t ns) {
    flow->longest_ns = MAX(flow->longest_ns, ns);
    if (flow->histogram) {
        flow->histogram->counts[histogram_bucket((uint64_t)ns)]++;
        return;
    }
    if (!flow->samples)
        flow->samples = g_array_new(FALSE, FALSE, sizeof ns);
    g_array_append_val(flow->samples, ns);
    if (flow->samples->len < MOST_SAMPLES)
        return;
    flow->histogram = g_new0(Histogram, 1);
    for (guint i = 0; i < flow->samples->len; i++)
        flow->histogram->counts[histogram_bucket(g_array_index(flow->samples, uint64_t, i))]++;
    g_clear_pointer(&flow->samples, g_array_unref);
}

static void add_to_flow(Flow *flow, const Message *message) {
    if (flow->count++ == 0)
        flow->first = *message;
    flow->bytes += MIN(message->bytes, INT64_MAX - flow->bytes);
    flow->many_senders |= message->sender.thread != flow->first.sender.thread;
    flow->many_receivers |= message->receiver.thread != flow->first.receiver.thread;
    if (message->sender.thread && message->receiver.thread)
        add_latency(flow, MAX(message->receiver.time - message->sender.time, 0));
}

static void add_message(Summary *summary, const Message *message) {
    const TraceThread *sender = message->sender.thread;
    const TraceThread *receiver = message->receiver.thread;
    if (!sender || !receiver) {
        summary->unmatched++;
        add_to_flow(flow_at(&summary->strays, message->channel * 2 + !sender), message);
        return;
    }
    summary->inexact += !message->exact;
    add_to_flow(&summary->total, message);
    add_to_flow(flow_at(&summary->channels, message->channel), message);
    add_to_flow(flow_at(&summary->pairs, (uint64_t)sender->id << 32 | receiver->id), message);
}

static int64_t percentile_ns(const Flow *flow, int percent) {
    int64_t rank = (flow->count * percent + 99) / 100;
    if (flow->histogram)
        return MIN(histogram_value(flow->histogram, (uint64_t)rank), flow->longest_ns);
    g_array_sort(flow->samples, compare_int64);
    return g_array_index(flow->samples, int64_t, rank - 1);
}

#define FLOW_VALUES(flow) \
    integer_value((flow)->count), integer_value((flow)->bytes), integer_value(percentile_ns(flow, 50)), \
        integer_value(percentile_ns(flow, 99)), integer_value((flow)->longest_ns)

static char *name_end(const Party *party, bool has_others) {
    return g_strconcat(party->thread->record.name, has_others ? " and others" : "", NULL);
}

static void add_channel_row(Table *table, Trace *trace, const Flow *flow) {
    g_autofree char *from = name_end(&flow->first.sender, flow->many_senders);
    g_autofree char *to = name_end(&flow->first.receiver, flow->many_receivers);
    TABLE_ADD(table, FLOW_VALUES(flow), text_value(from), text_value(to),
              text_value(message_channel_name(trace, &flow->first)));
}

static void add_pair_row(Table *table, Trace *trace G_GNUC_UNUSED, const Flow *flow) {
    const TraceThread *sender = flow->first.sender.thread;
    const TraceThread *receiver = flow->first.receiver.thread;
    TABLE_ADD(table, FLOW_VALUES(flow), integer_value(sender->id), text_value(sender->record.name),
              integer_value(receiver->id), text_value(receiver->record.name));
}

static void add_stray_row(Table *table, Trace *trace, const Flow *flow) {
    bool was_sent = flow->first.sender.thread;
    const Party *party = was_sent ? &flow->first.sender : &flow->first.receiver;
    TABLE_ADD(table, integer_value(flow->count), integer_value(flow->bytes), integer_value(party->time),
              text_value(was_sent ? "sent" : "received"), integer_value(party->thread->id),
              text_value(trace_site_label(trace, party->site)),
              text_value(message_channel_name(trace, &flow->first)));
}

/* Empties `flows` into the table. */
static Table *tabulate(Table *table, Trace *trace, Flows *flows,
                       void (*add_row)(Table *, Trace *, const Flow *)) {
    for (guint i = 0; i < flows->all->len; i++)
        add_row(table, trace, flows->all->pdata[i]);
    table_sort_descending(table, 0);
    g_ptr_array_unref(flows->all);
    idmap_clear(&flows->by_key);
    return table;
}

static void report_backlog(Report *report, const Summary *summary) {
    const Flow *worst = NULL;
    int64_t worst_ns = BACKLOG_NS;
    for (guint i = 0; i < summary->channels.all->len; i++) {
        const Flow *flow = summary->channels.all->pdata[i];
        int64_t ns = flow->count < BACKLOG_MESSAGES ? 0 : percentile_ns(flow, 50);
        if (ns > worst_ns) {
            worst = flow;
            worst_ns = ns;
        }
    }
    if (worst)
        report_line(report, "Data lies longest in %s, typically for %s, before %s takes it in %s.",
                    message_channel_name(summary->trace, &worst->first), duration_text(worst_ns).text,
                    worst->first.receiver.thread->record.name,
                    trace_site_label(summary->trace, worst->first.receiver.site));
}

static void report_totals(Report *report, const Summary *summary) {
    const Flow *total = &summary->total;
    guint channels = summary->channels.all->len;
    if (total->count > 0)
        report_line(report,
                    "%s message%s carried %s over %s channel%s. Latency runs from the start of a send to "
                    "the return of its receive.",
                    count_text(total->count).text, plural(total->count), bytes_text(total->bytes).text,
                    count_text(channels).text, plural(channels));
    else
        report_line(report, "No message passed between traced threads here.");
    report_backlog(report, summary);
    if (summary->inexact > 0)
        report_line(report,
                    "For %s of them, calls of several threads overlapped, so the pairing is a best guess.",
                    share_text((double)summary->inexact / (double)total->count).text);
    report_value(report, "messages", integer_value(total->count));
    report_value(report, "bytes", integer_value(total->bytes));
    report_value(report, "inexact", integer_value(summary->inexact));
    report_value(report, "unmatched", integer_value(summary->unmatched));
}

void messages_section(Analysis *analysis, Report *report) {
    Trace *trace = analysis->trace;
    Summary summary = {.trace = trace,
                       .channels.all = g_ptr_array_new_with_free_func(flow_free),
                       .pairs.all = g_ptr_array_new_with_free_func(flow_free),
                       .strays.all = g_ptr_array_new_with_free_func(flow_free)};
    g_autoptr(Matcher) matcher = matcher_new(trace);
    for (const Message *message; (message = next_selected_message(matcher, &analysis->selection));)
        add_message(&summary, message);
    report_totals(report, &summary);
    flow_clear(&summary.total);
    report_table(report, "channels", "By channel, with latency",
                 tabulate(TABLE_NEW(channel_columns), trace, &summary.channels, add_channel_row),
                 ROWS_IN_TEXT);
    report_table(report, "pairs", "By pair of threads",
                 tabulate(TABLE_NEW(pair_columns), trace, &summary.pairs, add_pair_row), ROWS_IN_TEXT);
    report_table(report, "unmatched_by_channel",
                 "Unmatched: never read, or the other end was not traced or lost events",
                 tabulate(TABLE_NEW(stray_columns), trace, &summary.strays, add_stray_row), ROWS_IN_TEXT);
}
