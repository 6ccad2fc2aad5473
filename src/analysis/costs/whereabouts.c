#include "analysis/costs/whereabouts.h"

#include "analysis/events/samples.h"
#include "store/names.h"
#include "wire/mpi.h"

#include <math.h>

#define OPS_OF_SPOTS (OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB))

enum {
    INSTANTS = 4096,
    MOST_PERIODS_TO_SAMPLE = 2 /* from an instant to the sample that speaks for it */
};

/* One thread's instants, as a walk passes them. */
typedef struct Poll {
    Whereabouts *whereabouts;
    bool is_rival;
    const int64_t *next;
    const int64_t *end;
    double each_ns;
    Walker *samples;
    Sample sample;
    bool has_sample;
    size_t unplaced; /* outside MPI since its last call */
} Poll;

/* A place within the `index`th of equal parts, such that no period of the program lines up with them. */
static double staggered(size_t index) {
    return (double)index + fmod((double)index * 0.6180339887498949, 1);
}

/* `instant` keeps a function that is on the stack twice from counting twice. */
static void vote(Poll *poll, Spot like, const void *instant, double ns) {
    Whereabouts *whereabouts = poll->whereabouts;
    like.name = trace_intern(whereabouts->trace, like.name);
    uint64_t key = (uint64_t)(uintptr_t)like.name << 2 | like.kind;
    Spot *spot = idmap_get_pointer(&whereabouts->by_name, key);
    if (!spot) {
        idmap_set_pointer(&whereabouts->by_name, key, spot = g_memdup2(&like, sizeof like));
        g_ptr_array_add(whereabouts->spots, spot);
    }
    if (instant && spot->last_vote == instant)
        return;
    spot->last_vote = instant;
    *(poll->is_rival ? &spot->rival_ns : &spot->ns) += ns;
}

/* Only a sample from the same stretch between two calls of MPI will do. */
static void vote_by_sample(Poll *poll, int64_t until_ns) {
    Trace *trace = poll->whereabouts->trace;
    const Sample *sample = &poll->sample;
    while (poll->has_sample && sample->time_ns < *poll->next)
        poll->has_sample = samples_next(poll->samples, &poll->sample);
    if (!poll->has_sample ||
        sample->time_ns > MIN(until_ns, *poll->next + MOST_PERIODS_TO_SAMPLE * sample_period_ns(trace)))
        return;
    for (uint32_t i = 0; i <= sample->caller_count; i++) {
        uint32_t site = i ? (uint32_t)sample->callers[i - 1] : sample->site;
        const char *function = sample_function(trace, site);
        /* Code without symbols is named "[module]". The outermost frames are in every sample. */
        if (*function != '[' && strcmp(function, "main") != 0 &&
            !g_str_has_prefix(function, "__libc_start") && strcmp(function, "_start") != 0)
            vote(poll, (Spot){function, PLACE_SAMPLED, site, sample->caller_count - i}, poll->next,
                 poll->each_ns);
    }
}

/* Takes the instants before `until_ns`, at which the spans up to `depth` were open. */
static void take_instants(Poll *poll, const Frame *frames, uint32_t depth, bool is_in_mpi, int64_t until_ns) {
    Whereabouts *whereabouts = poll->whereabouts;
    Trace *trace = whereabouts->trace;
    for (; poll->next < poll->end && *poll->next < until_ns; poll->next++) {
        if (is_in_mpi != whereabouts->is_of_calls)
            continue;
        *(poll->is_rival ? &whereabouts->rival_ns : &whereabouts->ns) += poll->each_ns;
        for (uint32_t i = 1; i <= depth; i++) {
            WireOp op = trace->site_ops[frames[i].site];
            if (OP_BIT(op) & OPS_OF_SPOTS)
                vote(poll,
                     (Spot){trace_site_name(trace, frames[i].site),
                            op == OP_FUNCTION ? PLACE_FUNCTION : PLACE_REGION, frames[i].site, i},
                     poll->next, poll->each_ns);
        }
        if (!is_in_mpi) {
            poll->unplaced++;
            vote_by_sample(poll, until_ns);
        }
    }
}

static void vote_before_call(Poll *poll, uint32_t site) {
    Trace *trace = poll->whereabouts->trace;
    g_autofree char *name = g_strdup_printf("the code before %s", trace_site_name(trace, site));
    g_autofree char *placed = g_strdup_printf("%s at %s", name, trace_site_label(trace, site));
    vote(poll, (Spot){placed, PLACE_UNNAMED}, NULL, (double)poll->unplaced * poll->each_ns);
    poll->unplaced = 0;
}

/* The instants must rise. */
static void poll_thread(Whereabouts *whereabouts, const TraceThread *thread, bool is_rival,
                        const GArray *instants, double all_ns) {
    if (instants->len == 0)
        return;
    const int64_t *first = &g_array_index(instants, int64_t, 0);
    g_autoptr(Walker) samples = samples_new(whereabouts->trace, thread, *first, INT64_MAX);
    g_autoptr(Walker) walker =
        walker_new(whereabouts->trace, thread, LANE_PROGRAM, *first, INT64_MAX, OPS_OF_SPOTS | OPS_MPI);
    Poll poll = {whereabouts, is_rival, first, first + instants->len, all_ns / instants->len, samples};
    poll.has_sample = samples_next(samples, &poll.sample);
    walker_skip_args(walker);
    uint32_t calls_open = 0;
    for (const Step *step; (poll.next < poll.end || poll.unplaced > 0) && (step = walker_next(walker));) {
        WireShape shape = step_shape(step);
        take_instants(&poll, step->state->frames, step->depth + (shape == SHAPE_END), calls_open > 0,
                      step->time);
        if (!(OP_BIT(step->op) & OPS_MPI))
            continue;
        calls_open += (shape == SHAPE_BEGIN) - (shape == SHAPE_END);
        if (poll.unplaced > 0)
            vote_before_call(&poll, step->site);
    }
    take_instants(&poll, NULL, 0, false, thread->end_ns);
}

static Whereabouts whereabouts_new(Trace *trace) {
    return (Whereabouts){trace, g_ptr_array_new_with_free_func(g_free)};
}

static GArray *even_instants(int64_t from_ns, int64_t to_ns) {
    GArray *instants = g_array_new(FALSE, FALSE, sizeof(int64_t));
    double all_ns = (double)(to_ns - from_ns);
    for (size_t i = 0; i < INSTANTS; i++)
        g_array_append_vals(instants, &(int64_t){from_ns + (int64_t)(all_ns * staggered(i) / INSTANTS)}, 1);
    return instants;
}

Whereabouts whereabouts_of_calls(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    Whereabouts whereabouts = whereabouts_new(trace);
    g_autoptr(GArray) instants = even_instants(from_ns, to_ns);
    whereabouts.is_of_calls = true;
    poll_thread(&whereabouts, thread, false, instants, (double)(to_ns - from_ns));
    return whereabouts;
}

Whereabouts whereabouts_compared(Trace *trace, const TraceThread *thread, const TraceThread *rival,
                                 int64_t from_ns, int64_t to_ns) {
    Whereabouts whereabouts = whereabouts_new(trace);
    g_autoptr(GArray) instants = even_instants(from_ns, to_ns);
    double all_ns = (double)(to_ns - from_ns);
    poll_thread(&whereabouts, thread, false, instants, all_ns);
    for (guint i = 0; i < whereabouts.spots->len; i++)
        ((Spot *)whereabouts.spots->pdata[i])->last_vote = NULL;
    poll_thread(&whereabouts, rival, true, instants, all_ns);
    return whereabouts;
}

/* Adds the instants that fall in a stretch with this cost. `*passed` counts the costs so far, in instants. */
static void draw_instants(GArray *instants, double *passed, double cost, int64_t from_ns, int64_t to_ns) {
    while (cost > 0 && staggered(instants->len) < *passed + cost) {
        double share = (staggered(instants->len) - *passed) / cost;
        g_array_append_vals(instants, &(int64_t){from_ns + (int64_t)(share * (double)(to_ns - from_ns))}, 1);
    }
    *passed += cost;
}

Whereabouts whereabouts_charged(const Graph *graph, uint32_t thread, const Charges *charges) {
    double all_ns = 0;
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++)
        all_ns += own_work_ns(&graph->nodes[i], charges, i) + own_wait_ns(&graph->nodes[i], charges, i);
    g_autoptr(GArray) instants = g_array_new(FALSE, FALSE, sizeof(int64_t));
    double passed = 0;
    for (uint32_t i = graph->first_node[thread]; all_ns >= 1 && i < graph->first_node[thread + 1]; i++) {
        const Node *node = &graph->nodes[i];
        double extent = charges->on_work[i] > 0 ? charges->work_extent[i] : 0;
        draw_instants(instants, &passed, own_work_ns(node, charges, i) / all_ns * INSTANTS,
                      node->arrive_ns - (int64_t)((double)node_work_ns(node) * extent), node->arrive_ns);
        draw_instants(instants, &passed, own_wait_ns(node, charges, i) / all_ns * INSTANTS, node->arrive_ns,
                      node->leave_ns);
    }
    Whereabouts whereabouts = whereabouts_new(graph->trace);
    poll_thread(&whereabouts, graph_thread(graph, thread), false, instants, all_ns);
    return whereabouts;
}

void whereabouts_clear(Whereabouts *whereabouts) {
    g_clear_pointer(&whereabouts->spots, g_ptr_array_unref);
    idmap_clear(&whereabouts->by_name);
}

/* A name that the program chose says most, and then the innermost. */
const Spot *whereabouts_of_lead(const Whereabouts *whereabouts) {
    const Spot *best = NULL;
    double lead_ns = whereabouts->ns - whereabouts->rival_ns;
    for (guint i = 0; lead_ns > 0 && i < whereabouts->spots->len; i++) {
        const Spot *spot = whereabouts->spots->pdata[i];
        if (spot->ns - spot->rival_ns >= lead_ns / 2 &&
            (!best || spot->kind < best->kind || (spot->kind == best->kind && spot->depth > best->depth)))
            best = spot;
    }
    return best;
}
