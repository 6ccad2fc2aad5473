#include "analysis/events/scheduler_text.h"

#include "analysis/events/priorities.h"
#include "analysis/events/samples.h"
#include "analysis/events/states.h"
#include "model/text.h"
#include "model/units.h"

void actor_text_append(GString *out, const Trace *trace, Actor actor) {
    const char *name = actor_name(trace, actor) ?: "unknown";
    if (actor.kind == ACTOR_THREAD)
        g_string_append_printf(out, "thread %u (%s)", actor.id, name);
    else if (actor.kind == ACTOR_PROGRAM || actor.kind == ACTOR_INTERRUPT)
        g_string_append_printf(out, "%s (%s)",
                               actor.kind == ACTOR_PROGRAM ? "another program" : "an interrupt", name);
    else
        text_put(out, actor.kind == ACTOR_IDLE ? "the idle task" : name);
}

static void put_actor(GString *out, const Trace *trace, uint64_t word) {
    Actor actor = actor_unpack(word);
    if (actor.kind != ACTOR_UNKNOWN)
        actor_text_append(g_string_append(out, " by "), trace, actor);
}

static void put_cpu(GString *out, const char *before, uint64_t cpu) {
    if (cpu < MOST_CPUS)
        text_put_unsigned(g_string_append(out, before), cpu);
}

static void put_sample(GString *out, Trace *trace, const Step *step) {
    text_put(out, "sampled in ");
    text_put(out, sample_function(trace, step->site));
    for (uint32_t i = 0; i < wire_arg_count(step->code); i++)
        text_put(g_string_append(out, " < "), sample_function(trace, (uint32_t)step->args[i]));
}

static void put_usage(GString *out, const Step *step) {
    g_string_append_printf(
        out, "ran for %s and was ready for %s of the last %s", duration_text((int64_t)step_arg(step, 1)).text,
        duration_text((int64_t)step_arg(step, 2)).text, duration_text((int64_t)step_arg(step, 0)).text);
    put_cpu(out, ", lately on CPU ", step_arg(step, 3));
}

void scheduler_text_append(GString *out, Trace *trace, const Step *step) {
    if (step->op == OP_SAMPLE) {
        put_sample(out, trace, step);
    } else if (step->op == OP_USAGE) {
        put_usage(out, step);
    } else if (step->op == OP_PRIORITY) {
        Priority priority = {.policy = (int)step_arg(step, 0), .value = (int)step_arg(step, 1)};
        g_string_append_printf(out, "%s priority %s", step_arg(step, 2) ? "inherits" : "has",
                               priority_text(priority).text);
    } else {
        text_put(out, trace_site(trace, step->site)->name);
    }
    if (step->site == SITE_RUNS || step->site == SITE_PREEMPTED)
        put_cpu(out, " on CPU ", step_arg(step, 0));
    if (step->site == SITE_RUNS)
        put_cpu(out, ", moved from CPU ", step_arg(step, 1) - 1);
    else if (step->site == SITE_PREEMPTED || step->site == SITE_WOKEN)
        put_actor(out, trace, step_arg(step, step->site == SITE_PREEMPTED));
    else if (step->site == SITE_BLOCKS && step_arg(step, 0))
        text_put(out, " uninterruptibly");
}
