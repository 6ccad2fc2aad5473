/* The table `waits`: the nodes of the wait graph that blocked. */
#include "analysis/graph.h"
#include "analysis/sources.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(ID, "id", UNIT_ID) \
    X(THREAD, "thread", UNIT_ID) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(OPEN, "open", UNIT_ID) \
    X(KIND, "kind", UNIT_TEXT) \
    X(OBJECT, "object", UNIT_TEXT) \
    X(SITE, "site", UNIT_TEXT) \
    X(RELEASED_BY, "released_by", UNIT_ID) \
    X(RELEASED_AT, "released_at", UNIT_TIME) \
    X(OBJECT_ID, "object_id", UNIT_ID) \
    X(TIMED_OUT, "timed_out", UNIT_ID)
DEFINE_COLUMNS(COLUMNS);

typedef struct WaitRows {
    Rows rows;
    const Graph *graph;
    const Selection *selection;
    guint next_thread;
    const Node *node;
} WaitRows;

static gboolean next_wait(Rows *base) {
    WaitRows *rows = (WaitRows *)base;
    const Selection *selection = rows->selection;
    for (;;) {
        if (rows->node && rows->node->kind != NODE_END && rows->node->arrive_ns <= selection->to_ns) {
            rows->node++;
        } else if (rows->next_thread < selection->threads->len) {
            const TraceThread *thread = selection->threads->pdata[rows->next_thread++];
            rows->node = graph_node_at(rows->graph, thread->index, selection->from_ns);
        } else {
            return FALSE;
        }
        if (rows->node->blocked && rows->node->kind != NODE_GAP && rows->node->arrive_ns <= selection->to_ns)
            return TRUE;
    }
}

static Value wait_value(Rows *base, int column) {
    const Graph *graph = ((WaitRows *)base)->graph;
    const Node *node = ((WaitRows *)base)->node;
    const Node *cause = graph_cause(graph, node);
    switch (column) {
    case COLUMN_ID:
        return integer_value(node - graph->nodes);
    case COLUMN_THREAD:
        return integer_value(graph_thread(graph, node->thread)->id);
    case COLUMN_START:
        return integer_value(node->arrive_ns);
    case COLUMN_DUR:
        return integer_value(node_wait_ns(node));
    case COLUMN_OPEN:
        return integer_value(node->open);
    case COLUMN_KIND:
        return text_value(node_kind_name(node->kind));
    case COLUMN_OBJECT:
        return text_value(node->object ? trace_object_name(graph->trace, node->object) : NULL);
    case COLUMN_SITE:
        return text_value(trace_site_place(graph->trace, node->site));
    case COLUMN_RELEASED_BY:
        return cause ? integer_value(graph_thread(graph, cause->thread)->id) : NULL_VALUE;
    case COLUMN_RELEASED_AT:
        return integer_if(cause != NULL, graph_released_ns(graph, node));
    case COLUMN_OBJECT_ID:
        return integer_if(node->object != 0, node->object);
    default:
        return integer_value(node->timed_out);
    }
}

static void free_waits(Rows *rows) {
    g_free(rows);
}

static Rows *open_waits(Analysis *analysis, const Selection *selection) {
    WaitRows *rows = g_new(WaitRows, 1);
    *rows = (WaitRows){{next_wait, wait_value, free_waits}, graph_of(analysis), selection, 0, NULL};
    return &rows->rows;
}

const Source waits_source = {"waits", columns, G_N_ELEMENTS(columns), "thread", "start", open_waits};
