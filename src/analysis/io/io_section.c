/* The section `io`. */
#include "analysis/io/file_stats.h"
#include "analysis/io/io_summaries.h"
#include "analysis/sections.h"
#include "model/units.h"
#include "store/names.h"

enum {
    FILES_IN_TEXT = 10,
    CHANNELS_IN_TEXT = 5,
    MOST_REMARKS = 3,
    MANY_CALLS = 1000,
    MANY_OPENS = 100
};

/* What takes less than this share of the run is not worth a remark. */
#define LEAST_SHARE 0.02

static const Column columns[] = {
    {"time", UNIT_DURATION},       {"reads", UNIT_COUNT},        {"read", UNIT_BYTES},
    {"per_read", UNIT_BYTES},      {"writes", UNIT_COUNT},       {"written", UNIT_BYTES},
    {"per_write", UNIT_BYTES},     {"path", UNIT_TEXT},          {"writer", UNIT_TEXT},
    {"reader", UNIT_TEXT},         {"kind", UNIT_TEXT},          {"read_time", UNIT_DURATION},
    {"write_time", UNIT_DURATION}, {"sync_time", UNIT_DURATION}, {"opens", UNIT_COUNT},
    {"syncs", UNIT_COUNT},         {"failures", UNIT_COUNT}};

/* Text shows the first columns. A pipe's name says little, so it also gets who used it. */
enum {
    FILE_COLUMNS_IN_TEXT = 8,
    CHANNEL_COLUMNS_IN_TEXT = 10
};

static bool is_file(const FileStats *file) {
    return file->kind == OBJECT_FILE || file->kind == OBJECT_DEVICE;
}

static Value *fill_transfers(Value *values, const TransferStats *stats) {
    *values++ = integer_value(stats->calls);
    *values++ = integer_value(stats->bytes);
    *values++ = integer_if(stats->bytes > 0, stats->typical_bytes);
    return values;
}

static void fill_row(void *files, size_t row, Value *values) {
    const FileStats *file = ((const GPtrArray *)files)->pdata[row];
    *values++ = integer_value(file->time_ns);
    values = fill_transfers(fill_transfers(values, &file->reads), &file->writes);
    *values++ = text_value(file->path);
    *values++ = text_value(file->writes.thread ? file->writes.thread->record.name : NULL);
    *values++ = text_value(file->reads.thread ? file->reads.thread->record.name : NULL);
    *values++ = text_value(object_kind_name(file->kind));
    const int64_t rest[] = {file->reads.time_ns, file->writes.time_ns, file->sync_time_ns,
                            file->opens,         file->syncs,          file->failures};
    for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
        *values++ = integer_value(rest[i]);
}

static size_t columns_in_text(const GPtrArray *files) {
    return files->len == 0 || is_file(files->pdata[0]) ? FILE_COLUMNS_IN_TEXT : CHANNEL_COLUMNS_IN_TEXT;
}

static void fill_text_row(void *files, size_t row, Value *values) {
    Value all[G_N_ELEMENTS(columns)];
    fill_row(files, row, all);
    memcpy(values, all, columns_in_text(files) * sizeof *all);
}

static Table *table_of(GPtrArray *files, size_t column_count, void (*fill)(void *, size_t, Value *)) {
    ComputedRows rows = {files->len, fill, g_ptr_array_ref(files), (GDestroyNotify)g_ptr_array_unref};
    return table_new_computed(columns, column_count, rows);
}

static void report_files(Report *report, GPtrArray *files, const char *key, const char *title,
                         size_t in_text) {
    report_table(report, NULL, title, table_of(files, columns_in_text(files), fill_text_row), in_text);
    report_table(report, key, "", table_of(files, G_N_ELEMENTS(columns), fill_row), 0);
}

static void report_totals(Report *report, const GPtrArray *files) {
    FileStats sum = {0};
    double time_ns = 0;
    for (guint i = 0; i < files->len; i++) {
        const FileStats *file = files->pdata[i];
        sum.reads.calls += file->reads.calls;
        sum.reads.bytes += file->reads.bytes;
        sum.writes.calls += file->writes.calls;
        sum.writes.bytes += file->writes.bytes;
        time_ns += (double)file->time_ns;
    }
    sum.time_ns = (int64_t)MIN(time_ns, 0x1p62);
    if (files->len > 0)
        report_line(
            report, "%s read in %s call%s and %s written in %s, on %s file%s. All calls on files took %s.",
            bytes_text(sum.reads.bytes).text, count_text(sum.reads.calls).text, plural(sum.reads.calls),
            bytes_text(sum.writes.bytes).text, count_text(sum.writes.calls).text, count_text(files->len).text,
            plural(files->len), duration_text(sum.time_ns).text);
    else
        report_line(report, "No file was opened, read or written here.");
    report_value(report, "reads", integer_value(sum.reads.calls));
    report_value(report, "read", integer_value(sum.reads.bytes));
    report_value(report, "writes", integer_value(sum.writes.calls));
    report_value(report, "written", integer_value(sum.writes.bytes));
    report_value(report, "time", integer_value(sum.time_ns));
}

static bool remark_on_small(Report *report, Trace *trace, const FileStats *file, const TransferStats *stats,
                            int64_t least_ns) {
    if (stats->small_calls < MANY_CALLS || stats->small_time_ns < least_ns)
        return false;
    report_line(report,
                "%s: %s %s of under %d bytes took %s, mostly from %s. A buffer would make them fewer.",
                file->path, count_text(stats->small_calls).text, stats == &file->reads ? "reads" : "writes",
                SMALL_TRANSFER_BYTES, duration_text(stats->small_time_ns).text,
                trace_site_label(trace, stats->busiest_site));
    return true;
}

static bool remark_on(Report *report, Trace *trace, const FileStats *file, int64_t least_ns) {
    int64_t other_ns = file->time_ns - file->reads.time_ns - file->writes.time_ns - file->sync_time_ns;
    if (remark_on_small(report, trace, file, &file->writes, least_ns) ||
        remark_on_small(report, trace, file, &file->reads, least_ns))
        return true;
    if (file->syncs > 1 && file->sync_time_ns >= least_ns)
        report_line(report, "%s: %s flushes to the disk took %s. Several writes could share each one.",
                    file->path, count_text(file->syncs).text, duration_text(file->sync_time_ns).text);
    else if (file->opens >= MANY_OPENS && other_ns >= least_ns)
        report_line(report, "%s: opening it %s times took %s. %s", file->path, count_text(file->opens).text,
                    duration_text(other_ns).text,
                    file->failures >= file->opens ? "Every try failed." : "It could be kept open.");
    else
        return false;
    return true;
}

void io_section(Analysis *analysis, Report *report) {
    const GPtrArray *all = file_stats(analysis);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_autoptr(GPtrArray) channels = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        FileStats *file = all->pdata[i];
        if (file->reads.calls || file->writes.calls || file->opens || file->syncs)
            g_ptr_array_add(is_file(file) ? files : channels, file);
    }
    report_totals(report, files);
    int64_t least_ns = (int64_t)(LEAST_SHARE * (double)analysis_duration_ns(analysis));
    for (guint i = 0, remarks = 0; i < files->len && remarks < MOST_REMARKS; i++)
        remarks += remark_on(report, analysis->trace, files->pdata[i], least_ns);
    report_files(report, files, "files", "By file, with the typical size of a transfer", FILES_IN_TEXT);
    report_files(report, channels, "channels",
                 "Pipes, sockets and queues, where time includes waiting for the other end",
                 report->is_brief ? 0 : CHANNELS_IN_TEXT);
    if (!report->is_brief)
        report_io_summaries(analysis, report);
}
