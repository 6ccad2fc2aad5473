#include "cli/record_summary.h"

#include "cli/command.h"
#include "model/units.h"

void record_summary(const char *path) {
    g_autoptr(Trace) trace = trace_open(path, NULL);
    if (!trace)
        return;
    say("%s, %u thread%s, %s events, %s -> %s", duration_text(trace->end_ns).text, trace->threads->len,
        plural(trace->threads->len), rounded_count_text((int64_t)trace->events).text,
        bytes_text((int64_t)trace->file_size).text, path);
}
