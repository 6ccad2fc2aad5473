/* Which overhead limits a point, what is behind it, and what to try. */
#include "analysis/costs/cores.h"
#include "experiment/idling.h"
#include "experiment/views.h"
#include "model/units.h"

enum {
    CAUSES_IN_TEXT = 10,
    MOST_REMEDIES_FOR_IDLING = 2
};

#define LEAST_SHARE_TO_MEND 0.2 /* of all the overhead, or of the idling */
#define LEAST_SHARE_LISTED 0.02
#define LEAST_SHARE_IF_SERIAL 0.9
#define LEAST_LEAD_IF_UNEVEN 1.1

typedef struct Culprit {
    const char *kind;
    const char *name;
    double ns;
} Culprit;

typedef struct Inquiry {
    const Study *study;
    const StudyPoint *point;
    Report *report;
    GArray *culprits; /* of the idling, the costliest first */
    double culprits_ns;
    Table *remedies;
} Inquiry;

static void add_causes(GArray *culprits, const StudyPoint *point, double sign) {
    for (guint i = 0; i < point->runs->len; i++) {
        FOR_EACH_ROW (const RunCause, cause, ((const RunRecord *)point->runs->pdata[i])->causes) {
            Culprit *known = NULL;
            FOR_EACH_ROW (Culprit, culprit, culprits) {
                if (g_str_equal(culprit->name, cause->name) && g_str_equal(culprit->kind, cause->kind))
                    known = culprit;
            }
            Culprit more = {cause->kind, cause->name, sign * (double)cause->ns / point->runs->len};
            if (known)
                known->ns += more.ns;
            else if (!g_str_equal(cause->kind, CAUSE_NO_CORE))
                g_array_append_val(culprits, more);
        }
    }
}

static int compare_culprits(const void *a, const void *b) {
    return (((const Culprit *)a)->ns < ((const Culprit *)b)->ns) -
           (((const Culprit *)a)->ns > ((const Culprit *)b)->ns);
}

static void find_culprits(Inquiry *inquiry) {
    GArray *culprits = inquiry->culprits;
    add_causes(culprits, inquiry->point, 1);
    add_causes(culprits, inquiry->point->baseline, -1);
    g_array_sort(culprits, compare_culprits);
    while (culprits->len > 0 && g_array_index(culprits, Culprit, culprits->len - 1).ns < 1)
        g_array_set_size(culprits, culprits->len - 1);
    FOR_EACH_ROW (const Culprit, culprit, culprits)
        inquiry->culprits_ns += culprit->ns;
}

static G_GNUC_PRINTF(3, 4) void suggest(const Inquiry *inquiry, const char *subject, const char *format,
                                        ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    TABLE_ADD(inquiry->remedies, text_value(subject), text_value(text));
}

static void mend_idle_phase(const Inquiry *inquiry, const char *name) {
    int index = study_phase(inquiry->study, name, NULL);
    const PhaseCost *cost = index < 0 ? &(PhaseCost){0} : &inquiry->point->mean.phases[index];
    double even_ns = cost->busy_ns / point_processors(inquiry->point);
    if (cost->busy_ns <= 0)
        suggest(inquiry, name,
                "The others wait while a worker is in %s. Shorten it, or let them go on meanwhile.", name);
    else if (cost->most_ns >= LEAST_SHARE_IF_SERIAL * cost->busy_ns)
        suggest(
            inquiry, name,
            "%s is serial: one worker does it, for %s. Share it among the workers, shorten it, or overlap it "
            "with other work.",
            name, duration_text(whole_ns(cost->most_ns)).text);
    else if (cost->most_ns >= LEAST_LEAD_IF_UNEVEN * even_ns)
        suggest(inquiry, name,
                "%s is uneven: its busiest worker takes %s, where an even share is %s. Balance it, or hand "
                "it out "
                "in small pieces on demand.",
                name, duration_text(whole_ns(cost->most_ns)).text, duration_text(whole_ns(even_ns)).text);
    else
        suggest(
            inquiry, name,
            "The workers have equal shares of %s in all, but not at the same moments. Let them wait for each "
            "other less often, or even out each step.",
            name);
}

static void mend_idling(const Inquiry *inquiry) {
    for (guint i = 0; i < MIN(inquiry->culprits->len, MOST_REMEDIES_FOR_IDLING); i++) {
        const Culprit *culprit = &g_array_index(inquiry->culprits, Culprit, i);
        const char *name = culprit->name;
        if (i > 0 && culprit->ns < LEAST_SHARE_TO_MEND * inquiry->culprits_ns)
            break;
        if (g_str_equal(culprit->kind, CAUSE_PHASE))
            mend_idle_phase(inquiry, name);
        else if (g_str_equal(culprit->kind, CAUSE_LOCK))
            suggest(inquiry, name,
                    "Workers queue for the lock %s. Hold it for less time, or give each its own data.", name);
        else if (g_str_equal(culprit->kind, CAUSE_CODE))
            suggest(inquiry, name,
                    "%s runs while other processors have nothing to do. Spread it evenly over them, or "
                    "shorten it.",
                    name);
        else
            suggest(inquiry, name,
                    "Processors stand idle because of %s. More work between waits, or a larger problem, "
                    "makes that "
                    "count less.",
                    name);
    }
}

static void report_culprits(const Inquiry *inquiry, bool matters) {
    static const Column columns[] = {
        {"name", UNIT_TEXT}, {"kind", UNIT_TEXT}, {"time", UNIT_DURATION}, {"share", UNIT_SHARE}};
    Table *table = TABLE_NEW(columns);
    FOR_EACH_ROW (const Culprit, culprit, inquiry->culprits) {
        if (culprit->ns >= LEAST_SHARE_LISTED * inquiry->culprits_ns)
            TABLE_ADD(table, text_value(culprit->name), text_value(culprit->kind),
                      integer_value(whole_ns(culprit->ns)), real_value(culprit->ns / inquiry->culprits_ns));
    }
    report_table(inquiry->report, "idling", "What the idle processors were waiting for:", table,
                 matters ? CAUSES_IN_TEXT : 0);
}

/* The phase of an overhead's kind that grew most over the baseline, or -1. */
static int grown_phase(const Inquiry *inquiry, Overhead overhead) {
    int most = -1;
    double most_ns = 0;
    for (guint i = 0; i < inquiry->study->phases->len; i++) {
        double ns = inquiry->point->mean.phases[i].busy_ns - inquiry->point->baseline->mean.phases[i].busy_ns;
        if (overhead_of_kind(g_array_index(inquiry->study->phases, StudyPhase, i).kind) == overhead &&
            ns > most_ns) {
            most = (int)i;
            most_ns = ns;
        }
    }
    return most;
}

static bool baseline_has_phases(const Inquiry *inquiry) {
    for (guint i = 0; i < inquiry->study->phases->len; i++) {
        if (g_array_index(inquiry->study->phases, StudyPhase, i).is_marked &&
            inquiry->point->baseline->mean.phases[i].times > 0)
            return true;
    }
    return false;
}

static void mend_work(const Inquiry *inquiry, const StudyPhase *phase, const PhaseCost *now,
                      const PhaseCost *before) {
    double growth = now->busy_ns / before->busy_ns - 1;
    double more_operations = now->operations / before->operations - 1;
    const char *name = phase->name;
    if (!phase->is_marked || !baseline_has_phases(inquiry))
        suggest(inquiry, overhead_words(OVERHEAD_WORK),
                "The workers together are busy for longer than the baseline. Look for work that each "
                "repeats, for "
                "spinning, and for data that they share; weft diff on two traces shows which code grew.");
    else if (before->busy_ns <= 0)
        suggest(inquiry, name, "%s is work that the baseline does without. Make it cheaper, or rarer.", name);
    else if (isfinite(more_operations) && more_operations < growth / 2)
        suggest(inquiry, name,
                "Each operation of %s takes %s longer than in the baseline. Look for cache lines that the "
                "workers "
                "share, and at the memory's bandwidth.",
                name, share_text((1 + growth) / (1 + more_operations) - 1).text);
    else
        suggest(inquiry, name,
                "The workers together do %s more of %s than the baseline. Look for work that each repeats.",
                share_text(growth).text, name);
}

static void mend_communication(const Inquiry *inquiry, const StudyPhase *phase, const PhaseCost *now) {
    SendingCost cost;
    const char *remedy = !sending_cost(inquiry->study, phase, &cost) ? "Send less, or less often."
                         : cost.latency_ns * now->times > now->busy_ns / 2
                             ? "Most of that is latency: send fewer "
                               "and larger messages."
                             : "Most of that grows with the data: send "
                               "less, or overlap it with work.";
    suggest(inquiry, phase->name, "%s takes %s of processor time. %s", phase->name,
            duration_text(whole_ns(now->busy_ns)).text, remedy);
}

static void mend(const Inquiry *inquiry, Overhead overhead) {
    int index = grown_phase(inquiry, overhead);
    const StudyPhase *phase = index < 0 ? NULL : &g_array_index(inquiry->study->phases, StudyPhase, index);
    const PhaseCost *now = phase ? &inquiry->point->mean.phases[index] : NULL;
    if (overhead == OVERHEAD_IDLING)
        mend_idling(inquiry);
    else if (overhead == OVERHEAD_NO_CORE)
        suggest(inquiry, overhead_words(overhead),
                "Threads were ready and had no core. Measure on a quiet machine, with no more busy threads "
                "than cores.");
    else if (phase && overhead == OVERHEAD_WORK)
        mend_work(inquiry, phase, now, &inquiry->point->baseline->mean.phases[index]);
    else if (phase && overhead == OVERHEAD_COMMUNICATION)
        mend_communication(inquiry, phase, now);
    else if (phase)
        suggest(inquiry, phase->name,
                "%s takes %s of processor time to divide the problem. Divide it more coarsely, or let the "
                "workers "
                "take their parts where they lie.",
                phase->name, duration_text(whole_ns(now->busy_ns)).text);
}

static void report_limit(const Inquiry *inquiry, Overhead limit) {
    const StudyPoint *point = inquiry->point;
    Report *report = inquiry->report;
    double rest = fmax(point->ratio - (limit < OVERHEAD_COUNT ? point->ratios[limit] : 0), 0);
    report_value(report, "limit", text_value(limit < OVERHEAD_COUNT ? overhead_words(limit) : NULL));
    if (limit < OVERHEAD_COUNT)
        report_line(report,
                    "What limits it most is %s, which adds %s to the sequential time; the rest adds %s. "
                    "Without it the "
                    "speed-up would be %.3g.",
                    overhead_words(limit), share_text(point->ratios[limit]).text, share_text(rest).text,
                    point_processors(point) / (1 + rest));
    else if (point->ratios[OVERHEAD_NO_CORE] < -LEAST_RATIO_THAT_MATTERS)
        report_line(report,
                    "The baseline waited longer for its core than these runs did, which flatters them.");
    else if (point->ratio < -LEAST_RATIO_THAT_MATTERS)
        report_line(report,
                    "That is more than the processors alone explain. Smaller shares may fit the caches "
                    "better, or the baseline does more than it needs to.");
    else
        report_line(report, "No overhead stands out: together they add %s to the sequential time%s.",
                    share_text(rest).text,
                    point->ratio < LEAST_RATIO_THAT_MATTERS ? "" : ", which is within the runs' noise");
}

void interpret_overheads(const Study *study, const StudyPoint *focus, Report *report) {
    static const Column columns[] = {{"subject", UNIT_TEXT}, {"text", UNIT_TEXT}};
    g_autoptr(GArray) culprits = g_array_new(FALSE, FALSE, sizeof(Culprit));
    Inquiry inquiry = {study, focus, report, culprits, .remedies = TABLE_NEW(columns)};
    find_culprits(&inquiry);
    Overhead limit = limiting_overhead(focus);
    report_limit(&inquiry, limit);
    double least =
        limit < OVERHEAD_COUNT
            ? fmin(fmax(LEAST_SHARE_TO_MEND * focus->ratio, LEAST_RATIO_THAT_MATTERS), focus->ratios[limit])
            : INFINITY;
    if (limit < OVERHEAD_COUNT)
        mend(&inquiry, limit);
    for (Overhead overhead = 0; overhead < OVERHEAD_COUNT; overhead++) {
        if (overhead != limit && focus->ratios[overhead] >= least)
            mend(&inquiry, overhead);
    }
    report_culprits(&inquiry, focus->ratios[OVERHEAD_IDLING] >= least);
    for (size_t i = 0; i < table_row_count(inquiry.remedies); i++)
        report_line(report, "To try: %s", table_row(inquiry.remedies, i)[1].text);
    report_table(report, "remedies", NULL, inquiry.remedies, 0);
}
