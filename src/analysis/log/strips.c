#include "analysis/log/strips.h"

#include "analysis/events/choice.h"
#include "analysis/events/states.h"
#include "store/names.h"

enum {
    /* The kernel's records and the polls of /proc come a little after the program's events. */
    LATENESS_NS = 250000000
};

typedef struct Tally {
    float running_ns;
    float ready_ns;
    float known_ns;
    float longest_wait_ns;
    float wait_middle_ns; /* from the slot's start */
    bool has_occupation;
    uint8_t occupation;
} Tally;

Strips *strips_new(Trace *trace) {
    Strips *strips = g_new(Strips, 1);
    *strips = (Strips){trace, .cores = g_ptr_array_new_with_free_func(g_free),
                       .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return strips;
}

void strips_free(Strips *strips) {
    g_ptr_array_unref(strips->cores);
    g_hash_table_unref(strips->threads);
    idmap_clear(&strips->cores_by_key);
    g_free(strips);
}

static int compare_cores(const void *a, const void *b) {
    const CoreStrip *first = *(CoreStrip *const *)a;
    const CoreStrip *second = *(CoreStrip *const *)b;
    return first->cpu - second->cpu;
}

static CoreStrip *core_of(Strips *strips, const char *host, int cpu) {
    uint64_t key = (uint64_t)cpu + 1;
    CoreStrip *core = idmap_get_pointer(&strips->cores_by_key, key);
    if (!core) {
        core = g_malloc0(sizeof *core + (size_t)strips->count * sizeof *core->busy_ns);
        core->cpu = cpu;
        idmap_set_pointer(&strips->cores_by_key, key, core);
        g_ptr_array_add(strips->cores, core);
    }
    core->host = host ?: core->host;
    return core;
}

static void add_interval(Strips *strips, Tally *tallies, const StateInterval *interval, const char *host,
                         int first) {
    int64_t last = MIN(strips_index(strips, interval->end_ns), strips->count - 1);
    CoreStrip *core =
        interval->running_ns > 0 && interval->cpu != NO_CPU ? core_of(strips, host, interval->cpu) : NULL;
    for (int64_t index = MAX(strips_index(strips, interval->start_ns), first); index <= last; index++) {
        int64_t start_ns = strips_slot_start(strips, (int)index);
        int64_t from_ns = MAX(start_ns, interval->start_ns);
        int64_t to_ns = MIN(strips_slot_start(strips, (int)index + 1), interval->end_ns);
        StateTimes times = {0};
        state_times_add(&times, interval, from_ns, to_ns);
        Tally *tally = &tallies[index];
        tally->running_ns += (float)times.ns[STATE_RUNNING];
        tally->ready_ns += (float)times.ns[STATE_READY];
        tally->known_ns += (float)MAX(to_ns - from_ns, 0);
        if ((float)times.ns[STATE_BLOCKED] > tally->longest_wait_ns) {
            tally->longest_wait_ns = (float)times.ns[STATE_BLOCKED];
            tally->wait_middle_ns = (float)(from_ns - start_ns) + (float)(to_ns - from_ns) / 2;
        }
        if (core)
            core->busy_ns[index] += (float)times.ns[STATE_RUNNING];
    }
}

static void read_thread(Strips *strips, const TraceThread *thread, int first) {
    Tally *tallies = g_hash_table_lookup(strips->threads, thread);
    if (!tallies)
        g_hash_table_insert(strips->threads, (void *)thread, tallies = g_new0(Tally, (size_t)strips->count));
    g_autoptr(States) states =
        states_new(strips->trace, thread, strips_slot_start(strips, first), strips->now_ns);
    states_ignore_sleeps(states);
    for (const StateInterval *interval; (interval = states_next(states));)
        add_interval(strips, tallies, interval, thread->process->host, first);
}

/* Drops the first `dropped` items, and zeroes all but the `kept` that follow them. */
static void shift(void *items, size_t size, int count, int dropped, int kept) {
    memmove(items, (char *)items + (size_t)dropped * size, (size_t)kept * size);
    memset((char *)items + (size_t)kept * size, 0, (size_t)(count - kept) * size);
}

static void keep_slots(Strips *strips, int dropped, int kept) {
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, strips->threads);
    for (void *thread, *tallies; g_hash_table_iter_next(&threads, &thread, &tallies);) {
        if (kept == 0 || ((const TraceThread *)thread)->end_ns < strips_slot_start(strips, 0))
            g_hash_table_iter_remove(&threads);
        else
            shift(tallies, sizeof(Tally), strips->count, dropped, kept);
    }
    if (kept == 0) {
        g_ptr_array_set_size(strips->cores, 0);
        idmap_clear(&strips->cores_by_key);
    }
    for (guint i = 0; i < strips->cores->len; i++)
        shift(((CoreStrip *)strips->cores->pdata[i])->busy_ns, sizeof(float), strips->count, dropped, kept);
}

static void add_idle_cores(Strips *strips) {
    const Trace *trace = strips->trace;
    if (trace->threads->len == 0 || scheduler_access(trace) == SCHEDULER_OFF)
        return;
    cpu_set_t usable = choice_usable_cpus(trace);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &usable))
            core_of(strips, NULL, cpu);
    }
}

void strips_move(Strips *strips, int64_t now_ns, int64_t slot_ns, int count) {
    const Trace *trace = strips->trace;
    int64_t first = now_ns / slot_ns - count + 1;
    int64_t settled_ns = strips->now_ns - (strips->was_growing ? LATENESS_NS : 0);
    bool moves_on = slot_ns == strips->slot_ns && count == strips->count && now_ns >= strips->now_ns;
    int kept = moves_on ? (int)CLAMP(MAX(settled_ns, 0) / slot_ns - first, 0, count) : 0;
    int dropped = kept > 0 ? (int)(first - strips->first) : 0;
    strips->first = first;
    strips->now_ns = now_ns;
    strips->slot_ns = slot_ns;
    strips->count = count;
    strips->was_growing = trace->ending == TRACE_GROWING;
    keep_slots(strips, dropped, kept);
    add_idle_cores(strips);
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (thread->start_ns <= now_ns && thread->end_ns >= strips_slot_start(strips, kept))
            read_thread(strips, thread, kept);
    }
    g_ptr_array_sort(strips->cores, compare_cores);
}

Slot strips_slot(Strips *strips, const TraceThread *thread, int index) {
    Tally *tallies = g_hash_table_lookup(strips->threads, thread);
    int64_t start_ns = strips_slot_start(strips, index);
    int64_t from_ns = MAX(start_ns, thread->start_ns);
    int64_t to_ns = MIN(strips_slot_start(strips, index + 1), thread->end_ns);
    if (!tallies || to_ns <= from_ns)
        return (Slot){0};
    Tally *tally = &tallies[index];
    bool is_known = tally->known_ns > 0;
    if (!tally->has_occupation && (!is_known || tally->longest_wait_ns > 0)) {
        g_auto(Doing) doing =
            doing_at(strips->trace, thread,
                     is_known ? start_ns + (int64_t)tally->wait_middle_ns : from_ns + (to_ns - from_ns) / 2);
        tally->occupation = (uint8_t)doing.occupation;
        tally->has_occupation = true;
    }
    /* Without the scheduler's word, a thread that is in no call is taken to be running. */
    if (!is_known)
        return (Slot){true, tally->occupation == OCCUPIED_OUTSIDE_CALLS, 0, tally->occupation};
    return (Slot){true, tally->running_ns / tally->known_ns, tally->ready_ns / tally->known_ns,
                  tally->occupation};
}

double strips_thread_load(const Strips *strips, const TraceThread *thread, int slots) {
    const Tally *tallies = g_hash_table_lookup(strips->threads, thread);
    double running_ns = 0;
    double known_ns = 0;
    for (int index = MAX(strips->count - slots, 0); tallies && index < strips->count; index++) {
        running_ns += tallies[index].running_ns;
        known_ns += tallies[index].known_ns;
    }
    return known_ns > 0 ? running_ns / known_ns : -1;
}

double strips_core_load(const Strips *strips, const CoreStrip *core, int first, int slots) {
    double busy_ns = 0;
    for (int index = MAX(first, 0); index < first + slots; index++)
        busy_ns += core->busy_ns[index];
    int64_t length_ns = strips_slot_start(strips, first + slots) - strips_slot_start(strips, MAX(first, 0));
    return length_ns > 0 ? MIN(busy_ns / (double)length_ns, 1) : -1;
}
