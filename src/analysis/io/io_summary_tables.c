/* The tables of Pablo's summaries, in the section `io`. */
#include "analysis/io/file_stats.h"
#include "analysis/io/io_summaries.h"

enum {
    FILES_IN_TEXT = 5,
    MOST_FILES = 1000,
    LEAST_STEPS_TO_NAME = 2
};

#define TRAFFIC_COLUMNS \
    {"reads", UNIT_COUNT}, {"read", UNIT_BYTES}, {"writes", UNIT_COUNT}, { \
        "written", UNIT_BYTES \
    }
#define TRAFFIC_VALUES(traffic) \
    integer_value((traffic).reads.calls), integer_value((traffic).reads.bytes), \
        integer_value((traffic).writes.calls), integer_value((traffic).writes.bytes)

static Value time_of(const IoTraffic *traffic) {
    return integer_value(traffic->reads.time_ns +
                         MIN(traffic->writes.time_ns, INT64_MAX - traffic->reads.time_ns));
}

static int64_t step_count(const IoSteps *steps) {
    return steps->sequential + steps->strided + steps->random;
}

/* One jump says nothing of a pattern. */
static const char *pattern_name(const IoSteps *steps) {
    if (step_count(steps) < LEAST_STEPS_TO_NAME && steps->sequential == 0)
        return NULL;
    if (steps->sequential >= MAX(steps->strided, steps->random))
        return "sequential";
    return steps->strided >= steps->random ? "strided" : "random";
}

static Table *operation_table(const IoSummaries *summaries) {
    static const Column columns[] = {{"op", UNIT_TEXT},     {"calls", UNIT_COUNT},
                                     {"bytes", UNIT_BYTES}, {"time", UNIT_DURATION},
                                     {"share", UNIT_SHARE}, {"per_call", UNIT_DURATION}};
    static const WireOp ops[] = {OP_OPEN, OP_READ, OP_WRITE, OP_SEEK, OP_SYNC, OP_CLOSE};
    double all_ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        all_ns += (double)summaries->operations[ops[i]].time_ns;
    Table *table = TABLE_NEW(columns);
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++) {
        const IoTotals *totals = &summaries->operations[ops[i]];
        if (totals->calls > 0)
            TABLE_ADD(table, text_value(io_op_name(ops[i])), integer_value(totals->calls),
                      integer_if(ops[i] == OP_READ || ops[i] == OP_WRITE, totals->bytes),
                      integer_value(totals->time_ns), real_value((double)totals->time_ns / MAX(all_ns, 1)),
                      integer_value(totals->time_ns / totals->calls));
    }
    return table;
}

static Table *size_table(const IoSummaries *summaries) {
    static const Column columns[] = {{"op", UNIT_TEXT},     {"from", UNIT_BYTES},  {"below", UNIT_BYTES},
                                     {"calls", UNIT_COUNT}, {"bytes", UNIT_BYTES}, {"time", UNIT_DURATION}};
    Table *table = TABLE_NEW(columns);
    for (WireOp op = OP_READ; op <= OP_WRITE; op++) {
        for (int i = 0; i < IO_SIZE_CLASSES; i++) {
            const IoTotals *totals = op == OP_READ ? &summaries->sizes[i].reads : &summaries->sizes[i].writes;
            if (totals->calls > 0)
                TABLE_ADD(table, text_value(io_op_name(op)), integer_value(io_size_class_start(i)),
                          integer_if(i + 1 < IO_SIZE_CLASSES, io_size_class_start(i + 1)),
                          integer_value(totals->calls), integer_value(totals->bytes),
                          integer_value(totals->time_ns));
        }
    }
    return table;
}

static void add_pattern(Table *table, const IoFile *file, WireOp op) {
    const IoSteps *steps = op == OP_READ ? &file->read_steps : &file->write_steps;
    const char *name = pattern_name(steps);
    double count = (double)step_count(steps);
    if (name)
        TABLE_ADD(table, text_value(io_op_name(op)), text_value(name),
                  real_value((double)steps->sequential / count), real_value((double)steps->strided / count),
                  real_value((double)steps->random / count),
                  integer_if(strcmp(name, "strided") == 0, steps->stride), text_value(file->path));
}

static Table *pattern_table(const IoSummaries *summaries) {
    static const Column columns[] = {
        {"op", UNIT_TEXT},      {"access", UNIT_TEXT},  {"sequential", UNIT_SHARE}, {"strided", UNIT_SHARE},
        {"random", UNIT_SHARE}, {"stride", UNIT_COUNT}, {"path", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < summaries->files->len; i++) {
        add_pattern(table, summaries->files->pdata[i], OP_READ);
        add_pattern(table, summaries->files->pdata[i], OP_WRITE);
    }
    return table;
}

static Table *lifetime_table(const IoSummaries *summaries) {
    static const Column columns[] = {
        {"start", UNIT_TIME},  {"open_for", UNIT_DURATION}, {"time", UNIT_DURATION}, TRAFFIC_COLUMNS,
        {"seeks", UNIT_COUNT}, {"access", UNIT_TEXT},       {"pid", UNIT_ID},        {"path", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < summaries->lifetimes->len; i++) {
        const IoLifetime *life = &g_array_index(summaries->lifetimes, IoLifetime, i);
        TABLE_ADD(table, integer_value(life->start_ns), integer_value(life->end_ns - life->start_ns),
                  integer_value(life->time_ns), TRAFFIC_VALUES(life->traffic), integer_value(life->seeks),
                  text_value(pattern_name(&life->steps)), integer_value(life->process->pid),
                  text_value(life->path));
    }
    return table;
}

static Table *window_table(const Analysis *analysis, const IoSummaries *summaries) {
    static const Column columns[] = {
        {"start", UNIT_TIME}, {"dur", UNIT_DURATION}, TRAFFIC_COLUMNS, {"time", UNIT_DURATION}};
    Table *table = TABLE_NEW(columns);
    bool has_transfers = summaries->operations[OP_READ].calls + summaries->operations[OP_WRITE].calls > 0;
    for (int i = 0; has_transfers && i < IO_WINDOWS; i++)
        TABLE_ADD(table, integer_value(analysis->selection.from_ns + i * summaries->window_ns),
                  integer_value(summaries->window_ns), TRAFFIC_VALUES(summaries->windows[i]),
                  time_of(&summaries->windows[i]));
    return table;
}

static Table *region_table(const IoSummaries *summaries) {
    static const Column columns[] = {{"from", UNIT_BYTES},
                                     {"below", UNIT_BYTES},
                                     TRAFFIC_COLUMNS,
                                     {"time", UNIT_DURATION},
                                     {"path", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < MIN(summaries->files->len, MOST_FILES); i++) {
        const IoFile *file = summaries->files->pdata[i];
        for (int64_t at = 0; file->regions && at < IO_REGIONS; at++) {
            const IoTraffic *region = &file->regions[at];
            if (region->reads.bytes > 0 || region->writes.bytes > 0)
                TABLE_ADD(table, integer_value(at << file->region_shift),
                          integer_value((at + 1) << file->region_shift), TRAFFIC_VALUES(*region),
                          time_of(region), text_value(file->path));
        }
    }
    return table;
}

void report_io_summaries(Analysis *analysis, Report *report) {
    g_autoptr(IoSummaries) summaries = io_summaries_new(analysis);
    report_value(report, "lifetime_count", integer_value(summaries->lifetime_count));
    report_table(report, "operations", "Regular files, by operation", operation_table(summaries), OP_COUNT);
    report_table(report, "sizes", "By the size of the request", size_table(summaries),
                 (size_t)2 * IO_SIZE_CLASSES);
    report_table(report, "patterns", "How each transfer follows the last", pattern_table(summaries),
                 FILES_IN_TEXT);
    report_table(report, "lifetimes", "By lifetime, from open to close", lifetime_table(summaries),
                 FILES_IN_TEXT);
    report_table(report, "windows", "By window of time", window_table(analysis, summaries), IO_WINDOWS);
    report_table(report, "regions", "By region of the file", region_table(summaries), IO_REGIONS);
}
