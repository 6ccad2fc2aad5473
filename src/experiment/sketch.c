#include "experiment/sketch.h"

#include "analysis/events/describe.h"

enum {
    SLOTS_IN_ALL = 4000,
    MOST_SLOTS = 1000
};

/* Each slot shows the label that is owed the most time, and the others keep their credit. So phases that are
 * briefer than a slot still get their true share of the row. */
typedef struct Credit {
    const char *name;
    const char *kind;
    double ns;
} Credit;

typedef struct Sketcher {
    RunRecord *run;
    int64_t worker;
    int64_t slot_ns;
    int64_t slot_start_ns;
    GArray *credits;
    Stretch covering[2]; /* the stretches that cover the latest time */
    guint covering_count;
} Sketcher;

static void add_credit(Sketcher *sketcher, const char *name, const char *kind, double ns) {
    FOR_EACH_ROW (Credit, credit, sketcher->credits) {
        if (credit->name == name && credit->kind == kind) {
            credit->ns += ns;
            return;
        }
    }
    if (ns > 0)
        g_array_append_vals(sketcher->credits, &(Credit){name, kind, ns}, 1);
}

static void end_slot(Sketcher *sketcher, int64_t end_ns) {
    Credit *most = NULL;
    FOR_EACH_ROW (Credit, credit, sketcher->credits)
        most = !most || credit->ns > most->ns ? credit : most;
    int64_t start_ns = sketcher->slot_start_ns;
    sketcher->slot_start_ns = end_ns;
    if (!most || end_ns <= start_ns)
        return;
    most->ns -= (double)(end_ns - start_ns);
    GArray *spans = sketcher->run->spans;
    RunSpan span = {sketcher->worker, run_text(sketcher->run, most->name), most->kind, start_ns,
                    end_ns - start_ns};
    RunSpan *last = spans->len > 0 ? &g_array_index(spans, RunSpan, spans->len - 1) : NULL;
    if (last && last->worker == span.worker && last->name == span.name && last->kind == span.kind)
        last->dur_ns = end_ns - last->start_ns;
    else
        g_array_append_val(spans, span);
}

/* Of a share of some work it is not known when it fell, so it shows only where it is large. */
static void credit_stretch(Sketcher *sketcher, const Stretch *stretch, double ns) {
    const char *name = stretch->phase.name;
    double idle_share = stretch->share - stretch->busy_share - stretch->no_core_share;
    double least_share = stretch->part == STRETCH_WORK ? 0.2 : 0;
    double no_core = stretch->no_core_share > least_share ? stretch->no_core_share : 0;
    double idle = idle_share > least_share ? idle_share : 0;
    add_credit(sketcher, name, phase_kind_name(stretch->phase.kind), ns * (stretch->share - no_core - idle));
    add_credit(sketcher, name, SPAN_NO_CORE, ns * no_core);
    add_credit(sketcher, name, phase_kind_name(PHASE_IDLE), ns * idle);
}

static void draw_covering(Sketcher *sketcher) {
    const Stretch *first = sketcher->covering;
    for (int64_t at_ns = first->start_ns; sketcher->covering_count > 0 && at_ns < first->end_ns;) {
        int64_t slot_end_ns = sketcher->slot_start_ns + sketcher->slot_ns;
        int64_t until_ns = MIN(slot_end_ns, first->end_ns);
        for (guint i = 0; i < sketcher->covering_count; i++)
            credit_stretch(sketcher, &sketcher->covering[i], (double)(until_ns - at_ns));
        if (until_ns == slot_end_ns)
            end_slot(sketcher, slot_end_ns);
        at_ns = until_ns;
    }
    sketcher->covering_count = 0;
}

static void see_stretch(void *context, const Stretch *stretch) {
    Sketcher *sketcher = context;
    if (stretch->start_ns != sketcher->covering->start_ns ||
        sketcher->covering_count == G_N_ELEMENTS(sketcher->covering))
        draw_covering(sketcher);
    sketcher->covering[sketcher->covering_count++] = *stretch;
}

void sketch_thread(const Graph *graph, uint32_t thread, bool talks, int64_t worker, RunRecord *run) {
    g_autoptr(GArray) credits = g_array_new(FALSE, FALSE, sizeof(Credit));
    int64_t slots = MIN(SLOTS_IN_ALL / run->workers->len, MOST_SLOTS);
    Sketcher sketcher = {run, worker, run->wall_ns / slots + 1, graph_first(graph, thread)->leave_ns,
                         credits};
    walk_stretches(graph, thread, talks, &(StretchListener){see_stretch, NULL, &sketcher});
    draw_covering(&sketcher);
    end_slot(&sketcher, graph_last(graph, thread)->leave_ns);
}
