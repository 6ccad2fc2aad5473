#include "analysis/graph/holder_work.h"

#include "analysis/events/holds.h"
#include "analysis/events/samples.h"
#include "model/search.h"

enum {
    FEWEST_SAMPLES = 5
};

typedef struct Sighting {
    int64_t time_ns;
    uint32_t site;
} Sighting;

typedef struct Work {
    const LockGroup *group;
    const char *function;
    int64_t samples;
} Work;

static guint hash_work(const void *work) {
    return g_direct_hash(((const Work *)work)->group) * 31 + g_direct_hash(((const Work *)work)->function);
}

static gboolean is_same_work(const void *a, const void *b) {
    return ((const Work *)a)->group == ((const Work *)b)->group &&
           ((const Work *)a)->function == ((const Work *)b)->function;
}

static void count_sample(GHashTable *works, Work key) {
    Work *work = g_hash_table_lookup(works, &key);
    if (!work)
        g_hash_table_add(works, work = g_memdup2(&key, sizeof key));
    work->samples++;
}

/* Holds come in the order of their ends, so the samples of one are the last of those read by then. */
static void add_thread(GHashTable *works, Analysis *analysis, const TraceThread *thread) {
    const Selection *selection = &analysis->selection;
    const LockStats *stats = lock_stats_of(analysis);
    g_autoptr(Walker) samples = samples_new(analysis->trace, thread, selection->from_ns, selection->to_ns);
    g_autoptr(GArray) passed = g_array_new(FALSE, FALSE, sizeof(Sighting));
    Sample next;
    bool has_next = samples_next(samples, &next);
    if (!has_next)
        return;
    g_auto(HoldReader) reader;
    hold_reader_init(&reader, analysis->trace, thread, selection->from_ns, selection->to_ns);
    for (HoldEvent event; hold_reader_next(&reader, &event);) {
        if (event.acquired)
            continue;
        for (; has_next && next.time_ns <= event.end_ns; has_next = samples_next(samples, &next))
            g_array_append_vals(passed, &(Sighting){next.time_ns, next.site}, 1);
        for (guint i = passed->len;
             i-- > 0 && g_array_index(passed, Sighting, i).time_ns >= event.hold.start;) {
            const Sighting *seen = &g_array_index(passed, Sighting, i);
            const LockGroup *group = lock_group_of(stats, event.hold.lock);
            if (seen->time_ns <= event.end_ns && group && group->use.contended > 0)
                count_sample(works, (Work){group, sample_function(analysis->trace, seen->site), 0});
        }
    }
}

static int compare_works(const void *a, const void *b) {
    const Work *first = a;
    const Work *second = b;
    return COMPARE(second->samples, first->samples)
               ?: strcmp(first->function, second->function) ?: strcmp(first->group->name, second->group->name);
}

static void *find_works(Analysis *analysis) {
    g_autoptr(GHashTable) works = g_hash_table_new_full(hash_work, is_same_work, g_free, NULL);
    bool any_wait = lock_stats_of(analysis)->waiting_sites->len > 0;
    for (guint i = 0; any_wait && i < analysis->selection.threads->len; i++)
        add_thread(works, analysis, analysis->selection.threads->pdata[i]);
    GArray *sorted = g_array_new(FALSE, FALSE, sizeof(Work));
    GHashTableIter each;
    g_hash_table_iter_init(&each, works);
    for (void *work; g_hash_table_iter_next(&each, &work, NULL);)
        g_array_append_vals(sorted, work, 1);
    g_array_sort(sorted, compare_works);
    return sorted;
}

static const GArray *works_of(Analysis *analysis) {
    static const SharedResult works = {find_works, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &works);
}

Table *holder_work_table(Analysis *analysis) {
    static const Column columns[] = {
        {"time", UNIT_DURATION}, {"samples", UNIT_COUNT}, {"function", UNIT_TEXT}, {"lock", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    const GArray *works = works_of(analysis);
    for (guint i = 0; i < works->len; i++) {
        const Work *work = &g_array_index(works, Work, i);
        TABLE_ADD(table, integer_value(work->samples * sample_period_ns(analysis->trace)),
                  integer_value(work->samples), text_value(work->function), text_value(work->group->name));
    }
    return table;
}

const char *holder_main_function(Analysis *analysis, const LockGroup *group) {
    const GArray *works = works_of(analysis);
    const Work *top = NULL;
    int64_t samples = 0;
    for (guint i = 0; i < works->len; i++) {
        const Work *work = &g_array_index(works, Work, i);
        if (work->group == group) {
            top = top ?: work;
            samples += work->samples;
        }
    }
    return top && top->samples >= FEWEST_SAMPLES && top->samples * 2 > samples ? top->function : NULL;
}
