/* The section `profile`. */
#include "analysis/events/describe.h"
#include "analysis/profile/profile.h"
#include "analysis/profile/profile_samples.h"
#include "analysis/sections.h"
#include "model/board.h"
#include "model/search.h"
#include "model/units.h"
#include "store/names.h"

#include <math.h>

enum {
    NAMES_IN_TEXT = 10,
    PATHS_IN_TEXT = 20,
    DEEPEST_INDENT = 24,
    TALLY_COLUMN_COUNT = 7
};

/* Text leaves out what has less than this share of the time in spans. */
#define LEAST_SHARE_IN_TEXT 0.005

#define TALLY_COLUMNS \
    {"self", UNIT_DURATION}, {"total", UNIT_DURATION}, {"count", UNIT_COUNT}, {"p50", UNIT_DURATION}, \
        {"p90", UNIT_DURATION}, {"p99", UNIT_DURATION}, { \
        "max", UNIT_DURATION \
    }

static const Column text_columns[] = {{"share", UNIT_SHARE}, TALLY_COLUMNS, {"name", UNIT_TEXT}};
static const Column flat_columns[] = {
    {"name", UNIT_TEXT}, {"kind", UNIT_TEXT}, {"site", UNIT_TEXT}, TALLY_COLUMNS, {"untimed", UNIT_COUNT}};
static const Column path_columns[] = {{"id", UNIT_ID},     {"parent", UNIT_ID}, {"depth", UNIT_ID},
                                      {"name", UNIT_TEXT}, {"kind", UNIT_TEXT}, {"site", UNIT_TEXT},
                                      TALLY_COLUMNS};

/* Names or paths in the order in which they are shown. */
typedef struct Listing {
    Trace *trace;
    const Profile *profile;
    const Tallies *tallies;
    GArray *numbers;
    uint32_t *path_ids;
    GString *text;
    int64_t thread_ns;
} Listing;

static gboolean is_by_path(const Listing *listing) {
    return listing->tallies == &listing->profile->by_path;
}

static uint64_t untimed_count(const Listing *listing, uint32_t number) {
    return is_by_path(listing) ? 0 : idmap_get(&listing->profile->untimed, number);
}

static uint32_t site_of(const Listing *listing, uint32_t number) {
    const Profile *profile = listing->profile;
    return profile->names.sites[is_by_path(listing) ? profile->paths->paths[number].name : number];
}

/* The time between an interrupt's runs is no part of a profile. */
static Listing *listing_new(Analysis *analysis, const Tallies *tallies, uint32_t first, uint32_t count) {
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){analysis->trace, profile_of(analysis), tallies,
                         g_array_new(FALSE, FALSE, sizeof(uint32_t)), .text = g_string_new(NULL)};
    listing->thread_ns = listing->profile->thread_ns;
    for (uint32_t number = first; number < count; number++) {
        if (tallies->tallies[number].count == 0 && untimed_count(listing, number) == 0)
            continue;
        if (site_is_rest(trace_site(listing->trace, site_of(listing, number))))
            listing->thread_ns -= CLAMP(tallies->tallies[number].self_ns, 0, listing->thread_ns);
        else
            g_array_append_val(listing->numbers, number);
    }
    return listing;
}

static void listing_free(void *data) {
    Listing *listing = data;
    g_array_unref(listing->numbers);
    g_free(listing->path_ids);
    g_string_free(listing->text, TRUE);
    g_free(listing);
}

static uint32_t number_at(const GArray *numbers, size_t row) {
    return g_array_index(numbers, uint32_t, row);
}

/* Names are ranked by their own time, and paths by all of theirs. */
static int64_t weight_ns(const Listing *listing, uint32_t number) {
    const Tally *tally = &listing->tallies->tallies[number];
    return is_by_path(listing) ? tally->total_ns : tally->self_ns;
}

static int64_t weigh_row(void *listing, size_t row) {
    return weight_ns(listing, number_at(((const Listing *)listing)->numbers, row));
}

static GArray *heaviest(Listing *listing, size_t most, int64_t least_ns) {
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_auto(Ranking) ranking = {listing->numbers->len, weigh_row, listing};
    for (size_t place = 0; place < MIN(most, ranking.count); place++) {
        uint32_t number = number_at(listing->numbers, ranking_at(&ranking, place));
        if (weight_ns(listing, number) < least_ns)
            break;
        g_array_append_val(chosen, number);
    }
    return chosen;
}

static int compare_paths(const void *a, const void *b, void *listing) {
    const CallPath *paths = ((const Listing *)listing)->profile->paths->paths;
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    if (paths[first].depth != paths[second].depth)
        return COMPARE(paths[first].depth, paths[second].depth);
    while (paths[first].parent != paths[second].parent) {
        first = paths[first].parent;
        second = paths[second].parent;
    }
    return COMPARE(site_of(listing, first), site_of(listing, second));
}

/* The workers number paths as they meet them, which differs from one reading to the next. This order does
 * not, and puts a parent before the children that it ties with. */
static void settle_order(Listing *paths) {
    g_array_sort_with_data(paths->numbers, compare_paths, paths);
    paths->path_ids = g_new0(uint32_t, paths->profile->paths->count);
    for (guint row = 0; row < paths->numbers->len; row++)
        paths->path_ids[number_at(paths->numbers, row)] = row + 1;
}

/* Puts paths that are in order of weight into the order of a tree. */
static void arrange_as_tree(const CallPaths *paths, GArray *numbers) {
    g_autofree uint32_t *first_child = g_new0(uint32_t, paths->count);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, paths->count);
    for (guint i = numbers->len; i-- > 0;) {
        uint32_t path = number_at(numbers, i);
        next_sibling[path] = first_child[paths->paths[path].parent];
        first_child[paths->paths[path].parent] = path;
    }
    g_array_set_size(numbers, 0);
    for (uint32_t path = first_child[PATH_ROOT]; path != PATH_UNLISTED;) {
        g_array_append_val(numbers, path);
        uint32_t next = first_child[path];
        for (; next == PATH_UNLISTED && path != PATH_ROOT; path = paths->paths[path].parent)
            next = next_sibling[path];
        path = next;
    }
}

static void fill_tally(const Listing *listing, uint32_t number, Value *values) {
    const Tallies *tallies = listing->tallies;
    static const double shares[] = {0.5, 0.9, 0.99, 1};
    const Tally *tally = &tallies->tallies[number];
    *values++ = integer_value(tally->self_ns);
    *values++ = integer_value(tally->total_ns);
    *values++ = integer_value((int64_t)(tally->count + untimed_count(listing, number)));
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        int64_t dur_ns = tallies_percentile(tallies, number, shares[i]);
        *values++ = integer_if(tally->count > 0 && dur_ns >= 0, dur_ns);
    }
}

static void fill_json_row(void *context, size_t row, Value *values) {
    Listing *listing = context;
    uint32_t number = number_at(listing->numbers, row);
    if (is_by_path(listing)) {
        const CallPath *path = &listing->profile->paths->paths[number];
        *values++ = integer_value(listing->path_ids[number]);
        *values++ = integer_if(listing->path_ids[path->parent] != 0, listing->path_ids[path->parent]);
        *values++ = integer_value(path->depth - 1);
    }
    uint32_t site = site_of(listing, number);
    WireOp op = (WireOp)trace_site(listing->trace, site)->op;
    gboolean has_one_site = is_by_path(listing) || !(OP_BIT(op) & OPS_CALLS);
    *values++ = text_value(trace_site_name(listing->trace, site));
    *values++ = text_value(site_span_kind(trace_site(listing->trace, site), span_kind_name(op)));
    *values++ = has_one_site && site_append_place(g_string_truncate(listing->text, 0),
                                                  trace_site(listing->trace, site), FALSE)
                    ? text_value(listing->text->str)
                    : NULL_VALUE;
    fill_tally(listing, number, values);
    if (!is_by_path(listing))
        values[TALLY_COLUMN_COUNT] = integer_value((int64_t)untimed_count(listing, number));
}

static const char *label_of(const Listing *listing, uint32_t number) {
    uint32_t site = site_of(listing, number);
    const char *name = trace_site_name(listing->trace, site);
    if (!is_by_path(listing))
        return name;
    int level = (int)listing->profile->paths->paths[number].depth - 1;
    g_string_printf(listing->text, "%*s", 2 * MIN(level, DEEPEST_INDENT), "");
    if (level > DEEPEST_INDENT)
        g_string_append_printf(listing->text, "[%d] ", level);
    g_string_append(listing->text, name);
    const Site *record = trace_site(listing->trace, site);
    if (OP_BIT(record->op) & OPS_CALLS && site_has_place(record))
        g_string_append_printf(listing->text, " from %s", trace_site_label(listing->trace, site));
    return listing->text->str;
}

static Table *text_table(const Listing *listing, const GArray *numbers) {
    Table *table = TABLE_NEW(text_columns);
    for (guint i = 0; i < numbers->len; i++) {
        uint32_t number = number_at(numbers, i);
        Value row[G_N_ELEMENTS(text_columns)] = {
            real_value((double)weight_ns(listing, number) / (double)MAX(listing->thread_ns, 1))};
        fill_tally(listing, number, row + 1);
        row[G_N_ELEMENTS(row) - 1] = text_value(label_of(listing, number));
        table_add(table, row);
    }
    return table;
}

static void report_listing(Report *report, Listing *listing, const char *title, size_t rows,
                           int64_t least_ns) {
    g_autoptr(GArray) shown = heaviest(listing, report_rows(report, rows), least_ns);
    if (is_by_path(listing))
        arrange_as_tree(listing->profile->paths, shown);
    g_autofree char *full_title = shown->len == listing->numbers->len
                                      ? g_strdup(title)
                                      : g_strdup_printf("%s (the top %u of %s)", title, shown->len,
                                                        count_text(listing->numbers->len).text);
    report_table(report, NULL, full_title, text_table(listing, shown), SIZE_MAX);
}

static int64_t time_in_spans_ns(const Listing *names) {
    uint64_t sum_ns = 0;
    for (guint i = 0; i < names->numbers->len; i++)
        sum_ns += (uint64_t)weight_ns(names, number_at(names->numbers, i));
    return (int64_t)sum_ns;
}

static void report_text(Report *report, Listing *names, Listing *paths) {
    const Profile *profile = names->profile;
    int64_t span_ns = time_in_spans_ns(names);
    report_line(
        report,
        "Regions, functions and calls cover %s of the threads' %s. Shares are of that, running or not.",
        share_text((double)span_ns / (double)MAX(names->thread_ns, 1)).text,
        duration_text(names->thread_ns).text);
    if (!report->is_brief)
        report_line(report, "Percentiles are within %.1f%%.", ceil(HISTOGRAM_ERROR * 1000) / 10);
    if (profile->by_path.tallies[PATH_UNLISTED].count > 0)
        report_line(report,
                    "%s spans are on paths too deep or too rare to list; they count by name and in their "
                    "callers' totals.",
                    count_text((int64_t)profile->by_path.tallies[PATH_UNLISTED].count).text);
    uint64_t untimed = 0;
    for (guint i = 0; i < names->numbers->len; i++)
        untimed += untimed_count(names, number_at(names->numbers, i));
    if (untimed > 0)
        report_line(report,
                    "Under the budget, %s spans were counted and not timed. They are in the counts by name, "
                    "and their time is in their callers' self.",
                    count_text((int64_t)untimed).text);
    report_listing(report, names, "By name, most self time first", NAMES_IN_TEXT,
                   !report->rows_asked && span_ns > 0);
    report_listing(report, paths, "By call path", PATHS_IN_TEXT,
                   report->rows_asked ? 0 : (int64_t)(LEAST_SHARE_IN_TEXT * (double)span_ns));
}

void profile_section(Analysis *analysis, Report *report) {
    const Profile *profile = profile_of(analysis);
    Listing *names = listing_new(analysis, &profile->by_name, NAME_NONE + 1, profile->names.count);
    Listing *paths = listing_new(analysis, &profile->by_path, PATH_ROOT + 1, profile->paths->count);
    settle_order(paths);
    report_samples(analysis, report);
    if (names->numbers->len > 0)
        report_text(report, names, paths);
    else
        report_line(report, "No regions, functions or calls were recorded here.");
    report_value(report, "thread_time", integer_value(names->thread_ns));
    report_value(report, "percentile_error", real_value(HISTOGRAM_ERROR));
    report_value(report, "spans_on_unlisted_paths",
                 integer_value((int64_t)profile->by_path.tallies[PATH_UNLISTED].count));
    report_table(report, "flat", "",
                 table_new_computed(
                     flat_columns, G_N_ELEMENTS(flat_columns),
                     (ComputedRows){names->numbers->len, fill_json_row, names, listing_free, weigh_row}),
                 0);
    report_table(report, "paths", "",
                 table_new_computed(
                     path_columns, G_N_ELEMENTS(path_columns),
                     (ComputedRows){paths->numbers->len, fill_json_row, paths, listing_free, weigh_row}),
                 0);
}
