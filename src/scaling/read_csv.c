/* Decides what each column of a table is. docs/models.md gives the rules. */
#include "model/error.h"
#include "scaling/readers.h"
#include "scaling/sheet.h"

typedef enum Role {
    ROLE_IGNORED,
    ROLE_REGION,
    ROLE_METRIC_NAME,
    ROLE_VALUE, /* of the metric that its row names */
    ROLE_METRIC,
    ROLE_PARAMETER,
    ROLE_UNDECIDED /* numbers */
} Role;

typedef struct Layout {
    const Sheet *sheet;
    guint width;
    Role *roles;
} Layout;

static gboolean is_among(const char *cell, const char *const *names) {
    for (; names && *names; names++) {
        if (g_ascii_strcasecmp(cell, *names) == 0)
            return TRUE;
    }
    return FALSE;
}

#define IS_AMONG(cell, ...) is_among(cell, (const char *const[]){__VA_ARGS__, NULL})

static gboolean is_missing(const char *cell) {
    return IS_AMONG(cell, "", "-", "na", "n/a", "#n/a", "nan", "null", "none");
}

/* How many different rows are left with only this column and those of a role. */
static guint count_different(const Layout *layout, guint column, Role role) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint row = 1; row < layout->sheet->rows->len; row++) {
        GString *key = g_string_new(NULL);
        for (guint i = 0; i < layout->width; i++) {
            if (i == column || (layout->roles[i] == role && role != ROLE_IGNORED) ||
                (role == ROLE_PARAMETER && layout->roles[i] == ROLE_REGION))
                g_string_append_printf(key, "%s\n", sheet_cell(layout->sheet, row, i));
        }
        g_hash_table_add(seen, g_string_free(key, FALSE));
    }
    return g_hash_table_size(seen);
}

static gboolean repeats(const Layout *layout, guint column) {
    return 2 * count_different(layout, column, ROLE_IGNORED) < layout->sheet->rows->len;
}

/* The case may differ, unless another column has it exactly: t for threads is not T for time. */
static gboolean is_hinted(const Layout *layout, const char *name, TableHints hints) {
    for (const char *const *hint = hints.parameters; hint && *hint; hint++) {
        gboolean is_meant = g_ascii_strcasecmp(name, *hint) == 0;
        for (guint column = 0; is_meant && column < layout->width; column++)
            is_meant = !g_str_equal(sheet_cell(layout->sheet, 0, column), *hint);
        if (is_meant || g_str_equal(name, *hint))
            return TRUE;
    }
    return FALSE;
}

static Role role_by_itself(const Layout *layout, guint column, TableHints hints) {
    const char *name = sheet_cell(layout->sheet, 0, column);
    if (is_hinted(layout, name, hints))
        return ROLE_PARAMETER;
    if (IS_AMONG(name, "", "#", "rep", "repeat", "repetition", "run", "trial", "comment", "note", "notes",
                 "date", "timestamp", "id"))
        return ROLE_IGNORED;
    if (IS_AMONG(name, "region", "callpath"))
        return ROLE_REGION;
    if (IS_AMONG(name, "metric", "value"))
        return IS_AMONG(name, "value") ? ROLE_VALUE : ROLE_METRIC_NAME;
    guint numbers = 0;
    guint filled = 0;
    for (guint row = 1; row < layout->sheet->rows->len; row++) {
        numbers += looks_like_number(sheet_cell(layout->sheet, row, column));
        filled += !is_missing(sheet_cell(layout->sheet, row, column));
    }
    gboolean is_time = IS_AMONG(name, "time", "runtime", "seconds", "duration", "elapsed");
    if (2 * numbers > filled || (is_time && filled == 0))
        return is_time ? ROLE_METRIC : ROLE_UNDECIDED;
    return filled + 1 == layout->sheet->rows->len && repeats(layout, column) &&
                   count_different(layout, column, ROLE_IGNORED) > 1
               ? ROLE_REGION
               : ROLE_IGNORED;
}

static guint count_role(const Layout *layout, Role role) {
    guint count = 0;
    for (guint column = 0; column < layout->width; column++)
        count += layout->roles[column] == role;
    return count;
}

static Role decide(const Layout *layout, guint column, TableHints hints) {
    if (count_role(layout, ROLE_VALUE) > 0)
        return hints.lists_all ? ROLE_IGNORED : ROLE_PARAMETER;
    gboolean is_last = count_role(layout, ROLE_UNDECIDED) == 1 && count_role(layout, ROLE_METRIC) == 0;
    if (hints.lists_all || is_last)
        return ROLE_METRIC;
    if (count_role(layout, ROLE_PARAMETER) == 0)
        return ROLE_PARAMETER;
    gboolean is_new =
        count_different(layout, column, ROLE_PARAMETER) > count_different(layout, G_MAXUINT, ROLE_PARAMETER);
    return layout->roles[MAX(column, 1) - 1] != ROLE_METRIC && repeats(layout, column) && is_new
               ? ROLE_PARAMETER
               : ROLE_METRIC;
}

/* Its columns would be taken for regions and parameters, and its failed runs for measurements. */
static gboolean is_export_of_runs(const Sheet *sheet) {
    return IS_AMONG(sheet_cell(sheet, 0, 0), "id") && IS_AMONG(sheet_cell(sheet, 0, 1), "experiment") &&
           IS_AMONG(sheet_cell(sheet, 0, 2), "started", "parameters");
}

static gboolean is_summary(const char *label) {
    return IS_AMONG(label, "total", "sum", "mean", "average", "grand total");
}

/* Spreadsheets add such rows at the end. A region may have the same name, but then has several rows. */
static void drop_summaries(Sheet *sheet) {
    while (sheet->rows->len > 2 && is_summary(sheet_cell(sheet, sheet->rows->len - 1, 0))) {
        guint last = sheet->rows->len - 1;
        for (guint row = 1; row < last; row++) {
            if (g_str_equal(sheet_cell(sheet, row, 0), sheet_cell(sheet, last, 0)))
                return;
        }
        g_array_set_size(sheet->rows, last);
    }
}

static gboolean read_row(const Layout *layout, guint row, Measurements *measurements, GError **error) {
    const Sheet *sheet = layout->sheet;
    if (sheet_row(sheet, row)->count > layout->width)
        return fail(error, "line %zu has %u cells, and the header only %u%s", sheet_row(sheet, row)->line,
                    sheet_row(sheet, row)->count, layout->width,
                    sheet->separator == ',' ? "; a number with a comma in it needs quotes" : "");
    g_autoptr(GString) region = g_string_new(NULL);
    const char *metric = NULL;
    double at[MOST_PARAMETERS];
    for (guint column = 0, parameter = 0; column < layout->width; column++) {
        if (layout->roles[column] == ROLE_REGION)
            g_string_append_printf(region, "%s%s", region->len ? " " : "", sheet_cell(sheet, row, column));
        if (layout->roles[column] == ROLE_METRIC_NAME)
            metric = sheet_cell(sheet, row, column);
        if (layout->roles[column] == ROLE_PARAMETER &&
            !sheet_number(sheet, row, column, &at[parameter++], error))
            return FALSE;
    }
    for (guint column = 0; column < layout->width; column++) {
        double value;
        if ((layout->roles[column] != ROLE_VALUE && layout->roles[column] != ROLE_METRIC) ||
            is_missing(sheet_cell(sheet, row, column)))
            continue;
        if (!sheet_number(sheet, row, column, &value, error))
            return FALSE;
        gboolean is_named = metric && count_role(layout, ROLE_VALUE) + count_role(layout, ROLE_METRIC) == 1;
        g_autofree char *name =
            is_named ? g_strdup(metric)
                     : g_strconcat(metric ?: "", metric ? " " : "", sheet_cell(sheet, 0, column), NULL);
        if (!measurements_add(measurements, region->str, name, at, value, error)) {
            g_prefix_error(error, "line %zu: ", sheet_row(sheet, row)->line);
            return FALSE;
        }
    }
    return TRUE;
}

gboolean read_csv_measurements(const char *text, TableHints hints, Measurements *measurements,
                               GError **error) {
    enum {
        MOST_COLUMNS = 2000
    };
    g_autoptr(Sheet) sheet = sheet_parse(text, hints.decimal_mark, error);
    if (!sheet)
        return FALSE;
    if (is_export_of_runs(sheet))
        return fail(error,
                    "it comes from `weft runs export`; fit the database itself, with `weft model --db`");
    drop_summaries(sheet);
    guint width = sheet_row(sheet, 0)->count;
    if (width > MOST_COLUMNS)
        return fail(error, "it has more than %d columns", MOST_COLUMNS);
    g_autofree Role *roles = g_new0(Role, width);
    Layout layout = {sheet, width, roles};
    for (guint column = 0; column < width; column++)
        roles[column] = role_by_itself(&layout, column, hints);
    for (guint column = 0; column < width; column++) {
        if (roles[column] == ROLE_UNDECIDED)
            roles[column] = decide(&layout, column, hints);
        if (roles[column] == ROLE_PARAMETER &&
            !measurements_add_parameter(measurements, sheet_cell(sheet, 0, column), error))
            return FALSE;
    }
    if (count_role(&layout, ROLE_PARAMETER) == 0 ||
        count_role(&layout, ROLE_VALUE) + count_role(&layout, ROLE_METRIC) == 0)
        return fail(
            error,
            "the header on line %zu needs a column of numbers for a parameter, and one for what was measured",
            sheet_row(sheet, 0)->line);
    for (guint row = 1; row < sheet->rows->len; row++) {
        if (!read_row(&layout, row, measurements, error))
            return FALSE;
    }
    return TRUE;
}
