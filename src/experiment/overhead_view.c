#include "analysis/costs/cores.h"
#include "experiment/views.h"

enum {
    POINTS_IN_TEXT = 40,
    FIRST_RATIO = 7
};

Overhead limiting_overhead(const StudyPoint *point) {
    if (!point->baseline)
        return OVERHEAD_COUNT;
    double noise = hypot(fmax(point->noise, 0), fmax(point->baseline->noise, 0)) * (1 + point->ratio);
    if (point->ratio < fmax(LEAST_RATIO_THAT_MATTERS, 2 * noise))
        return OVERHEAD_COUNT;
    Overhead largest = 0;
    for (Overhead overhead = 0; overhead < OVERHEAD_COUNT; overhead++)
        largest = point->ratios[overhead] > point->ratios[largest] ? overhead : largest;
    return largest;
}

/* For text, where an exponent would make a column of ratios hard to scan. */
static Table *rounded(const Table *table) {
    Table *copy = table_new(table->columns, table->column_count);
    for (size_t row = 0; row < table_row_count(table); row++) {
        table_add(copy, table_row(table, row));
        for (size_t column = FIRST_RATIO; column < FIRST_RATIO + OVERHEAD_COUNT; column++) {
            Value *value = &table_row(copy, row)[column];
            value->real = round(value->real * 1000) / 1000 + 0.0;
        }
    }
    return copy;
}

void overhead_view(const Study *study, Report *report) {
#define X(NAME, column, words) {column, UNIT_REAL},
    static const Column columns[] = {{"point", UNIT_TEXT},       {"p", UNIT_COUNT},
                                     {"runs", UNIT_COUNT},       {"time", UNIT_DURATION},
                                     {"noise", UNIT_SHARE},      {"speedup", UNIT_REAL},
                                     {"efficiency", UNIT_SHARE}, OVERHEADS(X){"marks", UNIT_TEXT}};
#undef X
    Table *table = TABLE_NEW(columns);
    FOR_EACH_POINT (point, study) {
        g_autofree char *marks = marks_text(point->marks);
        Value row[G_N_ELEMENTS(columns)] = {text_value(point->label),
                                            integer_value(whole_ns(point_processors(point))),
                                            integer_value(point->runs->len),
                                            integer_value(whole_ns(point->mean.account.wall_ns)),
                                            real_if_finite(point->noise),
                                            real_if_finite(point->speedup),
                                            real_if_finite(point->speedup / point_processors(point))};
        for (Overhead overhead = 0; overhead < OVERHEAD_COUNT; overhead++)
            row[FIRST_RATIO + overhead] = real_if_finite(point->ratios[overhead]);
        row[FIRST_RATIO + OVERHEAD_COUNT] = text_value(marks);
        table_add(table, row);
    }
    report_line(report,
                "Each overhead is the processor time spent on it beyond the baseline's, as a ratio to the "
                "baseline's time, so speed-up = p / (1 + their sum).");
    report_table(report, NULL, "The mean of each point's runs:", rounded(table), POINTS_IN_TEXT);
    report_table(report, "points", NULL, table, 0);
}
