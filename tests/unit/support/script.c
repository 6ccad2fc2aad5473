#include "support/script.h"

#include "store/writer.h"
#include "support/unit.h"

#include <unistd.h>

enum {
    MOST_LOCKS = 256,
    SPAN_SITES = 24,
    SITE_OF_NOTE = SITE_FIRST_FREE + SPAN_SITES,
    SITE_OF_READ,
    SITE_OF_LOCK,
    SITE_OF_UNLOCK,
    SITE_NEVER_BEGUN,
    SITE_LIMIT
};

static WireOp op_of(uint32_t site) {
    static const WireOp ops[] = {OP_NOTE, OP_READ, OP_LOCK, OP_UNLOCK, OP_FUNCTION};
    if (site >= SITE_OF_NOTE)
        return ops[site - SITE_OF_NOTE];
    return site % 2 ? OP_FUNCTION : OP_REGION;
}

typedef struct Author {
    Script *script;
    Mix mix;
    GRand *random;
    int64_t raw_time;
    int64_t time;  /* of the last event that is stored */
    GArray *stack; /* of ModelStep: the BEGINs of the open spans */
    int64_t held_since[MOST_LOCKS + 1];
    uint32_t hold_count;
} Author;

static uint32_t below(Author *author, uint32_t limit) {
    return (uint32_t)g_rand_int_range(author->random, 0, (gint32)limit);
}

static ModelStep *innermost(const Author *author) {
    return &g_array_index(author->stack, ModelStep, author->stack->len - 1);
}

/* Gives the sink an event, and returns the step that it would be without any repair. */
static ModelStep give(Author *author, uint32_t site, WireShape shape, uint32_t count, const uint64_t *args) {
    Script *script = author->script;
    uint32_t code = wire_code(site, shape, count);
    ModelStep step = {.time = MAX(author->raw_time, author->time),
                      .site = site,
                      .shape = shape,
                      .arg_count = count,
                      .first_arg = script->args->len,
                      .released_start = -1};
    step.start = step.time;
    script->backward_steps += author->raw_time < author->time;
    g_array_append_val(script->times, author->raw_time);
    g_array_append_val(script->codes, code);
    g_array_append_vals(script->args, args, count);
    return step;
}

static ModelStep give_random_args(Author *author, uint32_t site, WireShape shape, uint32_t count) {
    uint64_t args[WIRE_MAX_ARGS];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t noise = (uint64_t)g_rand_int(author->random) << 32 | g_rand_int(author->random);
        const uint64_t kinds[] = {noise % 9, author->script->times->len * UINT64_C(4096),
                                  noise >> below(author, 64), -(noise % 200)};
        args[i] = kinds[i % G_N_ELEMENTS(kinds)];
    }
    return give(author, site, shape, count, args);
}

static void expect(Author *author, ModelStep step) {
    if (step.shape == SHAPE_END) {
        step.site = innermost(author)->site;
        step.start = innermost(author)->time;
        step.children = innermost(author)->children;
        g_array_set_size(author->stack, author->stack->len - 1);
        if (author->stack->len > 0)
            innermost(author)->children += step.time - step.start;
    }
    step.ordinal = author->script->steps->len;
    step.depth = author->stack->len;
    step.hold_count = author->hold_count;
    if (step.shape == SHAPE_BEGIN)
        g_array_append_val(author->stack, step);
    g_array_append_val(author->script->steps, step);
    author->time = step.time;
}

static void expect_cuts(Author *author, ModelStep step, uint32_t depth) {
    step.origin = STEP_CUT;
    for (; author->stack->len > depth; author->script->cut_spans++)
        expect(author, step);
}

/* An END for a span further out, which closes the innermost one of that site. */
static void skip_ends(Author *author) {
    uint32_t depth = author->stack->len;
    uint32_t site = model_step(author->stack, depth - 1 - below(author, MIN(depth, 4)))->site;
    while (model_step(author->stack, depth - 1)->site != site)
        depth--;
    ModelStep step = give(author, site, SHAPE_END, 0, NULL);
    expect_cuts(author, step, depth);
    expect(author, step);
}

static void write_fault(Author *author) {
    uint32_t depth = author->stack->len;
    uint32_t kind = below(author, 20);
    if (kind < 5 || depth == 0) {
        give(author, SITE_NEVER_BEGUN, SHAPE_END, 0, NULL);
        author->script->unmatched_ends++;
    } else if (kind < 10) {
        author->raw_time = MAX(author->time - below(author, 50), 0);
        expect(author, give(author, SITE_FIRST_FREE, SHAPE_BEGIN, 0, NULL));
    } else if (kind < 15) {
        skip_ends(author);
    } else if (kind < 19) {
        expect_cuts(author, give(author, SITE_CUT, SHAPE_END, 0, NULL), depth - 1);
    } else {
        expect_cuts(author, give(author, SITE_CUT_ALL, SHAPE_END, 0, NULL), 0);
    }
}

static void write_lock_event(Author *author) {
    uint32_t lock = 1 + below(author, author->mix.lock_count);
    int64_t *since = &author->held_since[lock];
    bool held = *since >= 0;
    ModelStep step =
        give(author, held ? SITE_OF_UNLOCK : SITE_OF_LOCK, SHAPE_INSTANT, 2, (uint64_t[]){lock, !held});
    step.released_start = *since;
    *since = held ? -1 : step.time;
    author->hold_count += held ? -1 : 1;
    expect(author, step);
}

static void write_span_event(Author *author, bool with_args) {
    uint32_t depth = author->stack->len;
    if (depth == 0 || below(author, 100) < (depth < author->mix.usual_depth ? 75U : 35U)) {
        uint32_t site = with_args ? SITE_OF_READ : SITE_FIRST_FREE + below(author, SPAN_SITES);
        expect(author, give_random_args(author, site, SHAPE_BEGIN, with_args ? 1 + below(author, 3) : 0));
        return;
    }
    uint32_t site = innermost(author)->site;
    if (op_of(site) == OP_REGION && below(author, 2))
        site = SITE_ANY_REGION;
    expect(author, give_random_args(author, site, SHAPE_END, site == SITE_OF_READ ? below(author, 4) : 0));
}

static void write_event(Author *author) {
    /* Ties, short steps, and now and then a pause that is too long for 32 bits. */
    author->raw_time += below(author, 4) == 0 ? 0 : below(author, 40);
    if (below(author, 500) == 0)
        author->raw_time += INT64_C(1) << below(author, 36);
    bool with_args = below(author, 100) < author->mix.call_percent;
    if (below(author, 100) < author->mix.fault_percent) {
        write_fault(author);
    } else if (below(author, 100) < author->mix.lock_percent) {
        write_lock_event(author);
    } else if (with_args && below(author, 2)) {
        uint32_t count = below(author, author->mix.call_percent == 100 ? WIRE_MAX_ARGS + 1 : 5);
        expect(author, give_random_args(author, SITE_OF_NOTE, SHAPE_INSTANT, count));
    } else {
        write_span_event(author, with_args);
    }
}

static GArray *new_steps(void) {
    return g_array_new(FALSE, FALSE, sizeof(ModelStep));
}

Script *script_new(Mix mix, uint32_t thread) {
    Script *script = g_new(Script, 1);
    *script = (Script){.thread = thread,
                       .times = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                       .codes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                       .args = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 1),
                       .steps = new_steps()};
    g_autoptr(GRand) random = g_rand_new_with_seed(mix.seed * 100000 + thread);
    g_autoptr(GArray) stack = new_steps();
    Author author = {.script = script, .mix = mix, .random = random, .stack = stack};
    memset(author.held_since, -1, sizeof author.held_since);
    author.raw_time = below(&author, 1000);
    while (script->times->len < mix.events)
        write_event(&author);
    script->end_ns = author.time + 10;
    return script;
}

void script_free(Script *script) {
    g_array_unref(script->times);
    g_array_unref(script->codes);
    g_array_unref(script->args);
    g_array_unref(script->steps);
    g_free(script);
}

static void follow(GArray *stack, const ModelStep *step) {
    if (step->shape == SHAPE_BEGIN)
        g_array_append_vals(stack, step, 1);
    else if (step->shape == SHAPE_END)
        g_array_set_size(stack, stack->len - 1);
}

static void add_if_wanted(GArray *steps, ModelStep step, StepOrigin origin, OpSet wanted) {
    step.origin = origin;
    if (OP_BIT(op_of(step.site)) & wanted)
        g_array_append_val(steps, step);
}

GArray *script_window(const Script *script, int64_t from_ns, int64_t to_ns, OpSet wanted) {
    GArray *steps = new_steps();
    if (from_ns > script->end_ns)
        return steps;
    g_autoptr(GArray) stack = new_steps();
    guint next = 0;
    for (; next < script->steps->len && model_step(script->steps, next)->time < from_ns; next++)
        follow(stack, model_step(script->steps, next));
    for (guint i = 0; i < stack->len; i++)
        add_if_wanted(steps, *model_step(stack, i), STEP_EARLIER, wanted);
    for (; next < script->steps->len && model_step(script->steps, next)->time <= to_ns; next++) {
        const ModelStep *step = model_step(script->steps, next);
        follow(stack, step);
        add_if_wanted(steps, *step, step->origin, wanted);
    }
    for (guint i = stack->len; i-- > 0;) {
        ModelStep end = *model_step(stack, i);
        end.shape = SHAPE_END;
        end.time = MIN(to_ns, script->end_ns);
        end.arg_count = 0;
        add_if_wanted(steps, end, to_ns < script->end_ns ? STEP_CLIPPED : STEP_OPEN, wanted);
    }
    return steps;
}

void script_check_step(const Script *script, const Step *step, const ModelStep *expected) {
    assert_non_null(step);
    assert_int_equal(step->origin, expected->origin);
    assert_int_equal(step->time, expected->time);
    assert_int_equal(step_shape(step), expected->shape);
    assert_int_equal(step->site, expected->site);
    assert_int_equal(step->depth, expected->depth);
    assert_int_equal(step_start(step), expected->start);
    assert_int_equal(wire_arg_count(step->code), expected->arg_count);
    for (uint32_t i = 0; i < expected->arg_count; i++)
        assert_int_equal(step_arg(step, i), g_array_index(script->args, uint64_t, expected->first_arg + i));
    if (step->origin != STEP_RECORDED)
        return;
    assert_int_equal(step->ordinal, expected->ordinal);
    assert_int_equal(step->state->hold_count, expected->hold_count);
    assert_int_equal(step->released ? step->released->start : -1, expected->released_start);
    if (expected->shape == SHAPE_END)
        assert_int_equal(step->frame->children, expected->children);
}

typedef struct Progress {
    size_t events;
    size_t args;
} Progress;

static size_t feed(Sink *sink, const Script *script, Progress *fed, size_t most) {
    EventBatch batch = {.times = &g_array_index(script->times, int64_t, fed->events),
                        .codes = &g_array_index(script->codes, uint32_t, fed->events),
                        .args = &g_array_index(script->args, uint64_t, fed->args),
                        .count = MIN(most, script->times->len - fed->events)};
    if (batch.count == 0)
        return 0;
    sink->events(sink, (TrackId){.thread = script->thread}, &batch);
    for (size_t i = 0; i < batch.count; i++)
        fed->args += wire_arg_count(batch.codes[i]);
    fed->events += batch.count;
    if (fed->events == script->times->len)
        sink->close_thread(sink, script->thread);
    return batch.count;
}

Scripted scripted_write(Mix mix, uint32_t thread_count, uint32_t longest_turn,
                        uint32_t turns_per_checkpoint) {
    Scripted scripted = {.scripts = g_ptr_array_new_with_free_func((GDestroyNotify)script_free)};
    int fd = g_file_open_tmp("weft-unit-XXXXXX", &scripted.path, NULL);
    assert_true(fd >= 0);
    StoreWriter *writer = store_writer_new(fd);
    Sink *sink = store_writer_sink(writer);
    for (uint32_t site = SITE_FIRST_FREE; site < SITE_LIMIT; site++)
        SINK_RECORD(sink, SITE, &(Site){.id = site, .op = op_of(site), .name = "site"});
    for (uint32_t id = 1; id <= thread_count; id++) {
        Script *script = script_new(mix, id);
        g_ptr_array_add(scripted.scripts, script);
        SINK_RECORD(sink, THREAD, &(Thread){.id = id, .end_ticks = script->end_ns, .ending = THREAD_EXITED});
    }

    g_autoptr(GRand) random = g_rand_new_with_seed(mix.seed);
    g_autofree Progress *fed = g_new0(Progress, thread_count);
    for (size_t left = (size_t)mix.events * thread_count; left > 0;) {
        uint32_t index = g_rand_int(random) % thread_count;
        left -=
            feed(sink, scripted.scripts->pdata[index], &fed[index], 1 + g_rand_int(random) % longest_turn);
        if (g_rand_int(random) % turns_per_checkpoint == 0)
            sink->checkpoint(sink, 0);
    }
    assert_true(store_writer_finish(writer, NULL));
    return scripted;
}

void scripted_clear(Scripted *scripted) {
    unlink(scripted->path);
    g_free(scripted->path);
    g_ptr_array_unref(scripted->scripts);
}
