#include "analysis/profile/profile_samples.h"

#include "analysis/events/samples.h"
#include "model/units.h"

enum {
    FUNCTIONS_IN_TEXT = 8,
    FEWEST_SAMPLES_IN_TEXT = 10,
    UNSAMPLED_RATIO = 10 /* less than one part in this many goes unsaid */
};

typedef struct Function {
    const char *name;
    int64_t running;
    int64_t on_stack;
    int64_t last_sample; /* so that recursion counts once */
} Function;

typedef struct Census {
    Trace *trace;
    GPtrArray *functions;
    IdMap by_name;
    IdMap by_site;
    int64_t samples;
} Census;

static Function *count_on_stack(Census *census, uint32_t site) {
    Function *function = idmap_get_pointer(&census->by_site, site);
    if (!function) {
        const char *name = sample_function(census->trace, site);
        if (!(function = idmap_get_pointer(&census->by_name, (uintptr_t)name))) {
            g_ptr_array_add(census->functions, function = g_new0(Function, 1));
            function->name = name;
            idmap_set_pointer(&census->by_name, (uintptr_t)name, function);
        }
        idmap_set_pointer(&census->by_site, site, function);
    }
    function->on_stack += function->last_sample != census->samples;
    function->last_sample = census->samples;
    return function;
}

static void count_samples(Census *census, const Selection *selection) {
    for (guint i = 0; i < selection->threads->len; i++) {
        g_autoptr(Walker) samples =
            samples_new(census->trace, selection->threads->pdata[i], selection->from_ns, selection->to_ns);
        for (Sample sample; samples_next(samples, &sample);) {
            census->samples++;
            count_on_stack(census, sample.site)->running++;
            for (uint32_t caller = 0; caller < sample.caller_count; caller++)
                count_on_stack(census, (uint32_t)sample.callers[caller]);
        }
    }
    idmap_clear(&census->by_name);
    idmap_clear(&census->by_site);
}

const char *most_sampled_function(const Analysis *analysis, double *share) {
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    Census census = {.trace = analysis->trace, .functions = functions};
    count_samples(&census, &analysis->selection);
    Function most = {0};
    for (guint i = 0; i < functions->len; i++) {
        const Function *function = functions->pdata[i];
        most = function->running > most.running ? *function : most;
    }
    *share = (double)most.running / (double)MAX(census.samples, 1);
    return census.samples < FEWEST_SAMPLES_IN_TEXT ? NULL : most.name;
}

/* Each thread's first sample is due after a whole period of its CPU time. */
static void report_unsampled(const Analysis *analysis, Report *report, int64_t sampled_ns) {
    const Selection *selection = &analysis->selection;
    int64_t period_ns = sample_period_ns(analysis->trace);
    int64_t threads = 0;
    int64_t cpu_ns = 0;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        if (thread->record.cpu_ns > 0 && thread->record.cpu_ns < period_ns &&
            thread->start_ns >= selection->from_ns && thread->start_ns <= selection->to_ns) {
            threads++;
            cpu_ns = MIN(cpu_ns + thread->record.cpu_ns, MAX_TICKS);
        }
    }
    if (cpu_ns > sampled_ns / UNSAMPLED_RATIO)
        report_line(report, "That leaves out %s of CPU time, in %s thread%s too short to be sampled.",
                    duration_text(cpu_ns).text, count_text(threads).text, plural(threads));
}

void report_samples(const Analysis *analysis, Report *report) {
    static const Column columns[] = {{"share", UNIT_SHARE},
                                     {"self", UNIT_DURATION},
                                     {"total", UNIT_DURATION},
                                     {"samples", UNIT_COUNT},
                                     {"function", UNIT_TEXT}};
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    Census census = {.trace = analysis->trace, .functions = functions};
    count_samples(&census, &analysis->selection);

    int64_t period_ns = sample_period_ns(analysis->trace);
    Table *table = TABLE_NEW(columns);
    size_t running = 0;
    for (guint i = 0; i < functions->len; i++) {
        const Function *function = functions->pdata[i];
        running += function->running > 0;
        TABLE_ADD(table, real_value((double)function->running / (double)census.samples),
                  integer_value(function->running * period_ns), integer_value(function->on_stack * period_ns),
                  integer_value(function->running), text_value(function->name));
    }
    table_sort_descending(table, 0);
    g_autofree char *title =
        g_strdup_printf("CPU time by function, estimated from %s samples; a total needs frame pointers",
                        count_text(census.samples).text);
    report_table(report, "sampled", title, table,
                 census.samples < FEWEST_SAMPLES_IN_TEXT ? 0 : MIN(running, FUNCTIONS_IN_TEXT));
    if (census.samples >= FEWEST_SAMPLES_IN_TEXT)
        report_unsampled(analysis, report, census.samples * period_ns);
}
