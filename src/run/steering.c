#include "run/steering.h"

#include "analysis/events/skips.h"
#include "model/text.h"
#include "model/units.h"
#include "run/child.h"
#include "run/miss_watch.h"
#include "run/orders.h"
#include "store/ring.h"
#include "store/skipper.h"

#define NEVER INT64_MAX

enum {
    MISS_ROUND_NS = 10000000,    /* between looks at every thread, when a miss is to pause the program */
    PAUSE_ROUND_NS = 1000000000, /* between looks for processes that run in a pause */
    SYMBOLS_PATIENCE_MS = 300,
    SYMBOLS_PATIENCE_IN_PAUSE_MS = 5000,
    LONGEST_QUOTE = 120
};

struct Steering {
    const RecordingOptions *options;
    Pool *pool;
    Collector *collector;
    Sink *sink;
    MissWatch *misses; /* null where it is not needed, as are the next two */
    EventRing *ring;
    Orders *orders;
    Skipper *pauses;
    Stopper *stopper;

    RunStatus status;
    ClockPair paused_at;
    GQueue stepping; /* of PendingOrder, to be answered when the step is over */
    bool is_delayed;
    char *why_save; /* what alerts have asked for, or null */
    char *why_pause;

    /* On the collector's clock, which runs on in a pause. */
    int64_t step_ends_ns;
    int64_t next_round_ns;
};

static char *reason_of(WireAlert alert, const char *text) {
    g_autofree char *quote = text_shortened(text, LONGEST_QUOTE);
    if (alert == ALERT_NOTE)
        return g_strdup_printf("at the note \"%s\"", quote);
    if (alert == ALERT_MISS)
        return g_strdup_printf("at a missed deadline of %s", quote);
    return g_strdup(alert == ALERT_CRASH ? "at a crash" : "by weft_snapshot()");
}

/* This runs in the middle of decoding, so it only takes note. */
static void on_alert(void *context, WireAlert alert, const char *text) {
    Steering *steering = context;
    bool pauses = alert == ALERT_NOTE || (alert == ALERT_MISS && steering->options->pause_on_miss);
    if (pauses && !steering->why_pause)
        steering->why_pause = reason_of(alert, text);
    if (steering->status.ring_bytes == 0 || steering->is_delayed || steering->why_save)
        return;
    steering->why_save = reason_of(alert, text);
    ring_hold(steering->ring);
}

static void on_miss(void *steering, const char *task) {
    on_alert(steering, ALERT_MISS, task);
}

static void publish_patterns(char *const *patterns, char *shared) {
    for (; patterns && *patterns; patterns++)
        shared = g_stpcpy(shared, *patterns) + 1;
}

Steering *steering_new(const RecordingOptions *options, Pool *pool, Sink *file, int file_fd) {
    Steering *steering = g_new(Steering, 1);
    *steering = (Steering){options,
                           pool,
                           .orders = orders_new(file_fd),
                           .status.ring_bytes = options->ring_bytes,
                           .is_delayed = options->delay_ns > 0,
                           .step_ends_ns = NEVER,
                           .next_round_ns = options->pause_on_miss ? 0 : NEVER};
    if (options->ring_bytes > 0 || options->delay_ns > 0)
        steering->ring = ring_new(file, options->ring_bytes > 0 ? (size_t)options->ring_bytes : SIZE_MAX,
                                  options->delay_ns);
    steering->pauses = skipper_new(steering->ring ? ring_sink(steering->ring) : file, false);
    steering->sink = skipper_sink(steering->pauses);
    if (options->ring_bytes > 0 || options->pause_on_miss) {
        steering->misses = miss_watch_new(steering->sink, options->deadlines, on_miss, steering);
        steering->sink = miss_watch_sink(steering->misses);
    }
    publish_patterns(options->pause_on_notes, pool_settings(pool)->pause_on);
    return steering;
}

void steering_free(Steering *steering) {
    while (steering->stepping.head)
        order_answer(g_queue_pop_head(&steering->stepping), &steering->status, NULL);
    g_clear_pointer(&steering->orders, orders_free);
    g_clear_pointer(&steering->misses, miss_watch_free);
    g_clear_pointer(&steering->ring, ring_free);
    g_clear_pointer(&steering->stopper, stopper_free);
    skipper_free(steering->pauses);
    g_free(steering->why_save);
    g_free(steering->why_pause);
    g_free(steering);
}

Sink *steering_sink(Steering *steering) {
    return steering->sink;
}

void steering_start(Steering *steering, Collector *collector, const LaunchedRanks *ranks) {
    steering->collector = collector;
    steering->stopper = stopper_new(steering->pool, ranks);
    collector_on_alert(collector, on_alert, steering);
    if (steering->orders)
        orders_start(steering->orders, steering->pool);
}

static bool is_paused(const Steering *steering) {
    return steering->status.state == RUN_PAUSED;
}

/* How long the program has run. */
static int64_t running_ns(const Steering *steering) {
    return skipper_ns(steering->pauses, collector_now_ns(steering->collector));
}

static void tell(const Steering *steering, const char *what, const char *why) {
    g_autofree char *message = g_strconcat(what, " ", why, NULL);
    if (steering->options->on_news)
        steering->options->on_news(message);
}

static void answer(Steering *steering, PendingOrder *order, const GError *failure) {
    RunStatus *status = &steering->status;
    status->now_ns = steering->ring ? ring_ns(steering->ring, running_ns(steering)) : running_ns(steering);
    status->paused_ns =
        is_paused(steering) ? collector_now_ns(steering->collector) - steering->paused_at.ns : 0;
    status->processes = stopper_stopped(steering->stopper);
    status->unstoppable = is_paused(steering) ? stopper_refused(steering->stopper) : 0;
    order_answer(order, status, failure ? failure->message : NULL);
}

static void end_step(Steering *steering, const GError *failure) {
    steering->step_ends_ns = NEVER;
    if (steering->status.state == RUN_STEPPING)
        steering->status.state = RUN_RUNNING;
    while (steering->stepping.head)
        answer(steering, g_queue_pop_head(&steering->stepping), failure);
}

/* Puts everything so far in the file. `why` may be null where another mark says it. */
static void save(Steering *steering, const char *why, int symbols_patience_ms) {
    bool has_ring = steering->status.ring_bytes > 0 && !steering->is_delayed;
    if (has_ring)
        ring_hold(steering->ring);
    collector_drain(steering->collector);
    if (has_ring && why)
        collector_mark(steering->collector, (OwnMark){MARK_SAVED, 0, why});
    collector_flush(steering->collector, symbols_patience_ms);
    if (has_ring) {
        ring_save(steering->ring);
        steering->status.snapshots++;
    }
    g_clear_pointer(&steering->why_save, g_free);
}

static gboolean pause_program(Steering *steering, const char *why, GError **error) {
    if (is_paused(steering))
        return TRUE;
    g_autoptr(GError) failure = NULL;
    if (!stopper_stop(steering->stopper, &failure)) {
        g_prefix_error(&failure, "cannot pause: ");
        end_step(steering, failure);
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    steering->paused_at = collector_read_clock(steering->collector);
    skipper_begin(steering->pauses, steering->paused_at);
    if (steering->misses)
        miss_watch_excuse(steering->misses, NEVER);
    stopper_settle(steering->stopper);
    steering->status.state = RUN_PAUSED;
    g_strlcpy(steering->status.reason, why, sizeof steering->status.reason);
    if (steering->status.ring_bytes > 0 && !steering->is_delayed)
        ring_hold(steering->ring);
    collector_drain(steering->collector);
    collector_mark(steering->collector, (OwnMark){MARK_PAUSED, 0, why});
    save(steering, NULL, SYMBOLS_PATIENCE_IN_PAUSE_MS);
    g_clear_pointer(&steering->why_pause, g_free);
    steering->next_round_ns = steering->paused_at.ns + PAUSE_ROUND_NS;
    end_step(steering, NULL);
    return TRUE;
}

void steering_resume(Steering *steering) {
    end_step(steering, NULL);
    if (!is_paused(steering))
        return;
    /* Readers put the mark's length back to follow the program's timers, so it is exactly what is left out.
     */
    ClockPair end = collector_read_clock(steering->collector);
    collector_mark(steering->collector, (OwnMark){MARK_RESUMED, end.ns - steering->paused_at.ns, ""});
    skipper_end(steering->pauses, end);
    stopper_continue(steering->stopper);
    /* Readers take the rate of what follows from this pair. */
    int64_t now_ns = collector_read_clock(steering->collector).ns;
    if (steering->misses)
        miss_watch_excuse(steering->misses, now_ns + PAUSE_STARTING_NS);
    steering->status.state = RUN_RUNNING;
    steering->status.reason[0] = 0;
    steering->next_round_ns = steering->options->pause_on_miss ? 0 : NEVER;
}

static void start_step(Steering *steering, int64_t step_ns) {
    steering_resume(steering);
    steering->status.state = RUN_STEPPING;
    steering->step_ends_ns = collector_now_ns(steering->collector) + CLAMP(step_ns, 0, NEVER / 2);
}

static void carry_out(Steering *steering, PendingOrder *order) {
    g_autoptr(GError) failure = NULL;
    Order what = order->message.order;
    if (what == ORDER_PAUSE)
        pause_program(steering, "on request", &failure);
    else if (what == ORDER_RESUME)
        steering_resume(steering);
    else if (what == ORDER_STEP || what == ORDER_START_STEP)
        start_step(steering, order->message.step_ns);
    else if (what == ORDER_SNAPSHOT && steering->is_delayed)
        g_set_error_literal(&failure, G_FILE_ERROR, G_FILE_ERROR_AGAIN,
                            "there is nothing to save until --delay is over");
    else if (what == ORDER_SNAPSHOT)
        save(steering, "on request", SYMBOLS_PATIENCE_MS);
    if (what == ORDER_STEP)
        g_queue_push_tail(&steering->stepping, order);
    else
        answer(steering, order, failure);
}

static void act_on_alerts(Steering *steering) {
    g_autofree char *why_pause = g_steal_pointer(&steering->why_pause);
    g_autofree char *why_save = g_strdup(steering->why_save);
    g_autoptr(GError) failure = NULL;
    if (why_pause && !is_paused(steering)) {
        gboolean paused = pause_program(steering, why_pause, &failure);
        tell(steering, paused ? "paused" : failure->message, why_pause);
    }
    if (steering->why_save) {
        save(steering, why_save, 0);
        if (steering->status.snapshots == 1)
            tell(steering, "saved the ring", why_save);
    }
    pool_answer_alerts(steering->pool);
}

/* A signal that is to end the program would wait for the end of the pause. A shell's `fg` continues every
 * process of the job. */
static void keep_pause(Steering *steering, int64_t now_ns) {
    ChildSignals signals = child_take_news();
    if (is_paused(steering) && signals.asked_to_end) {
        steering_resume(steering);
    } else if (is_paused(steering) && (signals.was_continued || now_ns >= steering->next_round_ns)) {
        stopper_settle(steering->stopper);
        steering->next_round_ns = now_ns + PAUSE_ROUND_NS;
    }
}

static void keep_timers(Steering *steering, int64_t now_ns) {
    if (now_ns >= steering->step_ends_ns)
        pause_program(steering, "after a step", NULL);
    if (!is_paused(steering) && now_ns >= steering->next_round_ns) {
        collector_drain(steering->collector);
        steering->next_round_ns = now_ns + MISS_ROUND_NS;
    }
    if (steering->is_delayed && running_ns(steering) >= steering->options->delay_ns) {
        steering->is_delayed = false;
        if (steering->status.ring_bytes == 0) {
            collector_flush(steering->collector, 0);
            ring_open(steering->ring);
        }
    }
}

static int64_t end_of_recording_ns(const RecordingOptions *options) {
    return options->duration_ns > 0 ? options->delay_ns + options->duration_ns : NEVER;
}

static int64_t next_timer_ns(const Steering *steering) {
    int64_t due_ns = MIN(steering->step_ends_ns, steering->next_round_ns);
    int64_t bound_ns =
        steering->is_delayed ? steering->options->delay_ns : end_of_recording_ns(steering->options);
    if (bound_ns == NEVER || is_paused(steering))
        return due_ns;
    return MIN(due_ns, collector_now_ns(steering->collector) + bound_ns - running_ns(steering));
}

bool steering_work(Steering *steering) {
    bool has_alert = steering->why_pause || steering->why_save;
    collector_wake_by(steering->collector, has_alert ? 0 : next_timer_ns(steering));
    collector_work(steering->collector);
    int64_t now_ns = collector_now_ns(steering->collector);
    keep_pause(steering, now_ns);
    keep_timers(steering, now_ns);
    act_on_alerts(steering);
    for (PendingOrder *order; steering->orders && (order = orders_take(steering->orders));)
        carry_out(steering, order);
    return running_ns(steering) < end_of_recording_ns(steering->options);
}

void steering_stop(Steering *steering) {
    if (is_paused(steering))
        steering_resume(steering);
    steering->status.state = RUN_ENDED;
    if (steering->ring)
        ring_hold(steering->ring);
    g_clear_pointer(&steering->stopper, stopper_free);
}

bool steering_finish(Steering *steering, bool ended_badly) {
    bool is_open = steering->status.ring_bytes == 0 && !steering->is_delayed;
    if (is_open)
        return true;
    if (steering->is_delayed)
        tell(steering, "no events were kept:", "the program ended before --delay was over");
    bool saves = steering->status.snapshots == 0 || steering->why_save || ended_badly;
    if (saves)
        ring_open(steering->ring);
    return saves;
}
