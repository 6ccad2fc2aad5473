#include "analysis/events/activity.h"

#include "analysis/events/samples.h"
#include "analysis/events/states.h"
#include "analysis/team.h"
#include "store/names.h"

typedef struct Survey {
    const Analysis *analysis;
    GArray *activities;
} Survey;

static void measure_calls(Trace *trace, const Selection *window, Activity *activity) {
    g_auto(IdMap) ns_by_site = {0};
    g_autoptr(Walker) walker = walker_new(trace, activity->thread, LANE_PROGRAM, window->from_ns,
                                          window->to_ns, OPS_CALLS | OP_BIT(OP_STALL));
    walker_skip_args(walker);
    int64_t open_calls = 0;
    for (const Step *step; (step = walker_next(walker));) {
        open_calls += (step_shape(step) == SHAPE_BEGIN) - (step_shape(step) == SHAPE_END);
        if (step_shape(step) != SHAPE_END || open_calls > 0)
            continue;
        int64_t dur_ns = selection_overlap_ns(window, step_start(step), step->time);
        int64_t site_ns = (int64_t)(*idmap_at(&ns_by_site, step->site) += (uint64_t)dur_ns);
        activity->calls_ns = MIN(activity->calls_ns + dur_ns, activity->life_ns);
        if (site_ns > activity->call_site_ns) {
            activity->call_site = step->site;
            activity->call_site_ns = site_ns;
        }
    }
}

static const char *most_sampled(Trace *trace, const Selection *window, const TraceThread *thread) {
    g_auto(IdMap) functions_by_site = {0};
    g_auto(IdMap) counts = {0};
    g_autoptr(Walker) samples = samples_new(trace, thread, window->from_ns, window->to_ns);
    const char *top = NULL;
    for (Sample sample; samples_next(samples, &sample);) {
        const char *function = idmap_get_pointer(&functions_by_site, sample.site);
        if (!function)
            idmap_set_pointer(&functions_by_site, sample.site,
                              function = sample_function(trace, sample.site));
        uint64_t count = ++*idmap_at(&counts, (uintptr_t)function);
        if (count > idmap_get(&counts, (uintptr_t)top))
            top = function;
    }
    return top;
}

static int64_t cpu_time_ns(Trace *trace, const Selection *window, const TraceThread *thread) {
    if (window->from_ns <= thread->start_ns && window->to_ns >= thread->end_ns && thread->record.cpu_ns >= 0)
        return MIN(thread->record.cpu_ns, MAX_TICKS);
    if (thread->tracks[LANE_SCHEDULER].events == 0)
        return -1;
    g_autoptr(States) states = states_new(trace, thread, window->from_ns, window->to_ns);
    return states_sum(states, window->from_ns, MIN(window->to_ns, thread->end_ns)).ns[STATE_RUNNING];
}

static void survey_thread(void *context, size_t job, Bytes *result) {
    const Survey *survey = context;
    Trace *trace = survey->analysis->trace;
    const Selection *window = &survey->analysis->selection;
    Activity activity = g_array_index(survey->activities, Activity, job);
    measure_calls(trace, window, &activity);
    activity.cpu_ns = cpu_time_ns(trace, window, activity.thread);
    const char *function = most_sampled(trace, window, g_steal_pointer(&activity.thread));
    RESULT_PUT(result, activity);
    bytes_put(result, function, function ? strlen(function) + 1 : 0);
}

static void take_activity(void *context, size_t job, ByteReader result) {
    const Survey *survey = context;
    Activity *activity = &g_array_index(survey->activities, Activity, job);
    const TraceThread *thread = activity->thread;
    RESULT_TAKE(&result, *activity);
    activity->thread = thread;
    if (result.at < result.end)
        activity->function = trace_intern(survey->analysis->trace, (const char *)result.at);
}

GArray *activities_of(const Analysis *analysis) {
    const Selection *selection = &analysis->selection;
    GArray *activities = g_array_new(FALSE, FALSE, sizeof(Activity));
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        Activity activity = {thread,
                             .life_ns = selection_overlap_ns(selection, thread->start_ns, thread->end_ns)};
        if (thread->start_ns <= selection->to_ns && thread->end_ns >= selection->from_ns)
            g_array_append_val(activities, activity);
    }
    team_run(&(TeamPass){survey_thread, take_activity, NULL}, activities->len,
             &(Survey){analysis, activities});
    return activities;
}
