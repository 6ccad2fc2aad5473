#include "analysis/costs/cores.h"
#include "experiment/speedup_law.h"
#include "experiment/views.h"
#include "model/units.h"

enum {
    LAWS_IN_TEXT = 40
};

static void report_laws(const Table *forecasts, Report *report) {
    static const Column plain[] = {{"quantity", UNIT_TEXT}, {"error", UNIT_SHARE}, {"formula", UNIT_TEXT}};
    static const Column predicted[] = {{"quantity", UNIT_TEXT}, {"prediction", UNIT_REAL},
                                       {"low", UNIT_REAL},      {"high", UNIT_REAL},
                                       {"error", UNIT_SHARE},   {"formula", UNIT_TEXT}};
    bool predicts =
        table_row_count(forecasts) > 0 && table_row(forecasts, 0)[FORECAST_PREDICTION].type != VALUE_NULL;
    Table *table = predicts ? TABLE_NEW(predicted) : TABLE_NEW(plain);
    Table *whole = table_new(forecasts->columns, forecasts->column_count);
    g_autoptr(GPtrArray) doubts = g_ptr_array_new();
    for (size_t i = 0; i < table_row_count(forecasts); i++) {
        const Value *row = table_row(forecasts, i);
        table_add(whole, row);
        g_autoptr(GString) name = g_string_new(NULL);
        g_string_printf(name, "%s: %s", row[FORECAST_REGION].text, row[FORECAST_METRIC].text);
        if (row[FORECAST_DOUBT].type != VALUE_NULL) {
            guint position = doubts->len;
            if (!g_ptr_array_find_with_equal_func(doubts, row[FORECAST_DOUBT].text, g_str_equal, &position))
                g_ptr_array_add(doubts, (char *)row[FORECAST_DOUBT].text);
            g_string_append_printf(name, " [%u]", position + 1);
        }
        if (predicts)
            TABLE_ADD(table, text_value(name->str), row[FORECAST_PREDICTION], row[FORECAST_LOW],
                      row[FORECAST_HIGH], row[FORECAST_ERROR], row[FORECAST_FORMULA]);
        else
            TABLE_ADD(table, text_value(name->str), row[FORECAST_ERROR], row[FORECAST_FORMULA]);
    }
    report_table(report, NULL,
                 "Against the parameters, with times in seconds and a phase's figures for one worker:", table,
                 LAWS_IN_TEXT);
    report_table(report, "laws", NULL, whole, 0);
    for (guint i = 0; i < doubts->len; i++)
        report_line(report, "[%u] The data cannot support this: %s.", i + 1, (char *)doubts->pdata[i]);
}

static void report_phase_laws(const GPtrArray *charts, Report *report) {
    static const Column columns[] = {{"phase", UNIT_TEXT},  {"metric", UNIT_TEXT},  {"against", UNIT_TEXT},
                                     {"error", UNIT_SHARE}, {"formula", UNIT_TEXT}, {"doubt", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < charts->len; i++) {
        const Chart *chart = charts->pdata[i];
        if (chart->is_of_phase)
            TABLE_ADD(table, text_value(chart->region), text_value(chart->metric), text_value(chart->against),
                      real_if_finite(chart->error), text_value(chart->formula),
                      text_value(chart->doubt ?: ""));
    }
    report_table(report, "phase_laws", "One pass through a phase, against its own counts:", table,
                 LAWS_IN_TEXT);
}

static void report_sending(const Study *study, Report *report) {
    static const Column columns[] = {
        {"phase", UNIT_TEXT}, {"latency", UNIT_DURATION}, {"ns_per_quantum", UNIT_REAL}};
    Table *table = TABLE_NEW(columns);
    FOR_EACH_ROW (const StudyPhase, phase, study->phases) {
        SendingCost cost;
        if (overhead_of_kind(phase->kind) == OVERHEAD_COMMUNICATION && sending_cost(study, phase, &cost))
            TABLE_ADD(table, text_value(phase->name), integer_value(whole_ns(cost.latency_ns)),
                      real_value(cost.per_quantum_ns));
    }
    report_table(report, "sending", "What it costs to communicate once, and each quantum on top:", table,
                 LAWS_IN_TEXT);
}

static void warn_of_few_values(const Study *study, Report *report) {
    for (guint axis = 0; axis < study->axes->len; axis++) {
        guint count = study_value_count(study, axis);
        if (study_varies(study, axis) && count < FEWEST_VALUES)
            report_line(
                report,
                "%s has only %u value%s in runs that had their cores, so the formulas do not show how "
                "anything grows with it. That takes %d or more.",
                (char *)study->axes->pdata[axis], count, plural(count), FEWEST_VALUES);
    }
}

void function_view(const Study *study, const GPtrArray *charts, const Table *forecasts, Report *report) {
    warn_of_few_values(study, report);
    if (forecasts)
        report_laws(forecasts, report);
    else
        report_line(report, "More than %d parameters vary, which is too many for a formula.", MOST_VARIED);
    report_phase_laws(charts, report);
    report_sending(study, report);
}

void predict_speedup(const Study *study, const StudyPoint *focus, const Setting *at, Report *report) {
    g_autoptr(SpeedupLaw) law = speedup_law_fit(study);
    if (!law)
        return;
    double place[MOST_PARAMETERS];
    memcpy(place, focus->at, sizeof place);
    for (guint i = 0, axis; i < at->values->len; i++) {
        if (g_ptr_array_find_with_equal_func(study->axes, at->names->pdata[i], g_str_equal, &axis))
            place[axis] = g_array_index(at->values, double, i);
    }
    g_autofree char *label = place_label(study, place);
    Forecast forecast = speedup_forecast(law, place);
    g_autofree char *doubt = forecast.doubt;
    if (doubt)
        report_line(report, "The data cannot support a prediction of the speed-up at %s: %s.", label, doubt);
    else
        report_line(report, "The speed-up at %s is predicted to be %.3g, likely between %.3g and %.3g.",
                    label, forecast.value, forecast.low, forecast.high);
    report_value(report, "speedup", real_if_finite(doubt ? NAN : forecast.value));
}
