/* The views of a single run. */
#include "analysis/costs/cores.h"
#include "experiment/sketch.h"
#include "experiment/views.h"
#include "model/units.h"

enum {
    ROUNDING_NS = 10,
    STRIP_WIDTH = 64,
    WORKERS_IN_TEXT = 16,
    MESSAGES_IN_TEXT = 8,
    COSTS_IN_TEXT = 24,
    MOST_WORKERS_IF_FEW = 4
};

static const char letters[] = G_CSET_A_2_Z G_CSET_a_2_z;

static const char *worker_name(const RunRecord *run, int64_t worker) {
    return worker >= 0 && worker < run->workers->len ? g_array_index(run->workers, RunWorker, worker).name
                                                     : NULL;
}

/* `names` collects the phases that have a letter. */
static char symbol_of(const RunSpan *span, GPtrArray *names) {
    if (g_str_equal(span->kind, SPAN_NO_CORE))
        return '~';
    if (overhead_of_kind(span->kind) == OVERHEAD_IDLING)
        return '.';
    guint position = names->len;
    if (!g_ptr_array_find(names, span->name, &position))
        g_ptr_array_add(names, (char *)span->name);
    return position < strlen(letters) ? letters[position] : '#';
}

static void draw_strips(const RunRecord *run, Report *report) {
    static const Column columns[] = {{"worker", UNIT_TEXT}, {"", UNIT_TEXT}};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    Table *table = TABLE_NEW(columns);
    FOR_EACH_ROW (const RunWorker, worker, run->workers) {
        char strip[STRIP_WIDTH + 1] = {[0 ... STRIP_WIDTH - 1] = ' '};
        FOR_EACH_ROW (const RunSpan, span, run->spans) {
            for (int i = 0; span->worker == worker->worker && i < STRIP_WIDTH; i++) {
                double since_ns = (i + 0.5) / STRIP_WIDTH * (double)run->wall_ns - (double)span->start_ns;
                if (since_ns >= 0 && since_ns < (double)span->dur_ns)
                    strip[i] = symbol_of(span, names);
            }
        }
        if (worker->threads == 1)
            TABLE_ADD(table, text_value(worker->name), text_value(strip));
    }
    g_autoptr(GString) legend = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, strlen(letters)); i++)
        g_string_append_printf(legend, "%c %s, ", letters[i], (char *)names->pdata[i]);
    report_table(report, NULL, g_string_append(legend, ". waiting, ~ without a core:")->str, table,
                 WORKERS_IN_TEXT);
}

void time_view(const RunRecord *run, bool draws, Report *report) {
    static const Column worker_columns[] = {
        {"worker", UNIT_ID}, {"name", UNIT_TEXT}, {"threads", UNIT_COUNT}};
    static const Column span_columns[] = {{"worker", UNIT_ID},
                                          {"phase", UNIT_TEXT},
                                          {"kind", UNIT_TEXT},
                                          {"start", UNIT_TIME},
                                          {"dur", UNIT_DURATION}};
    static const Column message_columns[] = {{"sender", UNIT_ID},
                                             {"receiver", UNIT_ID},
                                             {"send_time", UNIT_TIME},
                                             {"recv_time", UNIT_TIME},
                                             {"bytes", UNIT_BYTES}};
    g_autofree char *label = run_label(run);
    g_autofree char *marks = marks_text(run->marks);
    report_line(report, "Run %" G_GINT64_FORMAT " (%s) took %s with %s core%s.%s%s%s", run->id, label,
                duration_text(run->wall_ns).text, count_text(run->cores).text, plural(run->cores),
                *marks ? " It is marked " : "", marks, *marks ? "." : "");
    report_value(report, "run", integer_value(run->id));
    report_value(report, "time", integer_value(run->wall_ns));
    if (draws)
        draw_strips(run, report);
    Table *workers = TABLE_NEW(worker_columns);
    FOR_EACH_ROW (const RunWorker, worker, run->workers)
        TABLE_ADD(workers, integer_value(worker->worker), text_value(worker->name),
                  integer_value(worker->threads));
    Table *spans = TABLE_NEW(span_columns);
    FOR_EACH_ROW (const RunSpan, span, run->spans) {
        TABLE_ADD(spans, integer_value(span->worker), text_value(span->name), text_value(span->kind),
                  integer_value(span->start_ns), integer_value(span->dur_ns));
    }
    Table *messages = TABLE_NEW(message_columns);
    FOR_EACH_ROW (const RunMessage, message, run->messages) {
        TABLE_ADD(messages, integer_value(message->sender), integer_value(message->receiver),
                  integer_value(message->send_ns), integer_value(message->receive_ns),
                  integer_value(message->bytes));
    }
    report_table(report, "workers", NULL, workers, 0);
    report_table(report, "spans", NULL, spans, 0);
    report_table(report, "messages", "Messages, between workers counted from 0:", messages, MESSAGES_IN_TEXT);
}

static bool is_worth_listing(const RunRecord *run, const RunPhase *phase) {
    return phase->is_marked || phase->wall_ns >= run->wall_ns / 1000;
}

/* A row for each phase, with the spread over the workers that have it. */
static Table *spread_table(const RunRecord *run) {
    static const Column columns[] = {
        {"phase", UNIT_TEXT},    {"kind", UNIT_TEXT},     {"workers", UNIT_COUNT}, {"least", UNIT_DURATION},
        {"mean", UNIT_DURATION}, {"most", UNIT_DURATION}, {"busiest", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    FOR_EACH_ROW (const RunPhase, first, run->phases) {
        const RunPhase *least = NULL;
        const RunPhase *most = NULL;
        double sum_ns = 0;
        int64_t workers = 0;
        FOR_EACH_ROW (const RunPhase, row, run->phases) {
            if (row->name != first->name || !g_str_equal(row->kind, first->kind) || row->busy_ns <= 0 ||
                !is_worth_listing(run, row) || threads_of_worker(run, row->worker) > 1)
                continue;
            if (workers == 0 && row != first)
                break;
            least = !least || row->busy_ns < least->busy_ns ? row : least;
            most = !most || row->busy_ns > most->busy_ns ? row : most;
            sum_ns += (double)row->busy_ns;
            workers++;
        }
        if (workers > 0)
            TABLE_ADD(table, text_value(first->name), text_value(first->kind), integer_value(workers),
                      integer_value(least->busy_ns), integer_value(whole_ns(sum_ns / (double)workers)),
                      integer_value(most->busy_ns), text_value(worker_name(run, most->worker)));
    }
    return table;
}

void costs_view(const RunRecord *run, Report *report) {
    static const Column columns[] = {
        {"worker", UNIT_TEXT},      {"phase", UNIT_TEXT},       {"kind", UNIT_TEXT},
        {"times", UNIT_COUNT},      {"busy", UNIT_DURATION},    {"waiting", UNIT_DURATION},
        {"no_core", UNIT_DURATION}, {"operations", UNIT_COUNT}, {"quanta", UNIT_COUNT}};
    Table *table = TABLE_NEW(columns);
    FOR_EACH_ROW (const RunPhase, phase, run->phases) {
        if (!is_worth_listing(run, phase))
            continue;
        double waiting_ns = (double)phase->wall_ns - (double)phase->busy_ns - (double)phase->no_core_ns;
        TABLE_ADD(table, text_value(worker_name(run, phase->worker)), text_value(phase->name),
                  text_value(phase->kind), integer_if(phase->is_marked || phase->quanta > 0, phase->times),
                  integer_value(phase->busy_ns),
                  integer_value(waiting_ns > ROUNDING_NS ? whole_ns(waiting_ns) : 0),
                  integer_value(phase->no_core_ns), integer_if(phase->operations > 0, phase->operations),
                  integer_if(phase->quanta > 0, phase->quanta));
    }
    g_autofree char *params = run_label(run);
    g_autofree char *title = g_strdup_printf(
        "What each phase cost each worker in run %" G_GINT64_FORMAT " (%s):", run->id, params);
    bool has_few = run->workers->len <= MOST_WORKERS_IF_FEW;
    report_table(report, "spread", title, spread_table(run), has_few ? 0 : COSTS_IN_TEXT);
    report_table(report, "costs", has_few ? title : "And for each worker:", table,
                 has_few || report->rows_asked ? COSTS_IN_TEXT : 0);
}
