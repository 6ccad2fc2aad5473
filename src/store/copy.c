#include "store/copy.h"

#include "model/cpu_list.h"
#include "model/scheduler.h"
#include "model/search.h"
#include "store/step_buffer.h"
#include "wire/io.h"
#include "wire/notice.h"

struct Copier {
    Sink *sink;
    GHashTable *sites; /* from a description to its id */
    uint32_t last_site;
    uint32_t last_object;
    uint32_t last_thread;
    int64_t last_process;
    StepBuffer buffer;
};

/* One trace on its way. */
typedef struct Copy {
    Copier *copier;
    Trace *trace;
    const Selection *selection;
    Placement placement;
    int64_t end_ns;
    uint32_t thread_base;
    int64_t process_base;
    uint32_t *sites; /* the new ids, 0 until they are used */
    IdMap objects;
    IdMap network_identities;
} Copy;

Copier *copier_new(Sink *sink) {
    Copier *copier = g_new0(Copier, 1);
    copier->sink = copier->buffer.sink = sink;
    copier->sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    copier->last_site = SITE_FIRST_FREE - 1;
    return copier;
}

void copier_free(Copier *copier) {
    g_hash_table_unref(copier->sites);
    g_free(copier);
}

uint32_t copier_last_thread(const Copier *copier) {
    return copier->last_thread;
}

char *placed_cpus(Placement placement, const char *list) {
    cpu_set_t own = {0};
    cpu_set_t placed = {0};
    cpu_list_add(&own, list ?: "");
    for (uint32_t cpu = 0; cpu + placement.first_cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &own))
            CPU_SET(cpu + placement.first_cpu, &placed);
    }
    return cpu_list_text(&placed);
}

/* The same place in the program is one site in the whole, however many hosts ran it. */
static uint32_t describe_site(Copier *copier, Site site) {
    GString *description = g_string_new(NULL);
    site.id = 0;
#define NUMBER(field) g_string_append_printf(description, "%" G_GINT64_FORMAT "\n", site.field);
#define TEXT(field) g_string_append_printf(description, "%s\n", site.field ?: "");
    SITE_FIELDS(NUMBER, TEXT)
#undef NUMBER
#undef TEXT
    char *key = g_string_free(description, FALSE);
    site.id = GPOINTER_TO_UINT(g_hash_table_lookup(copier->sites, key));
    if (site.id || copier->last_site + 1 == WIRE_MAX_SITES) {
        g_free(key);
        return site.id ? (uint32_t)site.id : SITE_LOST;
    }
    site.id = ++copier->last_site;
    g_hash_table_insert(copier->sites, key, GUINT_TO_POINTER(copier->last_site));
    SINK_RECORD(copier->sink, SITE, &site);
    return copier->last_site;
}

static inline uint32_t new_site(Copy *copy, uint64_t id) {
    if (id < SITE_FIRST_FREE)
        return (uint32_t)id;
    size_t known = MIN(id, copy->trace->sites->len);
    if (G_UNLIKELY(!copy->sites[known]))
        copy->sites[known] = describe_site(copy->copier, *trace_site(copy->trace, (uint32_t)known));
    return copy->sites[known];
}

static uint32_t new_thread(const Copy *copy, int64_t id) {
    return id ? copy->thread_base + (uint32_t)id : 0;
}

/* Only a connection whose other end is outside the trace means the same on another machine. */
static int64_t new_identity(const Copy *copy, const Object *object, int64_t identity) {
    bool leaves = identity_kind((uint64_t)identity) == IDENTITY_NETWORK &&
                  (object->kind != OBJECT_STREAM_SOCKET ||
                   !idmap_get(&copy->network_identities, (uint64_t)object->peer));
    uint64_t salt = copy->placement.machine * UINT64_C(0x9e3779b97f4a7c15) << IDENTITY_KIND_BITS;
    return identity && !leaves ? (int64_t)((uint64_t)identity ^ salt) : identity;
}

static uint32_t describe_object(Copy *copy, uint32_t id) {
    const Object *old = trace_object(copy->trace, id);
    Object object = *old;
    object.id = ++copy->copier->last_object;
    *idmap_at(&copy->objects, id) = (uint64_t)object.id;
    object.process += object.process ? copy->process_base : 0;
    object.site = new_site(copy, (uint64_t)object.site);
    if (object.kind == OBJECT_THREAD) {
        object.identity = new_thread(copy, object.identity);
    } else if (object.kind != OBJECT_COMMUNICATOR && object.kind != OBJECT_WINDOW) {
        object.identity = new_identity(copy, old, old->identity);
        object.peer = new_identity(copy, old, old->peer);
    }
    if (old->id)
        SINK_RECORD(copy->copier->sink, OBJECT, &object);
    const char *name = dense_map_get_pointer(&copy->trace->object_names, id);
    if (name)
        SINK_RECORD(copy->copier->sink, OBJECT_NAME, &(ObjectName){object.id, name});
    return (uint32_t)object.id;
}

static inline uint64_t new_object(Copy *copy, uint64_t id) {
    return id ? idmap_get(&copy->objects, (uint32_t)id) ?: describe_object(copy, (uint32_t)id) : 0;
}

static uint64_t new_actor(Copy *copy, uint64_t word) {
    Actor actor = actor_unpack(word);
    if (actor.kind == ACTOR_THREAD)
        actor.id = new_thread(copy, actor.id);
    else if (actor.kind == ACTOR_PROGRAM || actor.kind == ACTOR_INTERRUPT)
        actor.id = new_site(copy, actor.id);
    return actor_pack(actor);
}

/* A letter for each leading argument: an Object, an Actor, a CPU, 1 + a CPU (Later), or none of these. */
static const char *meanings_of(const Step *step) {
    switch (step->site) {
    case SITE_RUNS:
        return "CL";
    case SITE_PREEMPTED:
        return "CA";
    case SITE_WOKEN:
        return "AL";
    case SITE_USAGE:
        return "...CL";
    default:
        break;
    }
    const OpSet with_object_as_outcome =
        OP_BIT(OP_WAIT) | OP_BIT(OP_POLL) | OP_BIT(OP_OPEN) | OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT);
    if (step_shape(step) == SHAPE_END)
        return OP_BIT(step->op) & with_object_as_outcome ? "..O" : "";
    if (step->op == OP_COND_WAIT && step_shape(step) == SHAPE_BEGIN)
        return "OO";
    if (step->op == OP_JOB)
        return ".O";
    return OP_BIT(step->op) & (OPS_CALLS | OP_BIT(OP_ACCESS)) ? "O" : "";
}

static void renumber(Copy *copy, const char *meanings, uint64_t *args, uint32_t count) {
    for (uint32_t i = 0; i < count && meanings[i]; i++) {
        if (meanings[i] == 'O')
            args[i] = new_object(copy, args[i]);
        else if (meanings[i] == 'A')
            args[i] = new_actor(copy, args[i]);
        else if (meanings[i] == 'C' || (meanings[i] == 'L' && args[i]))
            args[i] += copy->placement.first_cpu;
    }
}

static int64_t new_time(const Copy *copy, int64_t ns) {
    return CLAMP(ns, copy->selection->from_ns, copy->end_ns) - copy->selection->from_ns;
}

static void copy_step(Copy *copy, const Step *step) {
    /* CPU 0 may have been left out as a trailing zero, and is no longer zero. */
    uint64_t padded[WIRE_MAX_ARGS];
    Step whole;
    uint32_t count = wire_arg_count(step->code);
    const char *meanings = count > 0 || step->site < SITE_FIRST_FREE ? meanings_of(step) : "";
    const char *cpu = copy->placement.first_cpu ? strchr(meanings, 'C') : NULL;
    if (cpu && cpu - meanings >= count) {
        count = (uint32_t)(cpu - meanings) + 1;
        for (uint32_t i = 0; i < count; i++)
            padded[i] = step_arg(step, i);
        whole = *step;
        whole.args = padded;
        whole.code = wire_code(step->site, SHAPE_INSTANT, count);
        step = &whole;
    }
    uint64_t *args =
        step_buffer_add(&copy->copier->buffer, step, new_time(copy, step->time), new_site(copy, step->site));
    renumber(copy, meanings, args, count);
    for (uint32_t i = 0; step->op == OP_SAMPLE && i < count; i++)
        args[i] = new_site(copy, args[i]);
}

/* The scheduler's state and the priority at the start of a window are those of the last events before it. */
static void copy_last_before(Copy *copy, const TraceThread *thread, WireOp op) {
    int64_t from_ns = copy->selection->from_ns;
    g_autoptr(Walker) walker = walker_new(copy->trace, thread, LANE_SCHEDULER, 0, from_ns - 1, OP_BIT(op));
    uint64_t args[WIRE_MAX_ARGS];
    Step last = {0};
    for (const Step *step; (step = walker_next(walker));) {
        last = *step;
        last.args = memcpy(args, step->args ?: args, wire_arg_count(step->code) * sizeof *args);
    }
    if (last.thread)
        copy_step(copy, &last);
}

static void copy_track(Copy *copy, const TraceThread *thread, Lane lane) {
    StepBuffer *buffer = &copy->copier->buffer;
    buffer->track = (TrackId){new_thread(copy, thread->id), (uint16_t)lane, copy->placement.clock};
    if (lane == LANE_SCHEDULER && copy->selection->from_ns > thread->start_ns) {
        copy_last_before(copy, thread, OP_PRIORITY);
        copy_last_before(copy, thread, OP_SWITCH);
    }
    g_autoptr(Walker) walker =
        walker_new(copy->trace, thread, lane, copy->selection->from_ns, copy->selection->to_ns, OPS_ALL);
    for (const Step *step;
         (step = walker_next(walker)) && step->origin != STEP_OPEN && step->origin != STEP_CLIPPED;) {
        if (!(copy->placement.has_no_skips && step->op == OP_MARK && step_arg(step, 0) != MARK_SAVED))
            copy_step(copy, step);
    }
    step_buffer_flush(buffer);
}

static void copy_thread(Copy *copy, const TraceThread *thread) {
    g_autofree char *affinity = placed_cpus(copy->placement, thread->record.affinity);
    Thread record = thread->record;
    record.id = new_thread(copy, thread->id);
    record.process += record.process ? copy->process_base : 0;
    record.creator = (int64_t)new_object(copy, (uint64_t)record.creator);
    record.clock = copy->placement.clock;
    record.start_ticks = new_time(copy, thread->start_ns);
    record.end_ticks = new_time(copy, thread->end_ns);
    record.affinity = affinity;
    if (thread->end_ns > copy->end_ns)
        record.ending = THREAD_RUNNING;
    if (record.end_ticks - record.start_ticks < thread->end_ns - thread->start_ns)
        record.cpu_ns = -1;
    Sink *sink = copy->copier->sink;
    SINK_RECORD(sink, THREAD, &record);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        copy_track(copy, thread, lane);
    sink->close_thread(sink, (uint32_t)record.id);
    copy->copier->last_thread = MAX(copy->copier->last_thread, (uint32_t)record.id);
}

static bool is_in_window(const Copy *copy, int64_t start_ns, int64_t end_ns) {
    return start_ns <= copy->end_ns && end_ns >= copy->selection->from_ns;
}

static void copy_process(Copy *copy, Process process) {
    process.id += copy->process_base;
    process.pid_namespace =
        (uint32_t)((uint32_t)process.pid_namespace + copy->placement.machine * 0x9e3779b9U);
    SINK_RECORD(copy->copier->sink, PROCESS, &process);
    copy->copier->last_process = MAX(copy->copier->last_process, process.id);
}

static uint64_t process_key(const Process *process) {
    return (uint64_t)process->pid_namespace << 32 | (uint32_t)process->pid;
}

/* Returns the ids of the threads that it copied. A thread takes along the programs that it ran before its
 * last. */
static IdMap copy_threads(Copy *copy) {
    IdMap copied = {0};
    g_auto(IdMap) pids = {0};
    for (guint i = 0; i < copy->selection->threads->len; i++) {
        const TraceThread *thread = copy->selection->threads->pdata[i];
        if (!is_in_window(copy, thread->start_ns, thread->end_ns))
            continue;
        *idmap_at(&pids, process_key(thread->process)) = true;
        copy_thread(copy, thread);
        *idmap_at(&copied, thread->id) = true;
    }
    for (guint i = 0; i < copy->trace->processes->len; i++) {
        const Process *process = copy->trace->processes->pdata[i];
        if (idmap_get(&pids, process_key(process)))
            copy_process(copy, *process);
    }
    return copied;
}

static void copy_gaps(Copy *copy, const GArray *gaps, const IdMap *threads) {
    for (guint i = 0; i < gaps->len; i++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, i);
        bool is_placed = gap->end_ns != 0;
        if ((gap->thread && !idmap_get(threads, gap->thread)) ||
            (is_placed && !is_in_window(copy, gap->start_ns, gap->end_ns)))
            continue;
        SINK_RECORD(copy->copier->sink, GAP,
                    &(Gap){new_thread(copy, gap->thread), is_placed ? copy->placement.clock : CLOCK_OF_TRACE,
                           new_time(copy, gap->start_ns), new_time(copy, gap->end_ns), (int64_t)gap->lost,
                           gap->reason});
    }
}

static void copy_counted(Copy *copy, const IdMap *threads) {
    for (guint i = 0; i < copy->trace->counted->len; i++) {
        const Counted *old = &g_array_index(copy->trace->counted, Counted, i);
        if (!idmap_get(threads, (uint64_t)old->thread) ||
            !is_in_window(copy, old->start_ticks, old->end_ticks))
            continue;
        Counted counted = {new_thread(copy, old->thread),  new_site(copy, (uint64_t)old->site),
                           copy->placement.clock,          new_time(copy, old->start_ticks),
                           new_time(copy, old->end_ticks), old->count};
        int64_t kept_ns = counted.end_ticks - counted.start_ticks;
        if (kept_ns < old->end_ticks - old->start_ticks)
            counted.count = (int64_t)((__int128)old->count * kept_ns / (old->end_ticks - old->start_ticks));
        SINK_RECORD(copy->copier->sink, COUNTED, &counted);
    }
}

static int compare_objects(const void *a, const void *b) {
    int64_t first = (*(const Object *const *)a)->id;
    int64_t second = (*(const Object *const *)b)->id;
    return COMPARE(first, second);
}

/* They keep their order, since a process's first communicator is its world. */
static void copy_objects(Copy *copy, bool all) {
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    g_ptr_array_extend(objects, copy->trace->objects, NULL, NULL);
    g_ptr_array_sort(objects, compare_objects);
    for (guint i = 0; i < objects->len; i++) {
        const Object *object = objects->pdata[i];
        if (all || object->kind == OBJECT_COMMUNICATOR)
            new_object(copy, (uint64_t)object->id);
    }
}

void copier_add(Copier *copier, Trace *trace, const Selection *selection, Placement placement) {
    g_autofree uint32_t *sites = g_new0(uint32_t, trace->sites->len + 1);
    Copy copy = {copier,
                 trace,
                 selection,
                 placement,
                 MAX(MIN(selection->to_ns, trace->end_ns), selection->from_ns),
                 copier->last_thread,
                 copier->last_process,
                 sites};
    bool is_whole = selection->from_ns == 0 && copy.end_ns == trace->end_ns &&
                    selection->threads->len == trace->threads->len;
    for (guint i = 0; i < trace->objects->len; i++) {
        const Object *object = trace->objects->pdata[i];
        if (object->kind == OBJECT_STREAM_SOCKET && object->identity)
            *idmap_at(&copy.network_identities, (uint64_t)object->identity) = true;
    }
    copy_objects(&copy, is_whole);
    g_auto(IdMap) threads = copy_threads(&copy);
    copy_gaps(&copy, trace->gaps, &threads);
    copy_gaps(&copy, trace->damage, &threads);
    copy_counted(&copy, &threads);
    for (guint i = 0; i < trace->blind_spots->len; i++)
        SINK_RECORD(copier->sink, BLIND_SPOT, &g_array_index(trace->blind_spots, BlindSpot, i));
    for (guint i = 0; i < trace->params->len; i++)
        SINK_RECORD(copier->sink, PARAM, &g_array_index(trace->params, Param, i));
    idmap_clear(&copy.objects);
    idmap_clear(&copy.network_identities);
}
