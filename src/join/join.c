/* Each part is copied under a clock of its own, in its own time. The file is then read as it stands to match
 * the messages, and ends with the clock pairs that they call for, so no event is written twice.
 */
#include "join/join.h"

#include "analysis/events/skips.h"
#include "analysis/gaps.h"
#include "files/scratch.h"
#include "import/record_keeper.h"
#include "join/passages.h"
#include "model/alignment.h"
#include "model/cpu_list.h"
#include "model/error.h"
#include "model/scheduler.h"
#include "model/search.h"
#include "model/units.h"
#include "store/copy.h"
#include "store/copy_facts.h"
#include "store/writer.h"

#include <fcntl.h>

enum {
    MOST_PARTS = UINT16_MAX - 1
};

typedef struct Machine {
    uint32_t number;
    uint32_t first_cpu;
    int64_t guess_ns;     /* of its first part */
    int64_t monotonic_ns; /* at the start of that part */
    cpu_set_t cpus;       /* in its own numbers */
    int64_t cpu_count;
} Machine;

/* A stretch that a part's own clock leaves out. The other parts ran on meanwhile, so it is put back. */
typedef struct Absence {
    int64_t time_ns;
    int64_t total_ns; /* of this one and all before it */
} Absence;

typedef struct Part {
    const Machine *machine;
    int64_t guess_ns; /* when it starts, after the first part, if the system clocks are right */
    int64_t end_ns;
    uint32_t last_thread;
    GArray *absences;
} Part;

struct Join {
    int fd;
    bool keeps_skips; /* as no other part ran on meanwhile */
    StoreWriter *writer;
    Sink *sink;
    Copier *copier;
    RecordKeeper *keeper;
    GHashTable *facts;
    GPtrArray *machines;
    GHashTable *machines_by_name;
    GArray *parts;
    uint32_t next_cpu;
    int64_t realtime_ns; /* at the start of the first part that says */
    Alignment *alignment;
};

static void clear_part(void *part) {
    g_array_unref(((Part *)part)->absences);
}

Join *join_new(int fd, size_t part_count) {
    Join *join = g_new0(Join, 1);
    join->keeps_skips = part_count == 1;
    join->fd = fd;
    join->writer = store_writer_new(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    join->sink = store_writer_sink(join->writer);
    join->copier = copier_new(join->sink);
    join->keeper = record_keeper_new(join->writer);
    join->facts = joined_facts_new();
    join->machines = g_ptr_array_new_with_free_func(g_free);
    join->machines_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    join->parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(join->parts, clear_part);
    return join;
}

void join_free(Join *join) {
    if (join->writer)
        store_writer_finish(join->writer, NULL);
    copier_free(join->copier);
    record_keeper_free(join->keeper);
    g_hash_table_unref(join->facts);
    g_hash_table_unref(join->machines_by_name);
    g_ptr_array_unref(join->machines);
    g_array_unref(join->parts);
    g_clear_pointer(&join->alignment, alignment_free);
    g_free(join);
}

/* Small enough that sums and differences of a few cannot overflow. */
static int64_t origin_of(const Trace *trace, const char *key) {
    int64_t ns = trace_fact_number(trace, key, 0);
    return CLAMP(ns, 0, INT64_MAX / 2);
}

static int64_t guess_start(Join *join, const Trace *trace) {
    int64_t realtime_ns = origin_of(trace, FACT_REALTIME_ORIGIN);
    if (!join->realtime_ns)
        join->realtime_ns = realtime_ns;
    return realtime_ns ? CLAMP(realtime_ns - join->realtime_ns, -MAX_TICKS, MAX_TICKS) : 0;
}

static Machine *machine_of(Join *join, const Trace *trace) {
    const Fact *name = trace_fact(trace, FACT_MACHINE);
    Machine *machine = name ? g_hash_table_lookup(join->machines_by_name, name->text) : NULL;
    if (machine)
        return machine;
    machine = g_new(Machine, 1);
    *machine = (Machine){join->machines->len, join->next_cpu, guess_start(join, trace),
                         origin_of(trace, FACT_MONOTONIC_ORIGIN)};
    int64_t cpus = name ? name->number : trace_fact_number(trace, FACT_CPUS, 0);
    join->next_cpu += (uint32_t)CLAMP(cpus, 0, UINT16_MAX);
    g_ptr_array_add(join->machines, machine);
    if (name)
        g_hash_table_insert(join->machines_by_name, g_strdup(name->text), machine);
    return machine;
}

static void count_cpus(Machine *machine, const Trace *trace) {
    const Fact *affinity = trace_fact(trace, FACT_AFFINITY);
    int64_t count = trace_fact_number(trace, FACT_CPUS, trace->threads->len);
    cpu_list_add(&machine->cpus, affinity ? affinity->text : "");
    machine->cpu_count = MAX(MAX(machine->cpu_count, MIN(count, UINT16_MAX)), CPU_COUNT(&machine->cpus));
}

/* What was left out at the very start has moved the part's origins instead. */
static GArray *find_absences(Join *join, Trace *trace) {
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    const GArray *skips = skips_of(analysis);
    GArray *absences = g_array_new(FALSE, FALSE, sizeof(Absence));
    int64_t total_ns = 0;
    for (guint i = 0; !join->keeps_skips && i < skips->len; i++) {
        const Skip *skip = &g_array_index(skips, Skip, i);
        if (skip->time_ns <= 1 || skip->length_ns == 0)
            continue;
        total_ns = MIN(total_ns + skip->length_ns, MAX_TICKS / 2);
        g_array_append_vals(absences, &(Absence){skip->time_ns, total_ns}, 1);
    }
    if (total_ns > 0) {
        g_autofree char *name = g_path_get_basename(trace->path);
        g_autofree char *what = g_strdup_printf("%s of %s", duration_text(total_ns).text, name);
        join_add_blind_spot(join, what,
                            "it was paused or its events were not kept; the other parts ran on, so that time "
                            "counts for the spans that were open");
    }
    return absences;
}

gboolean join_add(Join *join, Trace *trace, GError **error) {
    const TraceThread *last = trace->threads->len ? trace->threads->pdata[trace->threads->len - 1] : NULL;
    if (join->parts->len == MOST_PARTS)
        return fail(error, "cannot join more than %d traces", MOST_PARTS);
    if (last && last->id > UINT32_MAX - copier_last_thread(join->copier))
        return fail(error, "cannot join %s: the threads' ids would pass 32 bits", trace->path);
    Machine *machine = machine_of(join, trace);
    count_cpus(machine, trace);
    Selection whole = trace_whole(trace);
    uint32_t thread_base = copier_last_thread(join->copier);
    if (!record_keeper_add(join->keeper, trace, &whole, thread_base, error))
        return FALSE;
    copier_add(join->copier, trace, &whole,
               (Placement){(uint16_t)(join->parts->len + 1), machine->number, machine->first_cpu,
                           .has_no_skips = !join->keeps_skips});
    joined_facts_add(join->facts, trace, 1, thread_base);
    g_autofree char *missing_end = missing_end_text(trace);
    if (missing_end) {
        g_autofree char *name = g_path_get_basename(trace->path);
        g_autofree char *what = g_strconcat("the end of ", name, NULL);
        join_add_blind_spot(join, what, missing_end);
    }
    int64_t later_ns = origin_of(trace, FACT_MONOTONIC_ORIGIN) - machine->monotonic_ns;
    Part part = {machine, machine->guess_ns + CLAMP(later_ns, -MAX_TICKS / 2, MAX_TICKS / 2), trace->end_ns,
                 copier_last_thread(join->copier), find_absences(join, trace)};
    g_array_append_val(join->parts, part);
    return TRUE;
}

void join_add_blind_spot(Join *join, const char *what, const char *why) {
    SINK_RECORD(join->sink, BLIND_SPOT, &(BlindSpot){what, why});
}

void join_add_fact(Join *join, const char *key, const char *text) {
    sink_fact(join->sink, key, 0, text);
}

static const Part *part_at(const Join *join, size_t index) {
    return &g_array_index(join->parts, Part, index);
}

static const Part *part_of(const Join *join, const TraceThread *thread) {
    return part_at(join, COUNT_EARLY(i, join->parts->len - 1, part_at(join, i)->last_thread < thread->id));
}

static const Absence *absence_at(const Part *part, size_t index) {
    return &g_array_index(part->absences, Absence, index);
}

static size_t absences_before(const Part *part, int64_t ns) {
    return COUNT_EARLY(i, part->absences->len, absence_at(part, i)->time_ns < ns);
}

/* A time of the part on its machine's clock, counted from the guessed start of the first part. */
static int64_t machine_ns(const Part *part, int64_t ns) {
    size_t count = absences_before(part, ns);
    return part->guess_ns + ns + (count > 0 ? absence_at(part, count - 1)->total_ns : 0);
}

static uint32_t clock_of(void *join, const TraceThread *thread) {
    return part_of(join, thread)->machine->number;
}

static void add_passage(void *context, Moment before, Moment after) {
    Join *join = context;
    const Part *from = part_of(join, before.thread);
    const Part *to = part_of(join, after.thread);
    alignment_add(join->alignment, from->machine->number, machine_ns(from, before.ns), to->machine->number,
                  machine_ns(to, after.ns));
}

static gboolean align(Join *join, GError **error) {
    join->alignment = alignment_new(join->machines->len);
    if (join->machines->len < 2)
        return TRUE;
    join->sink->checkpoint(join->sink, 0);
    g_autoptr(Trace) unaligned = trace_open(descriptor_path(join->fd).text, error);
    if (!unaligned || !each_passage(unaligned, &(PassageVisitor){clock_of, add_passage, join}, error))
        return FALSE;
    alignment_record(alignment_solve(join->alignment), join->sink);
    return TRUE;
}

static int64_t aligned_ns(const Join *join, const Part *part, int64_t ns) {
    return alignment_ns(join->alignment, part->machine->number, machine_ns(part, ns));
}

/* A reader's rate has 40 bits of fraction, so pairs at most this far apart keep it within a nanosecond. */
#define LONGEST_SEGMENT_NS (INT64_C(1) << 40)

/* For how long the part's clock keeps its rate from this time on. An absence is a step of one nanosecond. */
static int64_t straight_ns(const Join *join, const Part *part, int64_t ns) {
    int64_t bend_ns = alignment_next_bend(join->alignment, part->machine->number, machine_ns(part, ns));
    int64_t straight = bend_ns == INT64_MAX ? INT64_MAX : bend_ns - machine_ns(part, ns);
    size_t next = absences_before(part, ns);
    return next < part->absences->len ? CLAMP(absence_at(part, next)->time_ns - ns, 1, straight) : straight;
}

static void record_clock(const Join *join, guint index, int64_t start_ns) {
    const Part *part = part_at(join, index);
    int64_t end_ns = MAX(part->end_ns, 1);
    for (int64_t ns = 0;;) {
        SINK_RECORD(join->sink, CLOCK_PAIR,
                    &(ClockPair){index + 1, ns, aligned_ns(join, part, ns) - start_ns});
        if (ns == end_ns)
            return;
        ns += MIN(MIN(end_ns - ns, LONGEST_SEGMENT_NS), straight_ns(join, part, ns));
    }
}

static void record_cpus(const Join *join) {
    g_autoptr(GString) all = g_string_new(NULL);
    int64_t count = 0;
    for (guint i = 0; i < join->machines->len; i++) {
        const Machine *machine = join->machines->pdata[i];
        g_autofree char *own = cpu_list_text(&machine->cpus);
        g_autofree char *placed = placed_cpus((Placement){.first_cpu = machine->first_cpu}, own);
        g_string_append_printf(all, "%s%s", all->len && *placed ? "," : "", placed);
        count += machine->cpu_count;
    }
    sink_fact(join->sink, FACT_CPUS, count, NULL);
    if (all->len)
        sink_fact(join->sink, FACT_AFFINITY, 0, all->str);
}

gboolean join_finish(Join *join, GError **error) {
    if (!align(join, error))
        return FALSE;
    int64_t start_ns = INT64_MAX;
    int64_t end_ns = INT64_MIN;
    for (guint i = 0; i < join->parts->len; i++) {
        const Part *part = part_at(join, i);
        start_ns = MIN(start_ns, aligned_ns(join, part, 0));
        end_ns = MAX(end_ns, aligned_ns(join, part, part->end_ns));
    }
    g_autofree int64_t *starts_ns = g_new(int64_t, join->parts->len);
    for (guint i = 0; i < join->parts->len; i++) {
        record_clock(join, i, start_ns);
        starts_ns[i] = aligned_ns(join, part_at(join, i), 0) - start_ns;
    }
    record_keeper_finish(join->keeper, starts_ns);
    /* These describe one machine. */
    if (join->machines->len > 1) {
        g_hash_table_remove(join->facts, FACT_MACHINE);
        g_hash_table_remove(join->facts, FACT_QUOTA);
    }
    joined_facts_record(join->facts, join->sink, start_ns, end_ns - start_ns);
    record_cpus(join);
    return store_writer_finish(g_steal_pointer(&join->writer), error);
}
