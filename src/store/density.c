#include "store/density.h"

#include "model/search.h"
#include "store/cursor.h"

typedef struct Heap {
    int64_t start_ns;
    uint64_t events;
} Heap;

static bool overlaps(const TraceTrack *track, const Selection *selection) {
    return track->runs && track->first_ns <= selection->to_ns && track->last_ns >= selection->from_ns;
}

/* Adds a track's wanted blocks, latest first. If they have enough events, nothing before them matters. */
static void add_blocks(GArray *heaps, BlockCursor *cursor, Selection *window, OpSet wanted, uint64_t events) {
    const ClockMap *clock = cursor->track->clock;
    block_cursor_pass(cursor, window->to_ns);
    uint64_t total = 0;
    for (const BlockInfo *info;
         (info = block_cursor_back(cursor)) && clock_map_ns(clock, info->last_ticks) >= window->from_ns;) {
        if (!(info->ops & wanted))
            continue;
        Heap heap = {clock_map_ns(clock, info->first_ticks), info->count};
        g_array_append_val(heaps, heap);
        if ((total += heap.events) >= events) {
            window->from_ns = MAX(window->from_ns, heap.start_ns);
            return;
        }
    }
}

static int compare_latest_first(const void *a, const void *b) {
    int64_t first = ((const Heap *)a)->start_ns;
    int64_t second = ((const Heap *)b)->start_ns;
    return COMPARE(second, first);
}

int64_t density_window_start(Trace *trace, const Selection *selection, unsigned lanes, OpSet wanted,
                             uint64_t events) {
    g_autoptr(GArray) heaps = g_array_new(FALSE, FALSE, sizeof(Heap));
    Selection window = *selection;
    for (guint i = selection->threads->len; i-- > 0;) {
        const TraceThread *thread = selection->threads->pdata[i];
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            const TraceTrack *track = &thread->tracks[lane];
            if (!(lanes >> lane & 1) || !overlaps(track, &window))
                continue;
            /* A trace may have very many short tracks, which are not worth a read each. */
            if (track->events <= MAX_BLOCK_EVENTS / 8 && track->last_ns <= window.to_ns) {
                g_array_append_vals(heaps, &(Heap){track->first_ns, track->events}, 1);
                continue;
            }
            g_auto(BlockCursor) cursor = block_cursor(trace, thread, lane);
            add_blocks(heaps, &cursor, &window, wanted, events);
        }
    }
    g_array_sort(heaps, compare_latest_first);
    uint64_t total = 0;
    for (guint i = 0; i < heaps->len; i++) {
        const Heap *heap = &g_array_index(heaps, Heap, i);
        if ((total += heap->events) >= events)
            return MAX(heap->start_ns, window.from_ns);
    }
    return window.from_ns;
}

static double share_within(const Selection *window, int64_t first_ns, int64_t last_ns) {
    int64_t within_ns = MIN(last_ns, window->to_ns) - MAX(first_ns, window->from_ns);
    return (double)MAX(within_ns + 1, 0) / (double)(MAX(last_ns - first_ns, 0) + 1);
}

static double events_of_thread(Trace *trace, const TraceThread *thread, const Selection *window) {
    const TraceTrack *track = &thread->tracks[LANE_PROGRAM];
    if (!overlaps(track, window))
        return 0;
    if (track->first_ns >= window->from_ns && track->last_ns <= window->to_ns)
        return (double)track->events;
    g_auto(BlockCursor) cursor = block_cursor(trace, thread, LANE_PROGRAM);
    block_cursor_pass(&cursor, window->to_ns);
    double events = 0;
    for (const BlockInfo *info; (info = block_cursor_back(&cursor));) {
        int64_t last_ns = clock_map_ns(track->clock, info->last_ticks);
        if (last_ns < window->from_ns)
            break;
        events += info->count * share_within(window, clock_map_ns(track->clock, info->first_ticks), last_ns);
    }
    return events;
}

double density_events(Trace *trace, const Selection *selection) {
    double events = 0;
    for (guint i = 0; i < selection->threads->len; i++)
        events += events_of_thread(trace, selection->threads->pdata[i], selection);
    return events;
}
