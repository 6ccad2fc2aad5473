/* Finds marked accesses to one object, at least one of them a write, of which neither precedes the other. */
#include "analysis/order/hazards.h"
#include "analysis/order/precedence.h"
#include "store/names.h"

typedef struct Access {
    const TraceThread *thread;
    Stamp stamp;
    uint32_t site;
    bool is_write;
} Access;

typedef struct Variable {
    Access write;
    Access read;     /* the latest */
    GArray *readers; /* earlier reads that do not precede it, one for each thread; null until there is one */
    uint64_t family; /* 0 until it is needed */
} Variable;

typedef struct Check {
    Trace *trace;
    Precedence *precedence;
    Hazards *hazards;
    IdMap variables;
    IdMap reader_places; /* by object and thread; an entry may be stale */
    IdMap by_lines;      /* the Hazard of a family of objects and a pair of sites */
} Check;

static void add_access(Check *check, Hazard *hazard, const Access *access) {
    char *text =
        g_strdup_printf("%s %s it in %s", hazard_actor(check->trace, access->thread),
                        access->is_write ? "writes" : "reads", trace_site_label(check->trace, access->site));
    int64_t time_ns = access->stamp.time_ns;
    hazard_add_act(hazard, (Act){access->thread, time_ns, time_ns, access->site, text});
}

static void compare(Check *check, uint32_t object, Variable *variable, const Access *earlier,
                    const Access *access) {
    const VectorClock *clock = precedence_clock(check->precedence, access->thread);
    if (precedence_holds(check->precedence, earlier->stamp, clock))
        return;
    if (!variable->family)
        variable->family = object_family(check->trace, object);
    uint64_t sites = hash_pair(MIN(earlier->site, access->site), MAX(earlier->site, access->site));
    uint64_t key = hash_pair(variable->family, sites);
    Hazard *hazard = idmap_get_pointer(&check->by_lines, key);
    if (hazard) {
        hazard->count++;
        return;
    }
    hazard = hazards_add(check->hazards, HAZARD_UNORDERED_ACCESS);
    idmap_set_pointer(&check->by_lines, key, hazard);
    add_access(check, hazard, earlier);
    add_access(check, hazard, access);
    g_autofree char *story = hazard_story(hazard);
    hazard->subject = g_strdup(trace_object_name(check->trace, object));
    hazard->evidence = g_strdup_printf("Nothing orders two accesses to %s: %s.", hazard->subject, story);
    hazard->remedy = g_strdup("Hold one lock around both, or make one wait for the other. If atomics order "
                              "them, mark that with WEFT_WAKE, WEFT_WAIT_BEGIN and WEFT_WAIT_END.");
}

static void keep_last_read(Check *check, uint32_t object, Variable *variable) {
    if (!variable->readers)
        variable->readers = g_array_new(FALSE, FALSE, sizeof(Access));
    GArray *readers = variable->readers;
    uint64_t *place = idmap_at(&check->reader_places, (uint64_t)object << 32 | variable->read.thread->index);
    if (*place >= readers->len || g_array_index(readers, Access, *place).thread != variable->read.thread) {
        *place = readers->len;
        g_array_set_size(readers, readers->len + 1);
    }
    g_array_index(readers, Access, *place) = variable->read;
}

static void check_access(Check *check, const Step *step, uint32_t object) {
    Variable *variable = idmap_get_pointer(&check->variables, object);
    if (!variable)
        idmap_set_pointer(&check->variables, object, variable = g_new0(Variable, 1));
    Access access = {step->thread, precedence_stamp(check->precedence, step->thread), step->site,
                     step_arg(step, 1) != 0};
    compare(check, object, variable, &variable->write, &access);
    if (!access.is_write) {
        if (!precedence_holds(check->precedence, variable->read.stamp,
                              precedence_clock(check->precedence, step->thread)))
            keep_last_read(check, object, variable);
        variable->read = access;
        return;
    }
    compare(check, object, variable, &variable->read, &access);
    for (guint i = 0; variable->readers && i < variable->readers->len; i++)
        compare(check, object, variable, &g_array_index(variable->readers, Access, i), &access);
    if (variable->readers)
        g_array_set_size(variable->readers, 0);
    variable->read = (Access){0};
    variable->write = access;
}

static void free_variable(void *data) {
    Variable *variable = data;
    g_clear_pointer(&variable->readers, g_array_unref);
    g_free(variable);
}

static void *find_accesses(Analysis *analysis) {
    Hazards *hazards = hazards_new();
    if (analysis->trace->threads->len < 2 || !trace_has_op(analysis->trace, OP_BIT(OP_ACCESS)))
        return hazards;
    g_autoptr(Precedence) precedence =
        precedence_new(analysis, (PrecedenceOptions){.wanted = OP_BIT(OP_ACCESS)});
    Check check = {analysis->trace, precedence, .hazards = hazards};
    for (const Step *step; (step = precedence_next(precedence));) {
        if (step->op == OP_ACCESS && (uint32_t)step_arg(step, 0) != 0)
            check_access(&check, step, (uint32_t)step_arg(step, 0));
    }
    idmap_clear_full(&check.variables, free_variable);
    idmap_clear(&check.reader_places);
    idmap_clear(&check.by_lines);
    return hazards;
}

const Hazards *unordered_accesses_of(Analysis *analysis) {
    static const SharedResult kind = {find_accesses, hazards_free, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}
