/* The interpretation's frame: what it rests on, the speed-up, and what limits each point. */
#include "analysis/costs/cores.h"
#include "experiment/recipe.h"
#include "experiment/views.h"
#include "model/units.h"

enum {
    POINTS_IN_TEXT = 24
};

#define MOST_NOISE_IF_STEADY 0.05
#define MOST_DENIED_FOR_OUTLOOK 0.1 /* of the processors' time */

static void warn_of_runs(const Study *study, Report *report) {
    guint failed = 0;
    guint crowded = 0;
    int64_t cores = 0;
    const RunRecord *first = study->runs->pdata[0];
    bool has_other_hosts = false;
    const char *recipe = NULL;
    for (guint i = 0; i < study->runs->len; i++) {
        const RunRecord *run = study->runs->pdata[i];
        failed += (run->marks & MARK_FAILED) != 0;
        crowded += (run->marks & (MARK_FAILED | MARK_CROWDED)) == MARK_CROWDED;
        cores = run->marks & MARK_CROWDED ? run->cores : cores;
        has_other_hosts |= !g_str_equal(run->host, first->host);
        if (!recipe && !run->is_baseline && !(run->marks & MARK_FAILED))
            recipe = run_recipe(run);
    }
    if (failed > 0)
        report_line(report, "%u of the %u runs failed, and no view counts them.", failed, study->runs->len);
    if (crowded > 0)
        report_line(
            report,
            "%u run%s had more processors than the machine's %s core%s. That measures the machine and "
            "not the program, so no formula or conclusion rests on %s.",
            crowded, plural(crowded), count_text(cores).text, plural(cores), crowded == 1 ? "it" : "them");
    if (has_other_hosts)
        report_line(report, "The runs come from several hosts, and their times are compared as they are.");
    if (has_other_recipe(study->runs, false, recipe))
        report_line(report, "The runs come from several commands or builds, so they may not be comparable.");
}

static void warn_of_point(const StudyPoint *point, Report *report) {
    int64_t marks = point->marks | point->baseline->marks;
    double noise = hypot(fmax(point->noise, 0), fmax(point->baseline->noise, 0));
    if (marks & MARK_DISTURBED)
        report_line(report,
                    "These runs were kept from their cores for over a tenth of their time, by other programs "
                    "or by extra threads of their own, so the figures are rough.");
    if (marks & MARK_PERTURBED)
        report_line(report,
                    "Tracing may have slowed these runs by over 5%%, or lost events. Use a larger problem, "
                    "or sweep with --record '--budget 2%%'.");
    if (isnan(point->noise) || isnan(point->baseline->noise))
        report_line(report, "This rests on a single run, so its noise is unknown.");
    else if (noise > MOST_NOISE_IF_STEADY)
        report_line(report,
                    "The runs vary, so this speed-up is uncertain by about %s; more repeats would help.",
                    share_text(2 * noise).text);
    double spare = point->mean.account.ns[OVERHEAD_IDLING] / point->mean.account.wall_ns;
    if (spare < -0.05 * point_processors(point))
        report_line(
            report,
            "The program kept %.1f processors busy, more than it was given, so its idling is negative.",
            point_processors(point) - spare);
}

/* Says why not, if there is nothing to interpret. */
static bool can_interpret(const Study *study, const StudyPoint *focus, Report *report) {
    const char *processors = study->axes->pdata[PROCESSORS_AXIS];
    if (!focus)
        report_line(report, "No run succeeded, so there is nothing to interpret.");
    else if (point_processors(focus) == 1)
        report_line(report,
                    "A speed-up needs runs with more than one processor, as from weft sweep -p %s=1,2,4.",
                    processors);
    else if (!point_is_fair(focus))
        report_line(
            report,
            "The runs at %s did not have a core for each processor, so they say nothing of how the program "
            "scales. Use fewer, or a larger machine.",
            focus->label);
    else if (!focus->baseline)
        report_line(
            report,
            "There is no sequential run to compare %s with. Add one with %s=1, or a sequential program "
            "with weft sweep --baseline.",
            focus->label, processors);
    else
        return true;
    return false;
}

static void report_limits(const Study *study, Report *report) {
    static const Column columns[] = {
        {"point", UNIT_TEXT}, {"speedup", UNIT_REAL}, {"efficiency", UNIT_SHARE}, {"limit", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    FOR_EACH_POINT (point, study) {
        Overhead limit = limiting_overhead(point);
        if (point_is_fair(point) && point->baseline && point_processors(point) > 1)
            TABLE_ADD(table, text_value(point->label), real_value(point->speedup),
                      real_value(point->speedup / point_processors(point)),
                      text_value(limit < OVERHEAD_COUNT ? overhead_words(limit) : "none stands out"));
    }
    report_table(report, "limits", "The largest overhead at each point:", table,
                 table_row_count(table) > 1 ? POINTS_IN_TEXT : 0);
}

void interpretation_view(const Study *study, const StudyPoint *focus, double efficiency, Report *report) {
    if (!can_interpret(study, focus, report)) {
        warn_of_runs(study, report);
        return;
    }
    report_line(report, "At %s the speed-up is %.3g, an efficiency of %s: %s against %s for %s.",
                focus->label, focus->speedup, share_text(focus->speedup / point_processors(focus)).text,
                duration_text(whole_ns(focus->mean.account.wall_ns)).text,
                duration_text(whole_ns(focus->baseline->mean.account.wall_ns)).text,
                focus->baseline->is_baseline ? "the sequential program" : "one processor");
    report_value(report, "point", text_value(focus->label));
    report_value(report, "speedup", real_value(focus->speedup));
    warn_of_point(focus, report);
    warn_of_runs(study, report);
    interpret_overheads(study, focus, report);
    if (fabs(focus->ratios[OVERHEAD_NO_CORE]) > MOST_DENIED_FOR_OUTLOOK * (1 + focus->ratio)) {
        report_line(report,
                    "Until the threads have their cores, these runs cannot tell how far the program scales.");
    } else {
        interpret_processors(study, focus, report);
        interpret_size(study, focus, efficiency, report);
    }
    report_limits(study, report);
}
