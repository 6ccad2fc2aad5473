#include "analysis/events/choice.h"

#include "analysis/events/states.h"
#include "model/cpu_list.h"
#include "model/error.h"

#include <fnmatch.h>

/* An item of a list: a number, a range of them, or else a pattern for names. */
typedef struct Item {
    char *text;
    gboolean is_range;
    int64_t first;
    int64_t last;
} Item;

static void clear_item(void *item) {
    g_free(((Item *)item)->text);
}

static Item read_item(const char *text) {
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    Item item = {.text = g_strdup(text)};
    item.is_range =
        g_ascii_string_to_signed(g_strstrip(ends[0]), 10, 0, UINT32_MAX, &item.first, NULL) &&
        g_ascii_string_to_signed(g_strstrip(ends[1] ?: ends[0]), 10, 0, UINT32_MAX, &item.last, NULL);
    return item;
}

static GArray *read_items(const char *list) {
    GArray *items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_array_set_clear_func(items, clear_item);
    g_auto(GStrv) texts = g_strsplit(list ?: "", ",", -1);
    for (char **text = texts; *text; text++) {
        if (*g_strstrip(*text)) {
            Item item = read_item(*text);
            g_array_append_val(items, item);
        }
    }
    return items;
}

static gboolean is_in_range(const Item *item, int64_t number) {
    return item->is_range && number >= item->first && number <= item->last;
}

static gboolean fits(const Item *item, ChoiceKind kind, const TraceThread *thread) {
    if (kind == CHOICE_RANKS)
        return is_in_range(item, thread->record.rank);
    return item->is_range ? is_in_range(item, thread->id)
                          : strcmp(item->text, thread->record.name) == 0 ||
                                fnmatch(item->text, thread->record.name, 0) == 0 ||
                                fnmatch(item->text, thread->process->name, 0) == 0;
}

static gboolean check_threads(const Trace *trace, ChoiceKind kind, const Item *item, GError **error) {
    int64_t highest_rank = -1;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (fits(item, kind, thread))
            return TRUE;
        highest_rank = MAX(highest_rank, thread->record.rank);
    }
    if (trace->ending == TRACE_GROWING && (kind == CHOICE_THREADS || item->is_range))
        return TRUE;
    if (kind == CHOICE_THREADS)
        return fail_usage(
            error,
            "no thread has the %s '%s'; weft query %s 'SELECT id, name, process FROM threads' lists them",
            item->is_range ? "id" : "name", item->text, trace->path);
    if (highest_rank < 0)
        return fail_usage(error, "%s has no ranks; choose with --threads", trace->path);
    return fail_usage(error, "'%s' is not a rank; they go up to %" G_GINT64_FORMAT, item->text, highest_rank);
}

static gboolean check_item(const Trace *trace, ChoiceKind kind, const Item *item, GError **error) {
    if (item->is_range && item->first > item->last)
        return fail_usage(error, "the range '%s' runs backwards", item->text);
    if (kind != CHOICE_CPUS)
        return check_threads(trace, kind, item, error);
    if (!item->is_range || item->last >= MOST_CPUS)
        return fail_usage(error, "'%s' is not a CPU; write numbers and ranges, as in 0,2-3", item->text);
    return scheduler_access(trace) != SCHEDULER_OFF ||
           fail_usage(error, "%s does not say where its threads ran; choose with --threads", trace->path);
}

gboolean choice_set(Choice *choice, const Trace *trace, ChoiceKind kind, const char *list, GError **error) {
    g_autoptr(GArray) items = read_items(list);
    if (list && items->len == 0)
        return fail_usage(error, "the list is empty; write it as in 1,4-6");
    for (guint i = 0; i < items->len; i++) {
        if (!check_item(trace, kind, &g_array_index(items, Item, i), error))
            return FALSE;
    }
    G_GNUC_UNUSED g_autofree char *old = choice->lists[kind];
    choice->lists[kind] = g_strdup(list);
    return TRUE;
}

void choice_clear(Choice *choice) {
    for (ChoiceKind kind = 0; kind < CHOICE_KIND_COUNT; kind++)
        g_clear_pointer(&choice->lists[kind], g_free);
}

const char *choice_kind_name(ChoiceKind kind) {
    static const char *const names[CHOICE_KIND_COUNT] = {"threads", "ranks", "cpus"};
    return names[kind];
}

static gboolean fits_list(const GArray *items, ChoiceKind kind, const TraceThread *thread) {
    for (guint i = 0; i < items->len; i++) {
        if (fits(&g_array_index(items, Item, i), kind, thread))
            return TRUE;
    }
    return items->len == 0;
}

GPtrArray *choice_threads(const Choice *choice, const Trace *trace) {
    g_autoptr(GArray) threads = read_items(choice->lists[CHOICE_THREADS]);
    g_autoptr(GArray) ranks = read_items(choice->lists[CHOICE_RANKS]);
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < trace->threads->len; i++) {
        TraceThread *thread = trace->threads->pdata[i];
        if (fits_list(threads, CHOICE_THREADS, thread) && fits_list(ranks, CHOICE_RANKS, thread))
            g_ptr_array_add(chosen, thread);
    }
    return chosen;
}

bool *choice_cpus(const Choice *choice) {
    g_autoptr(GArray) items = read_items(choice->lists[CHOICE_CPUS]);
    bool *cpus = items->len > 0 ? g_new0(bool, MOST_CPUS) : NULL;
    for (guint i = 0; cpus && i < items->len; i++) {
        const Item *item = &g_array_index(items, Item, i);
        memset(cpus + item->first, true, (size_t)(item->last - item->first + 1));
    }
    return cpus;
}

cpu_set_t choice_usable_cpus(const Trace *trace) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    const Fact *affinity = trace_fact(trace, FACT_AFFINITY);
    if (affinity)
        cpu_list_add(&cpus, affinity->text);
    for (int cpu = 0; !affinity && cpu < MIN(trace_fact_number(trace, FACT_CPUS, 0), CPU_SETSIZE); cpu++)
        CPU_SET(cpu, &cpus);
    return cpus;
}

bool choice_ran_on(Trace *trace, const TraceThread *thread, const Selection *window, const bool *cpus) {
    g_autoptr(States) states = states_new(trace, thread, window->from_ns, window->to_ns);
    states_ignore_sleeps(states);
    for (const StateInterval *interval; (interval = states_next(states));) {
        if (interval->running_ns > 0 && interval->cpu != NO_CPU && cpus[interval->cpu])
            return true;
    }
    return false;
}
