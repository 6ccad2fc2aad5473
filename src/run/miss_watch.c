#include "run/miss_watch.h"

#include "analysis/realtime/tasks.h"
#include "store/clock_map.h"
#include "store/open_spans.h"
#include "wire/io.h"

#include <errno.h>
#include <signal.h>

#define OPS_OF_CYCLES \
    (OP_BIT(OP_SLEEP) | OP_BIT(OP_READ) | OP_BIT(OP_POLL) | OP_BIT(OP_SIGNAL_WAIT) | OP_BIT(OP_TIMER_SET))
#define OPS_THAT_END_TIMERS (OP_BIT(OP_CLOSE) | OP_BIT(OP_DESTROY))
#define LONGEST_NS (INT64_C(1) << 60)

enum {
    CLOCK_PAIRS_KEPT = 4096,
    INPUTS_KEPT = 4,
    LEAST_INPUT_NS = 1000000 /* of waiting, so that reading a file at the start is not taken for the loop */
};

/* A site, thread or process, with the deadline that the user gave its name. */
typedef struct Named {
    char *name;
    int64_t deadline_ns;
} Named;

typedef struct Timer {
    int64_t first_ns;
    int64_t period_ns; /* 0 unless it is set to repeat */
    uint32_t process;  /* that set it */
    bool signals;      /* it sends a signal, or is a signalfd */
} Timer;

/* The calls of one op on one object. */
typedef struct Input {
    WireOp op;
    uint32_t object;
    uint64_t returns;
    int64_t waited_ns;
} Input;

typedef struct WatchedThread {
    Named named;
    uint32_t process;
    ThreadState state;
    int64_t reported_start; /* of the last open span that was found overdue */
    bool has_own_deadlines; /* its probes state them, so its cycles are not jobs */

    int64_t target_ns;
    int64_t step_ns;
    uint32_t equal_steps;
    int64_t released_ns; /* of the cycle in progress */
    int64_t period_ns;   /* 0 if none is */
    bool is_catching_up; /* after a pause */

    bool has_other_jobs;       /* cycles or spans, so its inputs do not start any */
    Input inputs[INPUTS_KEPT]; /* the longest waited for first */
    Input served;              /* that started the job in progress; its op is OP_NONE if there is none */
    int64_t served_from_ns;
} WatchedThread;

struct MissWatch {
    Sink sink;
    Sink *next;
    GHashTable *deadlines;
    void (*on_miss)(void *context, const char *task);
    void *context;
    ClockMap *clock;
    uint8_t *site_ops;
    bool *is_watched;    /* by site: whether its events need a closer look */
    IdMap sites;         /* of Named, for those whose spans are jobs */
    GHashTable *threads; /* id -> WatchedThread */
    IdMap process_ns;    /* deadlines, for the processes that have one */
    GHashTable *timers;  /* object -> Timer, for those that repeat or signal */
    IdMap signal_timers; /* process -> the object of its latest timer that signals */
    int64_t excused_until_ns;
};

static int64_t stated_ns(const MissWatch *watch, const char *name) {
    const int64_t *ns = watch->deadlines && name ? g_hash_table_lookup(watch->deadlines, name) : NULL;
    return ns ? *ns : 0;
}

static void set_name(const MissWatch *watch, Named *named, const char *name) {
    g_free(named->name);
    *named = (Named){g_strdup(name ?: ""), stated_ns(watch, name)};
}

static void free_named(void *named) {
    if (named)
        g_free(((Named *)named)->name);
    g_free(named);
}

static void free_thread(void *thread) {
    thread_state_clear(&((WatchedThread *)thread)->state);
    free_named(thread);
}

static WatchedThread *thread_for(MissWatch *watch, int64_t id) {
    WatchedThread *thread = g_hash_table_lookup(watch->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        g_hash_table_insert(watch->threads, GUINT_TO_POINTER(id), thread = g_new0(WatchedThread, 1));
        set_name(watch, &thread->named, NULL);
        thread_state_init(&thread->state);
    }
    return thread;
}

static Timer *find_timer(const MissWatch *watch, uint64_t object) {
    return g_hash_table_lookup(watch->timers, GSIZE_TO_POINTER(object));
}

static Timer *timer_for(MissWatch *watch, uint64_t object) {
    Timer *timer = find_timer(watch, object);
    if (!timer)
        g_hash_table_insert(watch->timers, GSIZE_TO_POINTER(object), timer = g_new0(Timer, 1));
    return timer;
}

static void note_site(MissWatch *watch, const Site *site) {
    watch->site_ops[site->id] = (uint8_t)site->op;
    bool is_span = site->op == OP_REGION || site->op == OP_FUNCTION;
    bool is_job = site->op == OP_JOB || (is_span && stated_ns(watch, site->name));
    bool has_deadlines = watch->deadlines && g_hash_table_size(watch->deadlines) > 0;
    OpSet watched = OPS_OF_CYCLES | OPS_THAT_END_TIMERS | (has_deadlines ? INPUT_OPS : 0);
    watch->is_watched[site->id] = is_job || (OP_BIT(site->op) & watched);
    if (!is_job)
        return;
    if (!idmap_get(&watch->sites, (uint64_t)site->id))
        idmap_set_pointer(&watch->sites, (uint64_t)site->id, g_new0(Named, 1));
    bool is_callback = g_strcmp0(site->name, TIMER_CALLBACK_NAME) == 0 && site->function && *site->function;
    set_name(watch, idmap_get_pointer(&watch->sites, (uint64_t)site->id),
             is_callback ? site->function : site->name);
}

static void note_object(MissWatch *watch, const Object *object) {
    bool signals = object->kind == OBJECT_TIMER && object->identity > 0 && object->identity < NSIG &&
                   object->identity != SIGPROF && object->identity != SIGVTALRM;
    if (signals || g_strcmp0(object->name, SIGNALFD_NAME) == 0)
        timer_for(watch, (uint64_t)object->id)->signals = true;
}

static void add_record(Sink *sink, RecordType type, const void *record) {
    MissWatch *watch = (MissWatch *)sink;
    const Thread *thread = record;
    const Process *process = record;
    const ClockPair *pair = record;
    if (type == RECORD_SITE) {
        note_site(watch, record);
    } else if (type == RECORD_OBJECT) {
        note_object(watch, record);
    } else if (type == RECORD_CLOCK_PAIR) {
        clock_map_add(watch->clock, pair->ticks, pair->ns);
        clock_map_keep_latest(watch->clock, CLOCK_PAIRS_KEPT);
    } else if (type == RECORD_THREAD) {
        set_name(watch, &thread_for(watch, thread->id)->named, thread->name);
        thread_for(watch, thread->id)->process = (uint32_t)thread->process;
    } else if (type == RECORD_PROCESS && stated_ns(watch, process->name)) {
        *idmap_at(&watch->process_ns, (uint64_t)process->id) = (uint64_t)stated_ns(watch, process->name);
    }
    watch->next->record(watch->next, type, record);
}

static int64_t thread_deadline_ns(const MissWatch *watch, const WatchedThread *thread) {
    return thread->named.deadline_ns ?: (int64_t)idmap_get(&watch->process_ns, thread->process);
}

static void check_span(MissWatch *watch, WatchedThread *thread, const Frame *frame, int64_t now_ns) {
    const Named *job = idmap_get_pointer(&watch->sites, frame->site);
    if (!job)
        return;
    thread->has_other_jobs = true;
    int64_t allowed_ns = job->deadline_ns;
    if (watch->site_ops[frame->site] == OP_JOB) {
        const Timer *timer = find_timer(watch, event_arg(frame->args, frame->arg_count, 1));
        allowed_ns = allowed_ns ?: thread_deadline_ns(watch, thread) ?: (int64_t)MIN(event_arg(frame->args, frame->arg_count, 0), LONGEST_NS) ?: timer ? timer->period_ns : 0;
        thread->has_own_deadlines |= allowed_ns > 0;
    }
    int64_t start_ns = clock_map_ns(watch->clock, frame->start);
    if (allowed_ns == 0 || now_ns - start_ns <= allowed_ns || start_ns < watch->excused_until_ns ||
        frame->start == thread->reported_start)
        return;
    thread->reported_start = frame->start;
    watch->on_miss(watch->context, job->name);
}

static void end_cycle(MissWatch *watch, WatchedThread *thread, int64_t now_ns) {
    if (thread->period_ns == 0)
        return;
    thread->has_other_jobs = true;
    bool is_excused = thread->is_catching_up || thread->released_ns < watch->excused_until_ns;
    thread->is_catching_up = is_excused && now_ns > thread->released_ns + thread->period_ns;
    bool is_late = now_ns - thread->released_ns > (thread_deadline_ns(watch, thread) ?: thread->period_ns);
    thread->period_ns = 0;
    if (is_late && !is_excused && !thread->has_own_deadlines)
        watch->on_miss(watch->context, thread->named.name);
}

/* A step that is no multiple of the period is a new beat, and says nothing of the cycle before. */
static void note_target(WatchedThread *thread, int64_t target_ns) {
    int64_t step_ns = target_ns - thread->target_ns;
    thread->target_ns = target_ns;
    bool is_periodic = thread->equal_steps >= LEAST_REPEATS;
    if (step_ns > 0 && thread->step_ns > 0 &&
        (ABS(step_ns - thread->step_ns) <= 1 || (is_periodic && step_ns % thread->step_ns == 0))) {
        thread->equal_steps += !is_periodic;
        return;
    }
    thread->step_ns = step_ns;
    thread->equal_steps = 1;
    thread->period_ns = 0;
}

static void set_timer(MissWatch *watch, const WatchedThread *thread, const Call *call, int64_t start_ns) {
    bool repeats = call->detail != 0 && call->extra > 0;
    Timer *timer = repeats ? timer_for(watch, call->object) : find_timer(watch, call->object);
    if (!timer)
        return;
    *timer = (Timer){start_ns + CLAMP(call->detail, -LONGEST_NS, LONGEST_NS),
                     repeats ? MIN(call->extra, LONGEST_NS) : 0, thread->process, timer->signals};
    if (repeats && timer->signals)
        *idmap_at(&watch->signal_timers, thread->process) = call->object;
}

/* A child that closes what it has inherited leaves the timer running. */
static void end_timer(MissWatch *watch, const WatchedThread *thread, WireOp op, uint32_t object) {
    const Timer *timer = find_timer(watch, object);
    if (timer && (op == OP_DESTROY || timer->process == thread->process))
        g_hash_table_remove(watch->timers, GSIZE_TO_POINTER(object));
}

static const Timer *awaited_timer(const MissWatch *watch, const WatchedThread *thread, WireOp op,
                                  const Call *call) {
    const Timer *timer = find_timer(watch, call->object);
    if (op == OP_SIGNAL_WAIT || (timer && timer->signals))
        timer = find_timer(watch, idmap_get(&watch->signal_timers, thread->process));
    return timer && timer->period_ns > 0 ? timer : NULL;
}

static void follow_cycle(MissWatch *watch, WatchedThread *thread, const Frame *frame, int64_t ticks,
                         uint32_t code, const uint64_t *args) {
    WireOp op = watch->site_ops[frame->site];
    Call call = call_of(code, args, frame);
    bool is_target = op == OP_SLEEP && call.extra != 0;
    const Timer *timer =
        op == OP_READ || op == OP_SIGNAL_WAIT ? awaited_timer(watch, thread, op, &call) : NULL;
    if (!is_target && !timer && op != OP_TIMER_SET &&
        !(op == OP_POLL && thread->period_ns && !thread->target_ns))
        return;
    int64_t now_ns = clock_map_ns(watch->clock, ticks);
    bool has_failed = call.result < 0 && !(op == OP_SIGNAL_WAIT && call.result == -EINTR);
    if (op == OP_TIMER_SET) {
        thread->period_ns = 0;
        if (wire_shape(code) == SHAPE_END && !has_failed)
            set_timer(watch, thread, &call, clock_map_ns(watch->clock, frame->start));
    } else if (wire_shape(code) == SHAPE_BEGIN) {
        if (is_target)
            note_target(thread, CLAMP(call.detail, 0, INT64_MAX / 2));
        end_cycle(watch, thread, now_ns);
    } else if (is_target && !has_failed && thread->equal_steps >= LEAST_REPEATS) {
        thread->released_ns = now_ns - CLAMP((int64_t)call.outcome, 0, now_ns);
        thread->period_ns = thread->step_ns;
    } else if (timer && !has_failed && now_ns >= timer->first_ns) {
        /* The cycle is for the first expiry after the wait began, or for the last before it. */
        int64_t waited_from_ns = MAX(clock_map_ns(watch->clock, frame->start), timer->first_ns - 1);
        int64_t latest_ns = now_ns - (now_ns - timer->first_ns) % timer->period_ns;
        thread->released_ns =
            latest_ns - MAX(latest_ns - waited_from_ns - 1, 0) / timer->period_ns * timer->period_ns;
        thread->period_ns = timer->period_ns;
    }
}

/* Says whether it is now the thread's main input. */
static bool count_wait(WatchedThread *thread, WireOp op, uint32_t object, int64_t waited_ns) {
    Input *input = thread->inputs;
    while (input < thread->inputs + INPUTS_KEPT - 1 && (input->op != op || input->object != object))
        input++;
    Input counted = input->op == op && input->object == object ? *input : (Input){op, object, 0, 0};
    counted.returns++;
    counted.waited_ns += waited_ns;
    for (; input > thread->inputs && input[-1].waited_ns <= counted.waited_ns; input--)
        input[0] = input[-1];
    *input = counted;
    return input == thread->inputs && counted.returns >= LEAST_REPEATS && counted.waited_ns >= LEAST_INPUT_NS;
}

static void follow_input(MissWatch *watch, WatchedThread *thread, WireOp op, WireShape shape,
                         const Call *call, int64_t start_ticks, int64_t ticks) {
    int64_t allowed_ns = thread_deadline_ns(watch, thread);
    if (allowed_ns == 0 || thread->has_other_jobs)
        return;
    int64_t now_ns = clock_map_ns(watch->clock, ticks);
    if (shape != SHAPE_END && thread->served.op == op && thread->served.object == call->object) {
        thread->served.op = OP_NONE;
        if (now_ns - thread->served_from_ns > allowed_ns && thread->served_from_ns >= watch->excused_until_ns)
            watch->on_miss(watch->context, thread->named.name);
    }
    if (shape != SHAPE_BEGIN &&
        count_wait(thread, op, call->object, now_ns - clock_map_ns(watch->clock, start_ticks)) &&
        call->result >= 0) {
        thread->served = thread->inputs[0];
        thread->served_from_ns = now_ns;
    }
}

static void follow_event(MissWatch *watch, WatchedThread *thread, const Frame *frame, int64_t ticks,
                         uint32_t code, const uint64_t *args) {
    WireShape shape = wire_shape(code);
    uint32_t site = shape == SHAPE_INSTANT ? wire_site(code) : frame->site;
    if (!watch->is_watched[site])
        return;
    WireOp op = watch->site_ops[site];
    Call call = call_of(code, args, frame);
    if (OP_BIT(op) & OPS_OF_CYCLES && shape != SHAPE_INSTANT)
        follow_cycle(watch, thread, frame, ticks, code, args);
    if (OP_BIT(op) & INPUT_OPS)
        follow_input(watch, thread, op, shape, &call, shape == SHAPE_END ? frame->start : ticks, ticks);
    else if (OP_BIT(op) & OPS_THAT_END_TIMERS)
        end_timer(watch, thread, op, call.object);
    else if (shape == SHAPE_END)
        check_span(watch, thread, frame, clock_map_ns(watch->clock, ticks));
}

static void follow_events(MissWatch *watch, WatchedThread *thread, const EventBatch *batch) {
    for (size_t i = 0, at = 0; i < batch->count; at += wire_arg_count(batch->codes[i++])) {
        uint32_t code = batch->codes[i];
        const uint64_t *args = batch->args ? batch->args + at : NULL;
        if (G_UNLIKELY(wire_site(code) == SITE_CUT_ALL || wire_site(code) == SITE_GAP)) {
            thread->state.depth = 0;
            thread->served.op = OP_NONE;
            thread->period_ns = 0;
        }
        const Frame *frame = follow_spans(&thread->state, batch->times[i], code, args);
        if (frame && wire_site(code) != SITE_CUT)
            follow_event(watch, thread, frame, batch->times[i], code, args);
    }
}

/* The END of a region or a job need not name its site. */
static bool needs_closer_look(const MissWatch *watch, const WatchedThread *thread, const EventBatch *batch) {
    bool any = false;
    for (size_t i = 0; i < batch->count; i++)
        any |= watch->is_watched[wire_site(batch->codes[i])];
    for (uint32_t depth = 1; watch->sites.entries && !any && depth <= thread->state.depth; depth++)
        any = watch->is_watched[thread->state.frames[depth].site];
    return any;
}

static void add_events(Sink *sink, TrackId track, const EventBatch *batch) {
    MissWatch *watch = (MissWatch *)sink;
    WatchedThread *thread = track.lane == LANE_PROGRAM ? thread_for(watch, track.thread) : NULL;
    if (thread && needs_closer_look(watch, thread, batch))
        follow_events(watch, thread, batch);
    else if (thread)
        follow_all_spans(&thread->state, batch);
    watch->next->events(watch->next, track, batch);
}

static void close_thread(Sink *sink, uint32_t thread) {
    MissWatch *watch = (MissWatch *)sink;
    g_hash_table_remove(watch->threads, GUINT_TO_POINTER(thread));
    watch->next->close_thread(watch->next, thread);
}

static void checkpoint(Sink *sink, int64_t whole_until_ns) {
    MissWatch *watch = (MissWatch *)sink;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, watch->threads);
    for (WatchedThread *thread;
         watch->sites.entries && g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        for (uint32_t depth = 1; depth <= thread->state.depth; depth++)
            check_span(watch, thread, &thread->state.frames[depth], whole_until_ns);
    }
    watch->next->checkpoint(watch->next, whole_until_ns);
}

MissWatch *miss_watch_new(Sink *next, GHashTable *deadlines, void (*on_miss)(void *context, const char *task),
                          void *context) {
    MissWatch *watch = g_new(MissWatch, 1);
    *watch = (MissWatch){{add_record, add_events, close_thread, checkpoint},
                         next,
                         deadlines,
                         on_miss,
                         context,
                         clock_map_new(),
                         site_ops_new(),
                         g_new0(bool, WIRE_MAX_SITES),
                         .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                         .timers = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    watch->is_watched[SITE_CUT_ALL] = watch->is_watched[SITE_GAP] = true;
    return watch;
}

void miss_watch_free(MissWatch *watch) {
    clock_map_free(watch->clock);
    g_free(watch->site_ops);
    g_free(watch->is_watched);
    idmap_clear_full(&watch->sites, free_named);
    g_hash_table_unref(watch->threads);
    idmap_clear(&watch->process_ns);
    g_hash_table_unref(watch->timers);
    idmap_clear(&watch->signal_timers);
    g_free(watch);
}

Sink *miss_watch_sink(MissWatch *watch) {
    return &watch->sink;
}

void miss_watch_excuse(MissWatch *watch, int64_t until_ns) {
    watch->excused_until_ns = until_ns;
}
