/* Finds tasks with a pass over each thread's timed waits.
 *
 * A periodic program adds its period to the last target, so the steps between targets are equal to the
 * nanosecond. One that adds a pause to the present time, as Python's sleep does, never repeats a step.
 */
#include "analysis/realtime/tasks.h"

#include "analysis/realtime/callback_tasks.h"
#include "analysis/realtime/releases.h"
#include "model/search.h"
#include "store/names.h"

#define NAMED_OPS (OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION))
#define NO_TASK UINT64_MAX

enum {
    ROUNDING_NS = 1,
    /* A step is a period if it is one in this many at least. */
    RAREST_PERIOD = 10,
    TRACKED_STEPS = 4 * MOST_PERIODS
};

typedef struct Stated {
    GHashTable *deadlines; /* from a name to its int64_t ns */
    OpSet span_ops;        /* of the regions and functions among them */
} Stated;

typedef struct StepCount {
    int64_t step_ns;
    uint64_t count;
    uint64_t first_use;
} StepCount;

typedef struct Survey {
    Analysis *analysis;
    const TraceThread *thread;
    const Stated *stated;
    GArray *tasks;
    guint first_task; /* of this thread */
    bool has_job_probes;
    IdMap site_tasks; /* 1 + a position in `tasks`, or NO_TASK */
    GHashTable *named_tasks;

    Task of_targets;
    int64_t last_target_ns;
    uint64_t step_count;
    StepCount steps[TRACKED_STEPS];
    IdMap waits_by_timer;
    GArray *of_timers;
    IdMap input_ns;
    uint64_t main_input;
} Survey;

static bool add_stated(Stated *stated, Trace *trace, const char *name, int64_t deadline_ns) {
    g_hash_table_replace(stated->deadlines, g_strdup(name), g_memdup2(&deadline_ns, sizeof deadline_ns));
    bool found = false;
    for (guint site = 0; site < trace->sites->len; site++) {
        OpSet op = OP_BIT(trace->site_ops[site]);
        if ((op & (NAMED_OPS | OP_BIT(OP_JOB))) && strcmp(trace_site_name(trace, site), name) == 0) {
            stated->span_ops |= op & NAMED_OPS;
            found = true;
        }
        found |= op == OP_BIT(OP_JOB) && is_callback_site(trace, site) &&
                 strcmp(callback_name(trace, site), name) == 0;
    }
    for (guint i = 0; i < trace->threads->len && !found; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        found = strcmp(thread->record.name, name) == 0 || strcmp(thread->process->name, name) == 0;
    }
    return found;
}

static void *stated_when_recorded(Analysis *analysis) {
    Stated *stated = g_new0(Stated, 1);
    stated->deadlines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, analysis->trace->facts);
    for (void *value; g_hash_table_iter_next(&facts, NULL, &value);) {
        const Fact *fact = value;
        if (g_str_has_prefix(fact->key, FACT_DEADLINE) && fact->number > 0)
            add_stated(stated, analysis->trace, fact->key + strlen(FACT_DEADLINE), fact->number);
    }
    return stated;
}

static void free_stated(void *stated) {
    g_hash_table_unref(((Stated *)stated)->deadlines);
    g_free(stated);
}

static Stated *stated_of(Analysis *analysis) {
    static const SharedResult stated = {stated_when_recorded, free_stated};
    return (Stated *)analysis_result(analysis, &stated);
}

bool tasks_state_deadline(Analysis *analysis, const char *name, int64_t deadline_ns) {
    return add_stated(stated_of(analysis), analysis->trace, name, deadline_ns);
}

static int64_t stated_ns(const Survey *survey, const char *name) {
    const int64_t *ns = g_hash_table_lookup(survey->stated->deadlines, name);
    return ns ? *ns : 0;
}

static int64_t stated_for_thread_ns(const Survey *survey) {
    return stated_ns(survey, survey->thread->record.name) ?: stated_ns(survey, survey->thread->process->name);
}

static bool is_same_step(int64_t a_ns, int64_t b_ns) {
    return ABS(a_ns - b_ns) <= ROUNDING_NS;
}

int64_t task_step(const Task *task, int64_t step_ns) {
    for (size_t i = 0; i < MOST_PERIODS && task->steps_ns[i] != 0; i++) {
        if (is_same_step(task->steps_ns[i], step_ns))
            return task->steps_ns[i];
    }
    return 0;
}

bool task_loops_at(const Task *task, uint32_t site) {
    return idmap_get(&task->waits_by_site, site) > 1;
}

uint64_t input_key(const Step *step) {
    return OP_BIT(step->op) & INPUT_OPS ? (uint64_t)step->op << 32 | step_call(step).object : 0;
}

/* Misra and Gries's count of frequent items, which never overstates. */
static void count_step(Survey *survey, int64_t step_ns) {
    StepCount *unused = NULL;
    survey->step_count++;
    for (StepCount *step = survey->steps; step < survey->steps + TRACKED_STEPS; step++) {
        if (step->count == 0) {
            unused = step;
        } else if (is_same_step(step->step_ns, step_ns)) {
            step->count++;
            return;
        }
    }
    if (unused)
        *unused = (StepCount){step_ns, 1, survey->step_count};
    for (size_t i = 0; !unused && i < TRACKED_STEPS; i++)
        survey->steps[i].count--;
}

static Task task_of_thread(const Survey *survey, TaskKind kind) {
    return (Task){.thread = survey->thread,
                  .name = survey->thread->record.name,
                  .kind = kind,
                  .deadline_ns = stated_for_thread_ns(survey)};
}

static void count_release(Survey *survey, const Release *release, uint32_t site) {
    if (release->timer == 0) {
        ++*idmap_at(&survey->of_targets.waits_by_site, site);
        if (survey->last_target_ns != 0 && release->target_ns > survey->last_target_ns)
            count_step(survey, release->target_ns - survey->last_target_ns);
        survey->last_target_ns = release->target_ns;
    } else if (++*idmap_at(&survey->waits_by_timer, release->timer) == LEAST_REPEATS) {
        Task task = task_of_thread(survey, TASK_OF_TIMER);
        task.timer = release->timer;
        task.period_ns = release->period_ns;
        g_array_append_val(survey->of_timers, task);
    }
}

/* Returns a value for Survey.site_tasks. */
static uint64_t task_of_site(Survey *survey, const Step *step) {
    const char *name = trace_site_name(survey->analysis->trace, step->site);
    int64_t deadline_ns = stated_ns(survey, name);
    if (step->op != OP_JOB && deadline_ns == 0)
        return NO_TASK;
    survey->has_job_probes |= step->op == OP_JOB;
    if (is_callback_site(survey->analysis->trace, step->site))
        return NO_TASK;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(survey->named_tasks, name));
    if (number == 0) {
        Task task = {survey->thread, name, TASK_OF_SPANS,
                     .deadline_ns = deadline_ns ?: stated_for_thread_ns(survey)};
        number = g_array_append_val(survey->tasks, task)->len;
        g_hash_table_insert(survey->named_tasks, (char *)name, GUINT_TO_POINTER(number));
    }
    return number;
}

static void note_span(Survey *survey, const Step *step) {
    uint64_t *number = idmap_at(&survey->site_tasks, step->site);
    *number = *number ?: task_of_site(survey, step);
    if (*number == NO_TASK)
        return;
    Task *task = &g_array_index(survey->tasks, Task, *number - 1);
    task->span_ops |= OP_BIT(step->op);
    task->most_jobs += step_shape(step) == SHAPE_BEGIN;
}

static void note_input(Survey *survey, const Step *step) {
    uint64_t key = input_key(step);
    uint64_t waited_ns = *idmap_at(&survey->input_ns, key) += (uint64_t)(step->time - step_start(step));
    if (waited_ns > idmap_get(&survey->input_ns, survey->main_input))
        survey->main_input = key;
}

static void walk_thread(Survey *survey) {
    g_auto(ReleaseWatch) watch = release_watch(survey->analysis);
    bool needs_input = stated_for_thread_ns(survey) != 0;
    OpSet span_ops = OP_BIT(OP_JOB) | survey->stated->span_ops;
    g_autoptr(Walker) walker =
        walker_new(survey->analysis->trace, survey->thread, LANE_PROGRAM, 0, INT64_MAX,
                   release_watch_ops(&watch) | span_ops | (needs_input ? INPUT_OPS : 0));
    for (const Step *step; (step = walker_next(walker));) {
        Release release;
        if (OP_BIT(step->op) & span_ops)
            note_span(survey, step);
        else if (release_watch_step(&watch, step, &release))
            count_release(survey, &release, step->site);
        if (needs_input && step_has_result(step) && input_key(step) != 0)
            note_input(survey, step);
    }
}

static int compare_first_uses(const void *a, const void *b) {
    return COMPARE(((const StepCount *)a)->first_use, ((const StepCount *)b)->first_use);
}

/* Returns false unless periods make up a good part of the steps. */
static bool choose_periods(Survey *survey) {
    Task *task = &survey->of_targets;
    qsort(survey->steps, TRACKED_STEPS, sizeof *survey->steps, compare_first_uses);
    uint64_t most = 0;
    uint64_t regular = 0;
    size_t chosen = 0;
    for (const StepCount *step = survey->steps; step < survey->steps + TRACKED_STEPS && chosen < MOST_PERIODS;
         step++) {
        if (step->count < MAX(LEAST_REPEATS, survey->step_count / RAREST_PERIOD))
            continue;
        task->steps_ns[chosen++] = step->step_ns;
        regular += step->count;
        if (step->count > most)
            task->period_ns = step->step_ns;
        most = MAX(most, step->count);
    }
    return chosen > 0 && regular * 3 >= survey->step_count;
}

/* Probes say better than waits where a job begins and ends, so they take the place of the periodic tasks. */
static void keep_tasks(Survey *survey) {
    bool has_targets = survey->step_count > 0 && choose_periods(survey);
    GArray *timers = survey->of_timers;
    if (survey->has_job_probes) {
        int64_t period_ns = has_targets        ? survey->of_targets.period_ns
                            : timers->len == 1 ? g_array_index(timers, Task, 0).period_ns
                                               : 0;
        for (guint i = survey->first_task; i < survey->tasks->len; i++) {
            Task *task = &g_array_index(survey->tasks, Task, i);
            task->period_ns = task->span_ops & OP_BIT(OP_JOB) ? period_ns : 0;
        }
        return;
    }
    for (guint i = 0; i < timers->len; i++) {
        Task *task = &g_array_index(timers, Task, i);
        task->most_jobs = idmap_get(&survey->waits_by_timer, task->timer);
        g_array_append_vals(survey->tasks, task, 1);
    }
    if (has_targets) {
        g_array_append_val(survey->tasks, survey->of_targets);
        survey->of_targets.waits_by_site = (IdMap){0};
    }
    if (survey->tasks->len == survey->first_task && survey->main_input != 0) {
        Task task = task_of_thread(survey, TASK_OF_INPUT);
        task.input = survey->main_input;
        g_array_append_val(survey->tasks, task);
    }
}

static void survey_thread(Analysis *analysis, const TraceThread *thread, GArray *tasks) {
    g_autoptr(GArray) of_timers = g_array_new(FALSE, FALSE, sizeof(Task));
    g_autoptr(GHashTable) named_tasks = g_hash_table_new(g_str_hash, g_str_equal);
    Survey survey = {analysis,
                     thread,
                     stated_of(analysis),
                     tasks,
                     tasks->len,
                     .named_tasks = named_tasks,
                     .of_timers = of_timers};
    survey.of_targets = task_of_thread(&survey, TASK_OF_TARGETS);
    walk_thread(&survey);
    keep_tasks(&survey);
    idmap_clear(&survey.site_tasks);
    idmap_clear(&survey.of_targets.waits_by_site);
    idmap_clear(&survey.waits_by_timer);
    idmap_clear(&survey.input_ns);
}

static void clear_task(void *task) {
    idmap_clear(&((Task *)task)->waits_by_site);
    g_clear_pointer(&((Task *)task)->threads, g_ptr_array_unref);
}

static void *find_tasks(Analysis *analysis) {
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_array_set_clear_func(tasks, clear_task);
    for (guint i = 0; i < analysis->selection.threads->len; i++)
        survey_thread(analysis, analysis->selection.threads->pdata[i], tasks);
    guint first_callback = tasks->len;
    add_callback_tasks(analysis, tasks);
    for (guint i = first_callback; i < tasks->len; i++) {
        Task *task = &g_array_index(tasks, Task, i);
        Survey survey = {analysis, task->thread, .stated = stated_of(analysis)};
        task->deadline_ns = stated_ns(&survey, task->name) ?: stated_ns(&survey, TIMER_CALLBACK_NAME) ?: stated_for_thread_ns(&survey);
    }
    return tasks;
}

const GArray *tasks_of(Analysis *analysis) {
    static const SharedResult tasks = {find_tasks, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &tasks);
}
