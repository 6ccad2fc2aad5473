/* `fine-grain` in OpenMP: tasks, and chunks of a loop, that are hardly more work than handing them out. */
#include "analysis/costs/cores.h"
#include "analysis/findings/remedies.h"
#include "model/units.h"
#include "store/walker.h"
#include "wire/openmp.h"

/* Of the time from one piece to the next, no more than this is put down to the runtime. */
#define MOST_SHARE_OF_RUNTIME 0.75

enum {
    FEWEST_PIECES = 1000
};

typedef struct PieceKind {
    WireOp op;
    const char *prefix; /* of its site's name */
    const char *noun;
    double handing_ns; /* no event shows it, so this is a usual figure */
    const char *remedy;
} PieceKind;

static const PieceKind piece_kinds[] = {
    {OP_REGION, OPENMP_TASK_PREFIX, "tasks", 300,
     "Give each task more to do, as with a cut-off in a recursion or the grainsize of a taskloop."},
    {OP_NOTE, OPENMP_CHUNK_NOTE, "chunks", 100,
     "Give the schedule a larger chunk, or make it guided or static."},
};

/* Those of one site that closely followed another on their thread. */
typedef struct Pieces {
    const PieceKind *kind;
    const char *name;
    const char *region;
    const TraceThread *thread; /* that ran the last */
    int64_t from_ns;
    int64_t last_ns;
    int64_t count;
    double ns;
    double handing_ns;
} Pieces;

/* Of Pieces, by site. */
static GPtrArray *find_sites(const Trace *trace, OpSet *ops) {
    GPtrArray *by_site = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t id = SITE_FIRST_FREE; id < trace->sites->len; id++) {
        const Site *site = trace_site(trace, id);
        for (const PieceKind *kind = piece_kinds; kind < piece_kinds + G_N_ELEMENTS(piece_kinds); kind++) {
            if (site->op != kind->op || !g_str_has_prefix(site->name, kind->prefix))
                continue;
            g_ptr_array_set_size(by_site, (int)id);
            g_ptr_array_add(by_site, g_memdup2(&(Pieces){kind}, sizeof(Pieces)));
            *ops |= OP_BIT(kind->op);
        }
    }
    return by_site;
}

/* A chunk is a note, so its loop is the span around it. */
static void name_pieces(Pieces *pieces, const Trace *trace, const Step *step) {
    pieces->name = trace_site(trace, step->frame->site)->name;
    pieces->from_ns = step->time;
    for (uint32_t depth = step->depth; depth > 0 && !pieces->region; depth--) {
        const char *name = trace_site(trace, step->state->frames[depth].site)->name;
        pieces->region = g_str_has_prefix(name, "omp parallel at ") ? name : NULL;
    }
}

static void count_pieces(Analysis *analysis, const TraceThread *thread, OpSet ops, GPtrArray *by_site) {
    const Selection *window = &analysis->selection;
    g_autoptr(Walker) walker =
        walker_new(analysis->trace, thread, LANE_PROGRAM, window->from_ns, window->to_ns, ops);
    walker_skip_args(walker);
    for (const Step *step; (step = walker_next(walker));) {
        Pieces *pieces = step->site < by_site->len ? by_site->pdata[step->site] : NULL;
        if (!pieces || step_shape(step) == SHAPE_END || step->origin != STEP_RECORDED)
            continue;
        if (!pieces->name)
            name_pieces(pieces, analysis->trace, step);
        double ns = (double)step->time - (double)pieces->last_ns;
        if (pieces->thread == thread && LEAST_SHARE_OF_RUN * ns <= pieces->kind->handing_ns) {
            pieces->count++;
            pieces->ns += ns;
            pieces->handing_ns += MIN(MOST_SHARE_OF_RUNTIME * ns, pieces->kind->handing_ns);
        }
        pieces->thread = thread;
        pieces->last_ns = step->time;
    }
}

static void report_pieces(Analysis *analysis, GArray *findings, const Pieces *pieces) {
    const Cores *cores = cores_of(analysis);
    double cost_ns = pieces->handing_ns / cores->usable;
    if (cost_ns < MAX(LEAST_SHARE_OF_RUN * undisturbed_run_ns(cores), LEAST_COST_NS))
        return;
    Finding finding = {
        "fine-grain",
        g_strdup(pieces->name),
        whole_ns(cost_ns),
        g_strdup_printf(
            "%s makes %s %s that a thread gets through in %s each; much of that goes into handing them out.",
            pieces->name, count_text(pieces->count).text, pieces->kind->noun,
            duration_text(whole_ns(pieces->ns / (double)pieces->count)).text),
        g_strdup(pieces->kind->remedy),
        .section = "profile",
        .from_ns = MIN(pieces->from_ns, pieces->last_ns),
        .to_ns = pieces->last_ns,
        .thread = pieces->thread,
        .uneven_region = pieces->region};
    add_with_gain(analysis->trace, findings, finding, "With a tenth as many",
                  analysis->trace->end_ns - whole_ns(0.9 * cost_ns));
}

void openmp_findings(Analysis *analysis, GArray *findings) {
    OpSet ops = 0;
    g_autoptr(GPtrArray) by_site = find_sites(analysis->trace, &ops);
    for (guint i = 0; ops && i < analysis->selection.threads->len; i++)
        count_pieces(analysis, analysis->selection.threads->pdata[i], ops, by_site);
    for (guint site = 0; site < by_site->len; site++) {
        const Pieces *pieces = by_site->pdata[site];
        if (pieces && pieces->count >= FEWEST_PIECES)
            report_pieces(analysis, findings, pieces);
    }
}
