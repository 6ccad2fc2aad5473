#include "analysis/graph/roles.h"

#include "analysis/graph/graph.h"
#include "model/units.h"
#include "store/walker.h"

gboolean has_own_name(const TraceThread *thread) {
    /* The kernel's copy of a program's name is cut short. */
    return *thread->record.name && !g_str_has_prefix(thread->process->name, thread->record.name);
}

static uint32_t first_site(Trace *trace, const TraceThread *thread) {
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, OPS_ALL);
    const Step *step = walker_next(walker);
    return step ? step->site : 0;
}

/* A runtime may start all its threads alike, and number those of each kind: "GC Thread#0", "Thread-1". */
static char *numbered_kind(const TraceThread *thread) {
    const char *name = has_own_name(thread) ? thread->record.name : "";
    size_t length = strcspn(name, "0123456789");
    return g_strndup(name, name[length] ? length : 0);
}

static const char *keep(Roles *roles, char *text) {
    const char *kept = g_string_chunk_insert_const(roles->texts, text);
    g_free(text);
    return kept;
}

/* Other tools' formats count a rank's threads from 0. */
static bool is_rank(const TraceThread *thread) {
    return thread->record.rank >= 0 && (is_main_thread(thread) || thread->record.tid == 0);
}

static const char *thread_label(Roles *roles, const TraceThread *thread) {
    if (is_rank(thread))
        return keep(roles, g_strdup_printf("rank %" G_GINT64_FORMAT, thread->record.rank));
    if (thread->record.rank >= 0 && has_own_name(thread))
        return keep(
            roles, g_strdup_printf("%s of rank %" G_GINT64_FORMAT, thread->record.name, thread->record.rank));
    if (thread->record.rank >= 0)
        return keep(roles,
                    g_strdup_printf("thread %u of rank %" G_GINT64_FORMAT, thread->id, thread->record.rank));
    if (has_own_name(thread))
        return thread->record.name;
    if (is_main_thread(thread) && *thread->process->name)
        return thread->process->name;
    return keep(roles, g_strdup_printf("thread %u (%s)", thread->id, thread->process->name));
}

static char *own_argument(const Process *process, const Process *other) {
    g_auto(GStrv) words = g_strsplit(process->command, " ", -1);
    g_auto(GStrv) others = g_strsplit(other->command, " ", -1);
    for (char **word = words; *word; word++) {
        if (**word && **word != '-' && !g_strv_contains((const char *const *)others, *word))
            return g_path_get_basename(*word);
    }
    return NULL;
}

char *distinct_label(const Roles *roles, const Trace *trace, uint32_t thread) {
    const char *label = roles->thread_labels[thread];
    const TraceThread *own = trace->threads->pdata[thread];
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *other = trace->threads->pdata[i];
        if (other == own || strcmp(roles->thread_labels[i], label) != 0)
            continue;
        g_autofree char *argument = own_argument(own->process, other->process);
        return argument ? g_strdup_printf("%s (%s)", label, argument)
                        : g_strdup_printf("%s (thread %u)", label, own->id);
    }
    return g_strdup(label);
}

static void label_roles(Roles *roles, const Trace *trace) {
    g_autofree gboolean *names_differ = g_new0(gboolean, roles->roles->len);
    g_autofree gboolean *has_workers = g_new0(gboolean, roles->roles->len);
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        has_workers[roles->of_thread[i]] |= !is_main_thread(thread);
        roles->thread_labels[i] = thread_label(roles, thread);
        names_differ[roles->of_thread[i]] |=
            strcmp(thread->record.name, role_of(roles, i)->first->record.name) != 0;
    }
    for (guint i = 0; i < roles->roles->len; i++) {
        Role *role = &g_array_index(roles->roles, Role, i);
        const TraceThread *first = role->first;
        if (role->size == 1)
            role->label = roles->thread_labels[first->index];
        else if (is_rank(first))
            role->label = keep(
                roles, g_strdup_printf("%s ranks of %s", count_text(role->size).text, first->process->name));
        else if (has_own_name(first))
            role->label =
                keep(roles, g_strdup_printf("%u threads %s %s", role->size,
                                            names_differ[i] ? "like" : "named", first->record.name));
        else
            role->label =
                keep(roles, g_strdup_printf("%u %s of %s", role->size, has_workers[i] ? "threads" : "runs",
                                            first->process->name));
    }
}

/* Their lives alone would not tell, since a busy machine can run threads in turn that were created together.
 */
static void find_turns(Roles *roles, const Graph *graph) {
    g_autofree const Node **joins = g_new0(const Node *, graph->thread_count);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if ((node->kind == NODE_JOIN || node->kind == NODE_CHILD) && node->cause != NO_NODE)
            joins[graph_cause(graph, node)->thread] = node;
    }
    g_autofree const Node **last_joins = g_new0(const Node *, roles->roles->len);
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        Role *role = &g_array_index(roles->roles, Role, roles->of_thread[i]);
        const Node *creation = graph_cause(graph, graph_first(graph, i));
        const Node *join = last_joins[roles->of_thread[i]];
        if (role->first->index == i)
            role->is_in_turn = role->size > 1;
        else
            role->is_in_turn &= creation && join && join->leave_ns <= creation->leave_ns;
        last_joins[roles->of_thread[i]] = joins[i];
    }
}

/* For a worker of OpenMP, a node of the thread whose team it joined. Ranks keep a role to themselves. */
static const Node *leader_of(const Graph *graph, uint32_t thread) {
    const Node *creation = graph_cause(graph, graph_first(graph, thread));
    if (!creation || creation->thread >= thread || is_rank(graph_thread(graph, creation->thread)))
        return NULL;
    for (const Node *node = graph_first(graph, thread); node <= graph_last(graph, thread); node++) {
        if (node->kind == NODE_IDLE)
            return creation;
    }
    return NULL;
}

/* A C++ vector of threads starts some in a function of its own, the first among them, when it has to grow. */
static char *role_key(const Graph *graph, const TraceThread *thread, GHashTable *known) {
    if (is_rank(thread))
        return g_strconcat("rank ", thread->process->name, NULL);
    g_autofree char *kind = numbered_kind(thread);
    g_autofree char *in_vector = g_strdup_printf("%d %s %u %s", is_main_thread(thread), kind,
                                                 first_site(graph->trace, thread), thread->process->name);
    const char *starter = trace_site(graph->trace, graph_first(graph, thread->index)->site)->function;
    if (strstr(starter, "_M_realloc_") || strstr(starter, "_back_slow_path") ||
        g_hash_table_contains(known, in_vector))
        return g_steal_pointer(&in_vector);
    return g_strconcat(in_vector, " from ", starter, NULL);
}

static void *compute(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    Roles *roles = g_new(Roles, 1);
    *roles = (Roles){g_array_new(FALSE, FALSE, sizeof(Role)), g_new(uint32_t, graph->thread_count),
                     g_new(const char *, graph->thread_count), g_string_chunk_new(1024)};
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        const TraceThread *thread = graph_thread(graph, i);
        const Node *leader = leader_of(graph, i);
        if (leader) {
            roles->of_thread[i] = roles->of_thread[leader->thread];
            g_array_index(roles->roles, Role, roles->of_thread[i]).size++;
            continue;
        }
        char *key = role_key(graph, thread, numbers);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (number == 0)
            number = g_array_append_vals(roles->roles, &(Role){.first = thread}, 1)->len;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        roles->of_thread[i] = number - 1;
        g_array_index(roles->roles, Role, number - 1).size++;
    }
    label_roles(roles, analysis->trace);
    find_turns(roles, graph);
    return roles;
}

static void free_roles(void *data) {
    Roles *roles = data;
    g_array_unref(roles->roles);
    g_free(roles->of_thread);
    g_free((void *)roles->thread_labels);
    g_string_chunk_free(roles->texts);
    g_free(roles);
}

const Roles *roles_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_roles};
    return analysis_result(analysis, &kind);
}
