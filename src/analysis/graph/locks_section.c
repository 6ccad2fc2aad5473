/* The section `locks`. */
#include "analysis/graph/holder_work.h"
#include "analysis/graph/lock_stats.h"
#include "analysis/sections.h"
#include "model/units.h"
#include "store/names.h"

enum {
    ROWS_IN_TEXT = 6
};

typedef struct Listing {
    Analysis *analysis;
    const LockStats *stats;
    const GArray *sites;
} Listing;

static void fill_group_row(void *context, size_t row, Value *values) {
    const Listing *listing = context;
    const LockGroup *group = lock_group_at(listing->stats, row);
    const LockStat *busiest = busiest_lock(listing->stats, group);
    double duration_ns = (double)MAX(analysis_duration_ns(listing->analysis), 1);
    const Object *object = trace_object(listing->analysis->trace, busiest->object);
    const Value filled[] = {integer_value(group->use.acquisitions),
                            integer_value(group->use.contended),
                            integer_value(group->use.wait_ns),
                            integer_value(group->use.hold_ns),
                            real_value(MIN((double)busiest->hold_ns / duration_ns, 1)),
                            integer_value(group->lock_count),
                            text_value(object_kind_name((WireObjectKind)object->kind)),
                            text_value(group->name)};
    memcpy(values, filled, sizeof filled);
}

/* The most waited for come first, and then the most held. */
static int64_t weigh_group(void *listing, size_t row) {
    const LockUse *use = &lock_group_at(((const Listing *)listing)->stats, row)->use;
    return use->wait_ns > 0 ? MAX_TICKS + use->wait_ns : use->hold_ns;
}

static Table *group_table(Analysis *analysis, const LockStats *stats) {
    static const Column columns[] = {
        {"acquisitions", UNIT_COUNT}, {"contended", UNIT_COUNT}, {"wait_time", UNIT_DURATION},
        {"hold_time", UNIT_DURATION}, {"held", UNIT_SHARE},      {"locks", UNIT_COUNT},
        {"kind", UNIT_TEXT},          {"name", UNIT_TEXT},
    };
    Listing *listing = g_memdup2(&(Listing){analysis, stats}, sizeof *listing);
    return table_new_computed(
        columns, G_N_ELEMENTS(columns),
        (ComputedRows){stats->groups->len, fill_group_row, listing, g_free, weigh_group});
}

static void fill_site_row(void *context, size_t row, Value *values) {
    const Listing *listing = context;
    const LockSite *site = &g_array_index(listing->sites, LockSite, row);
    const Value filled[] = {integer_value(site->ns), integer_value(site->count),
                            integer_value(site->longest_ns),
                            text_value(trace_site_label(listing->analysis->trace, site->site)),
                            text_value(lock_group_at(listing->stats, site->group)->name)};
    memcpy(values, filled, sizeof filled);
}

static int64_t weigh_site(void *listing, size_t row) {
    return g_array_index(((const Listing *)listing)->sites, LockSite, row).ns;
}

static Table *site_table(Analysis *analysis, const LockStats *stats, const GArray *sites) {
    static const Column columns[] = {
        {"time", UNIT_DURATION}, {"count", UNIT_COUNT}, {"longest", UNIT_DURATION},
        {"site", UNIT_TEXT},     {"lock", UNIT_TEXT},
    };
    Listing *listing = g_memdup2(&(Listing){analysis, stats, sites}, sizeof *listing);
    return table_new_computed(columns, G_N_ELEMENTS(columns),
                              (ComputedRows){sites->len, fill_site_row, listing, g_free, weigh_site});
}

void locks_section(Analysis *analysis, Report *report) {
    const LockStats *stats = lock_stats_of(analysis);
    int64_t acquisitions = 0;
    int64_t contended = 0;
    int64_t wait_ns = 0;
    for (guint i = 0; i < stats->groups->len; i++) {
        const LockUse *use = &lock_group_at(stats, i)->use;
        acquisitions += use->acquisitions;
        contended += use->contended;
        add_lock_time(&wait_ns, use->wait_ns);
    }
    guint count = stats->locks->len;
    if (count == 0)
        report_line(report,
                    "No lock was taken, unless one that the program built itself: see section waits.");
    else if (contended == 0)
        report_line(report, "%s acquisition%s of %s lock%s; nobody had to wait.",
                    count_text(acquisitions).text, plural(acquisitions), count_text(count).text,
                    plural(count));
    else
        report_line(report, "%s acquisition%s of %s lock%s; %s had to wait, for %s in all.",
                    count_text(acquisitions).text, plural(acquisitions), count_text(count).text,
                    plural(count), count_text(contended).text, duration_text(wait_ns).text);
    report_value(report, "acquisitions", integer_value(acquisitions));
    report_value(report, "contended", integer_value(contended));
    report_value(report, "wait_time", integer_value(wait_ns));
    report_table(report, "locks", "By name (held: for how much of the run the busiest of them was):",
                 group_table(analysis, stats), ROWS_IN_TEXT);
    report_table(report, "holding_sites",
                 "Held longest, by where they were taken:", site_table(analysis, stats, stats->holding_sites),
                 ROWS_IN_TEXT);
    report_table(report, "holder_work",
                 "What the holders of contended locks ran, from samples:", holder_work_table(analysis),
                 ROWS_IN_TEXT);
    report_table(report, "waiting_sites",
                 "Waited for longest:", site_table(analysis, stats, stats->waiting_sites), ROWS_IN_TEXT);
}
