/* Folded stacks, for flame graphs: a line for each stack, with the nanoseconds spent in its last frame. */
#include "analysis/events/describe.h"
#include "analysis/events/samples.h"
#include "export/export.h"
#include "model/text.h"
#include "store/names.h"

#include <xxhash.h>

enum {
    /* Deeper time goes to the frame at this depth, so that no recursion makes the output huge. */
    MOST_FRAMES = 1024
};

typedef struct Path {
    const char *name;
    uint32_t parent;
    int64_t self_ns;
} Path;

typedef struct Folding {
    Trace *trace;
    const Selection *selection;
    GArray *paths; /* the first is the root */
    IdMap paths_by_site;
    IdMap paths_by_name; /* by a hash of parent and name, since sites may share a name */
    GStringChunk *names;
} Folding;

static Path *path_at(const Folding *folding, uint32_t index) {
    return &g_array_index(folding->paths, Path, index);
}

/* A semicolon would split the frame, and a control character the line. */
static char *frame_name(Trace *trace, uint32_t site) {
    char *name = g_utf8_make_valid(trace_site(trace, site)->op == OP_SAMPLE ? sample_function(trace, site)
                                                                            : trace_site_name(trace, site),
                                   -1);
    for (char *at = name; *at; at++)
        *at = (char)(*at == ';' ? ':' : g_ascii_iscntrl(*at) ? ' ' : *at);
    return name;
}

static uint32_t child_of(Folding *folding, uint32_t parent, uint32_t site) {
    uint64_t *child = idmap_at(&folding->paths_by_site, (uint64_t)parent << 32 | site);
    if (G_LIKELY(*child))
        return (uint32_t)*child;
    g_autofree char *name = frame_name(folding->trace, site);
    uint64_t *named = idmap_at(&folding->paths_by_name, XXH3_64bits_withSeed(name, strlen(name), parent));
    if (!*named) {
        Path path = {*name ? g_string_chunk_insert(folding->names, name) : "(unnamed)", parent};
        *named = g_array_append_val(folding->paths, path)->len - 1;
    }
    return (uint32_t)(*child = *named);
}

static void fold_spans(Folding *folding, const TraceThread *thread) {
    const Selection *selection = folding->selection;
    g_autoptr(Walker) walker =
        walker_new(folding->trace, thread, LANE_PROGRAM, selection->from_ns, selection->to_ns, OPS_SPANS);
    uint32_t path = 0;
    uint32_t depth = 0;
    int64_t since_ns = 0;
    for (const Step *step; (step = walker_next(walker)); since_ns = step->time) {
        if (path > 0)
            path_at(folding, path)->self_ns += selection_overlap_ns(selection, since_ns, step->time);
        if (step_shape(step) == SHAPE_BEGIN && depth++ < MOST_FRAMES)
            path = child_of(folding, path, step->site);
        else if (step_shape(step) == SHAPE_END && --depth < MOST_FRAMES)
            path = path_at(folding, path)->parent;
    }
}

static void fold_samples(Folding *folding, const TraceThread *thread) {
    g_autoptr(Walker) samples =
        samples_new(folding->trace, thread, folding->selection->from_ns, folding->selection->to_ns);
    for (Sample sample; samples_next(samples, &sample);) {
        uint32_t path = 0;
        for (uint32_t i = sample.caller_count; i-- > 0;)
            path = child_of(folding, path, (uint32_t)sample.callers[i]);
        path = child_of(folding, path, sample.site);
        path_at(folding, path)->self_ns += MAX(sample_period_ns(folding->trace), 1);
    }
}

/* Without probes a trace's spans are only its calls, and samples say more. */
static gboolean prefers_samples(const Folding *folding) {
    const Selection *selection = folding->selection;
    gboolean has_samples = FALSE;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        has_samples |= thread->tracks[LANE_SAMPLES].events > 0;
        g_autoptr(Walker) walker = walker_new(folding->trace, thread, LANE_PROGRAM, selection->from_ns,
                                              selection->to_ns, OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION));
        for (const Step *step; (step = walker_next(walker));) {
            if (step->time > step_start(step))
                return FALSE;
        }
    }
    return has_samples;
}

static void put_path(GString *line, const Folding *folding, const Path *path) {
    if (path->parent > 0) {
        put_path(line, folding, path_at(folding, path->parent));
        text_put(line, ";");
    }
    text_put(line, path->name);
}

static gboolean write_folded(Analysis *analysis, OutputFile *output, G_GNUC_UNUSED GError **error) {
    g_autoptr(GArray) paths = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Path)), 1);
    g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
    Folding folding = {analysis->trace, &analysis->selection, paths, .names = names};
    gboolean by_samples = prefers_samples(&folding);
    for (guint i = 0; i < folding.selection->threads->len; i++)
        (by_samples ? fold_samples : fold_spans)(&folding, folding.selection->threads->pdata[i]);
    idmap_clear(&folding.paths_by_site);
    idmap_clear(&folding.paths_by_name);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 1; i < paths->len; i++) {
        if (path_at(&folding, i)->self_ns == 0)
            continue;
        put_path(g_string_truncate(line, 0), &folding, path_at(&folding, i));
        fprintf(output->stream, "%s %" G_GINT64_FORMAT "\n", line->str, path_at(&folding, i)->self_ns);
    }
    return TRUE;
}

const Exporter folded_exporter = {".folded", "folded stacks", FALSE, write_folded};
