#include "analysis/findings/remedies.h"

#include "analysis/events/samples.h"
#include "analysis/events/states.h"
#include "model/units.h"

#define LEAST_SHARE_OF_OTHERS 0.15

void add_with_gain(const Trace *trace, GArray *findings, Finding finding, const char *change,
                   int64_t predicted_ns) {
    finding.predicted_ns = CLAMP(predicted_ns, 1, MAX(trace->end_ns, 1));
    g_autofree char *remedy = finding.remedy;
    finding.remedy =
        g_strdup_printf("%s %s: %s -> about %s.", remedy, change, duration_text(trace->end_ns).text,
                        duration_text(finding.predicted_ns).text);
    g_array_append_val(findings, finding);
}

char *other_programs_text(const Trace *trace) {
    double cpus = (double)other_programs_ns(trace) / (double)MAX(trace->end_ns, 1);
    double all = (double)trace_fact_number(trace, FACT_CPUS, 1);
    return cpus > LEAST_SHARE_OF_OTHERS * all
               ? g_strdup_printf("other programs took about %.1f CPUs", MIN(cpus, all))
               : NULL;
}

char *function_text(const char *name) {
    return name_is_module(name)
               ? g_strdup_printf("%.*s (which has no symbols)", (int)strlen(name) - 2, name + 1)
               : g_strdup(name);
}

char *name_and_line(const Trace *trace, const char *name, uint32_t site) {
    const Site *place = trace_site(trace, site);
    g_autofree char *file = g_path_get_basename(place->file);
    /* The name of an OpenMP region holds its place already. */
    return *place->file && !strstr(name, file)
               ? g_strdup_printf("%s (%s:%" G_GINT64_FORMAT ")", name, file, place->line)
               : g_strdup(name);
}
