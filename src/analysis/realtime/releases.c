#include "analysis/realtime/releases.h"

#include "analysis/events/skips.h"
#include "model/search.h"
#include "store/merge.h"
#include "wire/io.h"

#include <errno.h>
#include <signal.h>

/* Longer times count as this, so that no sum of a few can overflow. It is over 30 years. */
#define LONGEST_NS (INT64_C(1) << 60)
#define LATEST_TARGET_NS (INT64_C(1) << 62) /* the wall clock counts from 1970 */

typedef struct Setting {
    uint32_t timer;
    int64_t first_ns; /* with the pauses put back, since the timer ran on in them */
    int64_t period_ns;
    int64_t end_ns;
} Setting;

struct Timers {
    bool any;
    const GArray *skips;
    IdMap by_timer;  /* GArrays of the Settings that repeat, in order */
    IdMap by_signal; /* the same arrays, by signal_key; not owned */
};

static int64_t bounded(int64_t ns) {
    return CLAMP(ns, -LONGEST_NS, LONGEST_NS);
}

static int64_t timer_signal(const Trace *trace, uint32_t timer) {
    int64_t identity = trace_object(trace, timer)->identity;
    return identity > 0 && identity < NSIG ? identity : 0;
}

/* Signal 0 stands for any. */
static uint64_t signal_key(const TraceThread *thread, int64_t signal) {
    return (uint64_t)thread->process->id << 8 | (uint8_t)signal;
}

static void end_last_setting(const Timers *timers, GArray *settings, int64_t time_ns) {
    Setting *last =
        settings && settings->len > 0 ? &g_array_index(settings, Setting, settings->len - 1) : NULL;
    if (!last || last->end_ns < time_ns)
        return;
    last->end_ns = time_ns;
    /* A watchdog is set again and again before it expires. */
    if (skips_with_pauses(timers->skips, time_ns) < last->first_ns)
        g_array_set_size(settings, settings->len - 1);
}

static void add_setting(Timers *timers, const Trace *trace, const Step *step) {
    Call call = step_call(step);
    GArray *settings = idmap_get_pointer(&timers->by_timer, call.object);
    end_last_setting(timers, settings, step_start(step));
    timers->any |= call.extra > 0 || call.outcome != 0;
    int64_t signal = timer_signal(trace, call.object);
    /* Those two come from timers that count CPU time, and so have no period on the trace's clock. */
    if (call.detail == 0 || call.extra <= 0 || signal == SIGPROF || signal == SIGVTALRM)
        return;
    if (!settings)
        idmap_set_pointer(&timers->by_timer, call.object,
                          settings = g_array_new(FALSE, FALSE, sizeof(Setting)));
    Setting setting = {call.object,
                       bounded(skips_with_pauses(timers->skips, step_start(step))) + bounded(call.detail),
                       bounded(call.extra), INT64_MAX};
    g_array_append_val(settings, setting);
    if (signal != 0) {
        idmap_set_pointer(&timers->by_signal, signal_key(step->thread, signal), settings);
        idmap_set_pointer(&timers->by_signal, signal_key(step->thread, 0), settings);
    }
}

/* One thread often sets the timer that another waits on. */
static void *find_timers(Analysis *analysis) {
    Timers *timers = g_new0(Timers, 1);
    timers->skips = skips_of(analysis);
    Selection whole = trace_whole(analysis->trace);
    g_autoptr(Merge) merge = merge_new(analysis->trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_TIMER_SET));
    for (const Step *step; (step = merge_next(merge));) {
        if (step_has_result(step) && step_call(step).result >= 0)
            add_setting(timers, analysis->trace, step);
    }
    return timers;
}

static void free_timers(void *data) {
    Timers *timers = data;
    idmap_clear_full(&timers->by_timer, (GDestroyNotify)g_array_unref);
    idmap_clear(&timers->by_signal);
    g_free(timers);
}

/* The setting that is in force at a time, if any. */
static const Setting *setting_at(const GArray *settings, int64_t time_ns) {
    size_t low =
        COUNT_EARLY(i, settings ? settings->len : 0, g_array_index(settings, Setting, i).end_ns < time_ns);
    return settings && low < settings->len ? &g_array_index(settings, Setting, low) : NULL;
}

ReleaseWatch release_watch(Analysis *analysis) {
    static const SharedResult all_timers = {find_timers, free_timers};
    return (ReleaseWatch){.trace = analysis->trace, .timers = analysis_result(analysis, &all_timers)};
}

void release_watch_clear(ReleaseWatch *watch) {
    idmap_clear(&watch->last_seen_ns);
}

OpSet release_watch_ops(const ReleaseWatch *watch) {
    const OpSet of_timers = OP_BIT(OP_TIMER_SET) | OP_BIT(OP_READ) | OP_BIT(OP_POLL) | OP_BIT(OP_SIGNAL_WAIT);
    return OP_BIT(OP_SLEEP) | (watch->timers->any ? of_timers : 0);
}

static bool waits_for_signal(const ReleaseWatch *watch, const Step *step) {
    const Object *read = step->op == OP_READ ? trace_object(watch->trace, step_call(step).object) : NULL;
    return read ? read->kind == OBJECT_DEVICE && g_strcmp0(read->name, SIGNALFD_NAME) == 0
                : step->op == OP_SIGNAL_WAIT;
}

bool release_watch_is_wait(const ReleaseWatch *watch, const Step *step) {
    if (waits_for_signal(watch, step))
        return watch->one_shot || idmap_get(&watch->timers->by_signal, signal_key(step->thread, 0));
    switch (step->op) {
    case OP_SLEEP:
        return step_call(step).extra != 0;
    case OP_READ:
        return trace_object(watch->trace, step_call(step).object)->kind == OBJECT_TIMER;
    default:
        return false;
    }
}

/* `unseen` is how many expiries the thread had not seen, or 0 if only its earlier waits can tell. */
static bool repeating_release(ReleaseWatch *watch, const GArray *settings, int64_t time_ns, uint64_t unseen,
                              Release *release) {
    const Setting *setting = setting_at(settings, time_ns);
    const GArray *skips = watch->timers->skips;
    time_ns = skips_with_pauses(skips, time_ns);
    if (!setting || setting->first_ns > time_ns)
        return false;
    int64_t latest = (time_ns - setting->first_ns) / setting->period_ns;
    if (unseen == 0) {
        uint64_t *last_seen_ns = idmap_at(&watch->last_seen_ns, setting->timer);
        int64_t since_ns =
            (*last_seen_ns ? (int64_t)*last_seen_ns : skips_with_pauses(skips, release->waiting_ns)) -
            setting->first_ns;
        unseen = (uint64_t)MAX(latest - (since_ns < 0 ? -1 : since_ns / setting->period_ns), 1);
        *last_seen_ns = (uint64_t)time_ns;
    }
    release->due_ns = skips_without_pauses(
        skips,
        setting->first_ns + (latest - (int64_t)MIN(unseen - 1, (uint64_t)latest)) * setting->period_ns);
    release->timer = setting->timer;
    release->period_ns = setting->period_ns;
    release->setting_ends_ns = setting->end_ns;
    return true;
}

bool release_of_callback(ReleaseWatch *watch, const Step *step, Release *release) {
    *release = (Release){0};
    const GArray *settings = idmap_get_pointer(&watch->timers->by_timer, step_arg(step, 1));
    return step_shape(step) == SHAPE_BEGIN && repeating_release(watch, settings, step->time, 0, release);
}

static bool one_shot_release(ReleaseWatch *watch, int64_t time_ns, Release *release) {
    if (!watch->one_shot || watch->one_shot_due_ns > time_ns)
        return false;
    watch->one_shot = 0;
    release->due_ns = watch->one_shot_due_ns;
    release->target_ns = watch->next_target_ns;
    return true;
}

static bool timer_release(ReleaseWatch *watch, const Step *step, Call call, Release *release) {
    if (!waits_for_signal(watch, step)) {
        return call.object == watch->one_shot
                   ? one_shot_release(watch, step->time, release)
                   : repeating_release(watch, idmap_get_pointer(&watch->timers->by_timer, call.object),
                                       step->time, call.outcome, release);
    }
    int64_t signal =
        step->op == OP_READ ? (int64_t)(call.outcome >> TRANSFER_SIGNAL_SHIFT) : MAX(call.result, 0);
    release->ran_handler = call.result == -EINTR;
    if (signal > 0 && signal == timer_signal(watch->trace, watch->one_shot))
        return one_shot_release(watch, step->time, release);
    const GArray *settings = idmap_get_pointer(&watch->timers->by_signal, signal_key(step->thread, signal));
    return repeating_release(watch, settings, step->time, 0, release);
}

static void note_step(ReleaseWatch *watch, const Step *step, Call call) {
    if (step->op == OP_SLEEP && call.extra != 0) {
        watch->next_target_ns = CLAMP(call.detail, 0, LATEST_TARGET_NS);
    } else if (step->op == OP_POLL && step_has_result(step)) {
        watch->poll_start_ns = step_start(step);
        watch->poll_end_ns = step->time;
    } else if (step->op == OP_TIMER_SET && step_has_result(step) && call.result >= 0) {
        if (call.extra == 0 && call.outcome != 0) {
            watch->one_shot = call.object;
            const GArray *skips = watch->timers->skips;
            watch->one_shot_due_ns = skips_without_pauses(
                skips, bounded(skips_with_pauses(skips, step_start(step))) + bounded(call.detail));
            watch->next_target_ns = (int64_t)MIN(call.outcome, LATEST_TARGET_NS);
        } else if (call.object == watch->one_shot) {
            watch->one_shot = 0;
        }
    }
}

bool release_watch_step(ReleaseWatch *watch, const Step *step, Release *release) {
    if (!(OP_BIT(step->op) & release_watch_ops(watch)))
        return false;
    Call call = step_call(step);
    note_step(watch, step, call);
    /* A wait for any signal's handler ends with EINTR. */
    bool failed = call.result < 0 && !(step->op == OP_SIGNAL_WAIT && call.result == -EINTR);
    if (!step_has_result(step) || failed || !release_watch_is_wait(watch, step))
        return false;
    *release = (Release){.waiting_ns = step_start(step)};
    if (step->op == OP_SLEEP) {
        const GArray *skips = watch->timers->skips;
        release->due_ns = skips_without_pauses(skips, skips_with_pauses(skips, step->time) -
                                                          MAX(bounded((int64_t)call.outcome), 0));
        release->target_ns = watch->next_target_ns;
    } else if (!timer_release(watch, step, call, release)) {
        return false;
    } else if (watch->poll_end_ns >= release->due_ns) {
        release->polled = true;
        release->waiting_ns = watch->poll_start_ns;
    }
    /* A time that was long past, such as 0, only asks to be woken at once. */
    return release->due_ns >= 0;
}
