/* How far a program will scale: where more processors stop paying, and the size that holds an efficiency. */
#include "analysis/costs/cores.h"
#include "experiment/speedup_law.h"
#include "experiment/views.h"
#include "model/units.h"

enum {
    FARTHEST_PROCESSORS = 64, /* times the most that were measured */
    FARTHEST_SIZE = 100,
    STEPS_PER_DOUBLING = 16,
    SIZES_IN_TEXT = 12
};

/* Processors pay while twice as many make the run this much faster. */
#define LEAST_GAIN_THAT_PAYS 1.1
#define PAYING_TEXT "twice as many gain under 10%"

static GPtrArray *points_along(const Study *study, const StudyPoint *through, guint axis) {
    GPtrArray *line = g_ptr_array_new();
    FOR_EACH_POINT (point, study) {
        if (point_is_fair(point) && points_in_line(study, point, through, axis))
            g_ptr_array_add(line, point);
    }
    return line;
}

/* The first point that no later one improves on enough, or null. */
static const StudyPoint *measured_plateau(const GPtrArray *line) {
    for (guint i = 0; i + 1 < line->len; i++) {
        const StudyPoint *point = line->pdata[i];
        bool pays = false;
        for (guint later = i + 1; later < line->len; later++) {
            const StudyPoint *other = line->pdata[later];
            double doublings = log2(point_processors(other) / point_processors(point));
            pays |= point->mean.account.wall_ns / other->mean.account.wall_ns >=
                    pow(LEAST_GAIN_THAT_PAYS, doublings);
        }
        if (!pays)
            return point;
    }
    return NULL;
}

static void report_plateau(Report *report, double processors, const char *basis) {
    report_value(report, "paying_processors", real_if_finite(processors));
    report_value(report, "paying_basis", text_value(basis));
}

/* Amdahl's law through one point: the overhead is taken to grow with the processors beyond the first. */
static void guess_plateau(const StudyPoint *focus, guint values, const char *name, Report *report) {
    double serial = focus->ratio / (point_processors(focus) - 1);
    g_autofree char *lack = g_strdup_printf("With only %u value%s of %s, the data cannot tell where more "
                                            "processors stop paying; that takes %d or more.",
                                            values, plural(values), name, FEWEST_VALUES);
    if (limiting_overhead(focus) == OVERHEAD_COUNT || serial >= 1) {
        report_line(report, "%s", lack);
        report_plateau(report, NAN, NULL);
        return;
    }
    double processors =
        ceil((1 - LEAST_GAIN_THAT_PAYS / 2) / (LEAST_GAIN_THAT_PAYS - 1) * (1 - serial) / serial);
    report_line(
        report,
        "%s As a guess, if the overhead grows as that of serial code does, it is near %s=%.0f, and the "
        "speed-up never passes %.3g.",
        lack, name, processors, 1 / serial);
    report_plateau(report, processors, "guessed");
}

static double gain_at(const Law *law, double processors) {
    return law_value(law, &processors) / law_value(law, &(double){2 * processors});
}

static void predict_plateau(const Study *study, const GPtrArray *line, const StudyPoint *focus,
                            const char *name, Report *report) {
    g_autoptr(Measurements) measurements = measurements_new();
    measurements_add_parameter(measurements, name, NULL);
    for (guint i = 0; i < line->len; i++) {
        const StudyPoint *point = line->pdata[i];
        for (guint run = 0; point_shapes_time(study, point) && run < point->runs->len; run++)
            measurements_add(measurements, "", "", point->at, point->of_runs[run].account.wall_ns, NULL);
    }
    g_autoptr(Law) law = law_fit(measurements, measurements->series->pdata[0], NULL);
    double most = point_processors(line->pdata[line->len - 1]);
    double processors = ceil(most / 2);
    double supported = most;
    g_autofree char *doubt = NULL;
    while (!(doubt = law_forecast(law, &processors).doubt) && processors < FARTHEST_PROCESSORS * most &&
           gain_at(law, processors) >= LEAST_GAIN_THAT_PAYS) {
        supported = fmax(supported, processors);
        processors = ceil(processors * exp2(1.0 / STEPS_PER_DOUBLING));
    }
    bool is_found = !doubt && processors < FARTHEST_PROCESSORS * most;
    Forecast forecast = is_found ? law_forecast(law, &processors) : (Forecast){0};
    double base_ns = focus->baseline->mean.account.wall_ns;
    if (is_found)
        report_line(
            report,
            "More processors should stop paying at about %s=%.0f, where %s. The speed-up there is predicted "
            "to be %.3g, likely between %.3g and %.3g.",
            name, processors, PAYING_TEXT, base_ns / forecast.value, base_ns / forecast.high,
            base_ns / forecast.low);
    else if (doubt)
        report_line(report,
                    "More processors %s up to %s=%.0f. Beyond that the data cannot support a prediction: %s.",
                    supported > most ? "should pay" : "paid", name, supported, doubt);
    else
        report_line(report,
                    "More processors should pay at least up to %s=%.0f, which is as far as Weft predicts.",
                    name, FARTHEST_PROCESSORS * most);
    report_plateau(report, is_found ? processors : NAN, is_found ? "predicted" : NULL);
}

void interpret_processors(const Study *study, const StudyPoint *focus, Report *report) {
    const char *name = study->axes->pdata[PROCESSORS_AXIS];
    g_autoptr(GPtrArray) line = points_along(study, focus, PROCESSORS_AXIS);
    const StudyPoint *plateau = measured_plateau(line);
    if (plateau) {
        report_line(report, "More processors stop paying at %s=%.0f: in the runs beyond it, %s.", name,
                    point_processors(plateau), PAYING_TEXT);
        report_plateau(report, point_processors(plateau), "measured");
    } else if (line->len < FEWEST_VALUES) {
        guess_plateau(focus, line->len, name, report);
    } else {
        predict_plateau(study, line, focus, name, report);
    }
}

typedef struct Need {
    double size; /* NAN if none is known to do */
    const char *basis;
    char *note; /* or null */
} Need;

typedef struct Sizing {
    const Study *study;
    const StudyPoint *focus;
    double ratio;          /* the most that the overheads may add up to */
    const SpeedupLaw *law; /* or null */
} Sizing;

/* Between two measured sizes, the ratio is taken to follow a power of the size. */
static Need measured_need(const Sizing *sizing, const GPtrArray *line) {
    const StudyPoint *good = NULL;
    for (guint i = line->len; i-- > 0;) {
        const StudyPoint *point = line->pdata[i];
        if (point->ratio <= sizing->ratio) {
            good = point;
        } else if (point->baseline && good) {
            double part = good->ratio > 0
                              ? log(point->ratio / sizing->ratio) / log(point->ratio / good->ratio)
                              : (point->ratio - sizing->ratio) / (point->ratio - good->ratio);
            double from = point->at[SIZE_AXIS];
            double to = good->at[SIZE_AXIS];
            return (Need){from > 0 ? from * pow(to / from, part) : from + (to - from) * part, "measured"};
        } else if (point->baseline) {
            break;
        }
    }
    return good ? (Need){good->at[SIZE_AXIS], "measured", g_strdup("or less")} : (Need){NAN};
}

static Need predicted_need(const Sizing *sizing, double processors, double smallest, double largest) {
    if (!sizing->law || !(smallest > 0))
        return (Need){NAN, NULL, g_strdup("not reached at the sizes measured")};
    double at[MOST_PARAMETERS];
    memcpy(at, sizing->focus->at, sizeof at);
    at[PROCESSORS_AXIS] = processors;
    at[SIZE_AXIS] = smallest;
    double farthest = FARTHEST_SIZE * largest;
    while (at[SIZE_AXIS] < farthest && speedup_value(sizing->law, at) < processors / (1 + sizing->ratio))
        at[SIZE_AXIS] *= exp2(1.0 / STEPS_PER_DOUBLING);
    bool is_reached = at[SIZE_AXIS] < farthest;
    at[SIZE_AXIS] = is_reached ? at[SIZE_AXIS] : 4 * largest;
    Forecast forecast = speedup_forecast(sizing->law, at);
    g_autofree char *doubt = forecast.doubt;
    if (doubt)
        return (Need){NAN, NULL, g_strconcat("unknown: ", doubt, NULL)};
    if (is_reached)
        return (Need){at[SIZE_AXIS], "predicted"};
    return (Need){NAN, "predicted",
                  g_strdup_printf("out of reach: 4 times the largest size gives about %s",
                                  share_text(forecast.value / processors).text)};
}

static void add_need(Table *table, double processors, Need need) {
    g_autofree char *rounded = g_strdup_printf("%.2g", need.size);
    double size = g_ascii_strtod(rounded, NULL);
    TABLE_ADD(table, integer_value(whole_ns(processors)),
              size >= 10 && size < 1e18 ? integer_value((int64_t)size) : real_if_finite(size),
              text_value(need.basis), text_value(need.note ?: ""));
    g_free(need.note);
}

static Table *needs_table(const Sizing *sizing, const GPtrArray *sizes) {
    static const Column columns[] = {
        {"p", UNIT_COUNT}, {"size", UNIT_COUNT}, {"basis", UNIT_TEXT}, {"note", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    double smallest = ((const StudyPoint *)sizes->pdata[0])->at[SIZE_AXIS];
    double largest = ((const StudyPoint *)sizes->pdata[sizes->len - 1])->at[SIZE_AXIS];
    g_autoptr(GPtrArray) counts = points_along(sizing->study, sizing->focus, PROCESSORS_AXIS);
    double most = 1;
    for (guint i = 0; i < counts->len; i++) {
        most = point_processors(counts->pdata[i]);
        if (most == 1)
            continue;
        g_autoptr(GPtrArray) line = points_along(sizing->study, counts->pdata[i], SIZE_AXIS);
        Need need = measured_need(sizing, line);
        add_need(table, most, need.basis ? need : predicted_need(sizing, most, largest, largest));
    }
    for (int times = 2; counts->len >= FEWEST_VALUES && times <= 4; times *= 2)
        add_need(table, times * most, predicted_need(sizing, times * most, smallest, largest));
    return table;
}

void interpret_size(const Study *study, const StudyPoint *focus, double efficiency, Report *report) {
    g_autoptr(GPtrArray) sizes = study->axes->len > SIZE_AXIS ? points_along(study, focus, SIZE_AXIS) : NULL;
    if (!sizes || sizes->len < 2) {
        report_line(report,
                    "To learn how large the problem must be for an efficiency of %s, vary its size W too.",
                    share_text(efficiency).text);
        return;
    }
    g_autoptr(SpeedupLaw) law = speedup_law_fit(study);
    Sizing sizing = {study, focus, 1 / efficiency - 1, law};
    g_autofree char *title =
        g_strdup_printf("The size %s that holds an efficiency of %s:", (char *)study->axes->pdata[SIZE_AXIS],
                        share_text(efficiency).text);
    report_table(report, "sizes", title, needs_table(&sizing, sizes), SIZES_IN_TEXT);
}
