#include "store/merge.h"

#include "model/search.h"

typedef struct Source {
    uint64_t key; /* twice its time, plus 1 for an END */
    const TraceThread *thread;
    Lane lane;
    uint32_t order;   /* among those whose keys tie */
    Walker *walker;   /* null until it is reached */
    const Step *step; /* null if `key` is only a lower bound */
} Source;

struct Merge {
    Trace *trace;
    Selection selection;
    OpSet wanted;
    Source *sources; /* by their first time */
    size_t source_count;
    size_t next_source;
    Source **heap; /* of the sources that have been reached */
    size_t heap_size;
    const IdMap *resume_ns;
};

static bool comes_before(const Source *a, const Source *b) {
    return a->key != b->key ? a->key < b->key : a->order < b->order;
}

static int compare_sources(const void *a, const void *b, void *unused) {
    (void)unused;
    uint64_t first = ((const Source *)a)->key;
    uint64_t second = ((const Source *)b)->key;
    return COMPARE(first, second);
}

static void sort_sources(Merge *merge) {
    g_qsort_with_data(merge->sources, (int)merge->source_count, sizeof(Source), compare_sources, NULL);
}

Merge *merge_new(Trace *trace, const Selection *selection, unsigned lanes, OpSet wanted) {
    Merge *merge = g_new(Merge, 1);
    size_t most = (size_t)selection->threads->len * (size_t)__builtin_popcount(lanes);
    *merge =
        (Merge){trace, *selection, wanted, .sources = g_new(Source, most), .heap = g_new(Source *, most)};
    for (guint i = 0; (wanted & trace->all_ops) && i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            if ((lanes >> lane & 1) && thread->tracks[lane].runs && thread->end_ns >= selection->from_ns &&
                thread->tracks[lane].first_ns <= selection->to_ns)
                merge->sources[merge->source_count++] = (Source){
                    .key = (uint64_t)thread->tracks[lane].first_ns * 2, .thread = thread, .lane = lane};
        }
    }
    sort_sources(merge);
    for (size_t i = 0; i < merge->source_count; i++)
        merge->sources[i].order = (uint32_t)i;
    return merge;
}

void merge_skip_lulls(Merge *merge, Lulls *lulls) {
    size_t kept = 0;
    for (size_t i = 0; i < merge->source_count; i++) {
        Source source = merge->sources[i];
        int64_t next_ns =
            lulls_next_event(lulls, merge->trace, source.thread, source.lane, merge->selection.from_ns);
        next_ns = MIN(next_ns, source.thread->end_ns);
        source.key = (uint64_t)next_ns * 2;
        if (next_ns <= merge->selection.to_ns)
            merge->sources[kept++] = source;
    }
    merge->source_count = kept;
    sort_sources(merge);
}

void merge_resume(Merge *merge, const IdMap *from_ns) {
    merge->resume_ns = from_ns;
}

void merge_free(Merge *merge) {
    for (size_t i = 0; i < merge->heap_size; i++)
        walker_free(merge->heap[i]->walker);
    g_free(merge->sources);
    g_free(merge->heap);
    g_free(merge);
}

static void sink_top(Merge *merge) {
    Source **heap = merge->heap;
    Source *moving = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
        child += child + 1 < merge->heap_size && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void reach_next_source(Merge *merge) {
    Source *source = &merge->sources[merge->next_source++];
    int64_t resume_ns =
        merge->resume_ns ? (int64_t)idmap_get(merge->resume_ns, track_key(source->thread, source->lane)) : 0;
    source->walker =
        walker_new(merge->trace, source->thread, source->lane, MAX(merge->selection.from_ns, resume_ns),
                   merge->selection.to_ns, merge->wanted);
    size_t at = merge->heap_size++;
    for (; at > 0 && comes_before(source, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = source;
}

static void advance_top(Merge *merge) {
    Source *source = merge->heap[0];
    Walker *walker = source->walker;
    int64_t resting_until = source->step && walker->time == walker->stop ? walker_rest(walker) : -1;
    source->step = resting_until < 0 ? walker_next(walker) : NULL;
    if (source->step) {
        source->key = (uint64_t)source->step->time * 2 + (step_shape(source->step) == SHAPE_END);
    } else if (resting_until >= 0) {
        source->key = (uint64_t)resting_until * 2;
    } else {
        walker_free(walker);
        merge->heap[0] = merge->heap[--merge->heap_size];
    }
    if (merge->heap_size > 1)
        sink_top(merge);
}

const Step *merge_next(Merge *merge) {
    if (merge->heap_size > 0)
        advance_top(merge);
    for (;;) {
        if (merge->next_source < merge->source_count &&
            (merge->heap_size == 0 || merge->sources[merge->next_source].key <= merge->heap[0]->key))
            reach_next_source(merge);
        else if (merge->heap_size == 0)
            return NULL;
        else if (merge->heap[0]->step)
            return merge->heap[0]->step;
        else
            advance_top(merge);
    }
}
