/* Nests whole spans, which come in order of their starts, and feeds them to the sink with all else.
 *
 * A thread's spans must nest. One that crosses another goes whole to an extra row, as every async span does,
 * unless the two cross by so little that rounding explains it.
 */
#include "import/trace_event_parts.h"
#include "model/heap.h"
#include "model/scheduler.h"
#include "model/state.h"

enum {
    ROUNDING_NS = 1000,
    MOST_TIED_BYTES = 16 << 20,
    MOST_PERIODS = 10001
};

typedef struct OpenSpan {
    int64_t end_ns;
    uint32_t site;
    uint16_t word_count;
    bool is_paired;
    bool is_cut;
    uint64_t *words;
} OpenSpan;

typedef struct Extra {
    int64_t busy_until_ns;
    Row *row;
} Extra;

/* An item among those of one time. */
typedef struct Tied {
    uint32_t offset;
    uint32_t word_count;
} Tied;

typedef struct Teller {
    EventImport *import;
    int64_t now_ns;
    GArray *tied;
    GString *tied_bytes;
    GHashTable *extras_by_key;
    GArray *periods;
    int64_t overlapping;
} Teller;

static inline gboolean is_free_sooner(Extra a, Extra b) {
    return a.busy_until_ns < b.busy_until_ns;
}

DEFINE_HEAP(extras, Extra, is_free_sooner)

static inline void emit(Teller *teller, Row *row, Lane lane, int64_t ns, uint32_t code,
                        const uint64_t *words) {
    row->first_ns = row->is_used ? row->first_ns : ns;
    row->last_ns = MAX(row->last_ns, ns);
    row->is_used = TRUE;
    sink_event(teller->import->sink, (TrackId){row->index + 1, lane}, ns, code, words);
}

static inline OpenSpan *innermost(const Row *row) {
    return row->open && row->open->len > 0 ? &g_array_index(row->open, OpenSpan, row->open->len - 1) : NULL;
}

static void end_innermost(Teller *teller, Row *row) {
    OpenSpan *span = innermost(row);
    if (span->end_ns != NEVER_ENDS)
        emit(teller, row, LANE_PROGRAM, span->end_ns,
             span->is_cut ? wire_code(SITE_CUT, SHAPE_END, 0)
                          : wire_code(span->site, SHAPE_END, span->word_count),
             span->words);
    g_free(span->words);
    row->open_pairs -= span->is_paired;
    row->open->len--;
}

static inline void end_spans_until(Teller *teller, Row *row, int64_t ns) {
    for (const OpenSpan *span; (span = innermost(row)) && span->end_ns <= ns;)
        end_innermost(teller, row);
}

/* Times alone cannot say whether a span without length is inside one that ends with it, but a pair's depth
 * can. */
static void end_spans_before(Teller *teller, Row *row, const Item *item) {
    gboolean goes_by_depth = item->kind == ITEM_PAIRED && item->end_ns == teller->now_ns;
    end_spans_until(teller, row, teller->now_ns - goes_by_depth);
    while (goes_by_depth && row->open_pairs > item->depth && innermost(row)->end_ns == teller->now_ns)
        end_innermost(teller, row);
}

/* Says whether the span fits, once rounding is undone. One that never ends does so with what is around it. */
static gboolean make_fit(Teller *teller, Row *row, OpenSpan *span) {
    for (OpenSpan *outer; (outer = innermost(row)) && span->end_ns > outer->end_ns;) {
        int64_t outside_ns = span->end_ns - outer->end_ns;
        int64_t inside_ns = outer->end_ns - teller->now_ns;
        if (span->end_ns == NEVER_ENDS || outside_ns <= MIN(inside_ns, ROUNDING_NS)) {
            span->end_ns = outer->end_ns;
            span->is_cut = true;
        } else if (inside_ns <= ROUNDING_NS) {
            outer->end_ns = teller->now_ns;
            outer->is_cut = true;
            end_innermost(teller, row);
        } else {
            return FALSE;
        }
    }
    return TRUE;
}

static Row *new_extra(EventImport *import, const Row *home) {
    g_autofree char *thread = g_strdup_printf("thread %" G_GINT64_FORMAT, home->tid);
    const char *base = home->name ?: thread;
    g_autofree char *name =
        g_strconcat(base, *base ? " " : "", home->is_async ? "(async)" : "(overlapping)", NULL);
    return event_add_row(import, home->process,
                         (int64_t)(home->is_async ? FIRST_ASYNC_TID : FIRST_OVERLAP_TID) + import->rows->len,
                         event_keep_text(import, name));
}

/* The row on which a span with the same key is open around this one, or else a free one. */
static Row *extra_for(Teller *teller, Row *home, const Item *item) {
    Row *row = g_hash_table_lookup(teller->extras_by_key, &item->key);
    if (row)
        end_spans_before(teller, row, item);
    if (row && innermost(row) && innermost(row)->end_ns >= item->end_ns)
        return row;
    GArray *heap = home->extras = home->extras ?: g_array_new(FALSE, FALSE, sizeof(Extra));
    size_t count = heap->len;
    Extra *soonest = (Extra *)heap->data;
    if (count > 0 && soonest->busy_until_ns <= teller->now_ns) {
        row = soonest->row;
        soonest->busy_until_ns = item->end_ns;
        extras_settle(soonest, count);
        end_spans_until(teller, row, teller->now_ns);
        if (g_hash_table_lookup(teller->extras_by_key, &row->key) == row)
            g_hash_table_remove(teller->extras_by_key, &row->key);
    } else {
        row = new_extra(teller->import, home);
        extras_push((Extra *)g_array_set_size(heap, heap->len + 1)->data, &count, (Extra){item->end_ns, row});
    }
    row->key = item->key;
    g_hash_table_replace(teller->extras_by_key, &row->key, row);
    return row;
}

static void tell_span(Teller *teller, Row *row, const Item *item, uint32_t word_count) {
    OpenSpan span = {item->end_ns, item->site, (uint16_t)word_count, item->kind == ITEM_PAIRED};
    end_spans_before(teller, row, item);
    if (row->is_async || !make_fit(teller, row, &span)) {
        teller->overlapping += !row->is_async;
        row = extra_for(teller, row, item);
    }
    row->open = row->open ?: g_array_new(FALSE, FALSE, sizeof(OpenSpan));
    if (row->open->len == MAX_SPAN_DEPTH) {
        teller->import->skipped++;
        return;
    }
    span.words = g_memdup2(item_words(item), word_count * sizeof(uint64_t));
    row->open_pairs += span.is_paired;
    g_array_append_val(row->open, span);
    emit(teller, row, LANE_PROGRAM, teller->now_ns, wire_code(item->site, SHAPE_BEGIN, 0), NULL);
}

static const StackFrame *frame_of(const EventImport *import, uint64_t key) {
    uint64_t number = key ? idmap_get(&import->frames_by_key, key) : 0;
    return number ? &g_array_index(import->frames, StackFrame, number - 1) : NULL;
}

static void tell_sample(Teller *teller, Row *row, const Item *item) {
    const StackFrame *frame = frame_of(teller->import, item->key);
    uint32_t site = frame ? frame->site : item->site;
    if (!site) {
        teller->import->skipped++;
        return;
    }
    uint64_t callers[WIRE_MAX_ARGS];
    uint32_t count = 0;
    while (frame && count < WIRE_MAX_ARGS && (frame = frame_of(teller->import, frame->parent)))
        callers[count++] = frame->site;
    int64_t period_ns = teller->now_ns - row->last_sample_ns;
    if (row->last_sample_ns >= 0 && period_ns > 0 && teller->periods->len < MOST_PERIODS)
        g_array_append_val(teller->periods, period_ns);
    row->last_sample_ns = teller->now_ns;
    emit(teller, row, LANE_SAMPLES, teller->now_ns, wire_code(site, SHAPE_INSTANT, count), callers);
}

static const Item *tied_item(const Teller *teller, const Tied *tied) {
    return (const Item *)(teller->tied_bytes->str + tied->offset);
}

/* Pairs nest in the file's order. Where a complete event starts with them, the longest comes first. */
static int compare_tied(const void *a, const void *b, void *data) {
    const Teller *teller = data;
    const Item *first = tied_item(teller, a);
    const Item *second = tied_item(teller, b);
    if (first->row != second->row)
        return first->row < second->row ? -1 : 1;
    if (((const Row *)teller->import->rows->pdata[first->row])->complete_ns != teller->now_ns)
        return 0;
    return (first->end_ns < second->end_ns) - (first->end_ns > second->end_ns);
}

/* The sink needs memory for each thread that may get more. Spans that never end are left on the row. */
static void close_row(Teller *teller, Row *row) {
    end_spans_until(teller, row, NEVER_ENDS - 1);
    teller->import->sink->close_thread(teller->import->sink, row->index + 1);
}

static void tell_tied(Teller *teller) {
    if (teller->tied->len > 1)
        g_array_sort_with_data(teller->tied, compare_tied, teller);
    for (guint i = 0; i < teller->tied->len; i++) {
        const Tied *tied = &g_array_index(teller->tied, Tied, i);
        const Item *item = tied_item(teller, tied);
        Row *row = teller->import->rows->pdata[item->row];
        if (item->kind == ITEM_SAMPLE) {
            tell_sample(teller, row, item);
        } else if (item->kind == ITEM_INSTANT) {
            end_spans_until(teller, row, teller->now_ns - 1);
            emit(teller, row, LANE_PROGRAM, teller->now_ns,
                 wire_code(item->site, SHAPE_INSTANT, tied->word_count), item_words(item));
        } else {
            tell_span(teller, row, item, tied->word_count);
        }
        if (--row->untold == 0)
            close_row(teller, row);
    }
    teller->tied->len = 0;
    teller->tied_bytes->len = 0;
}

static void take(Teller *teller, const SortedItem *sorted) {
    int64_t origin_ns = teller->import->origin_ns;
    if (sorted->key - origin_ns != teller->now_ns || teller->tied_bytes->len > MOST_TIED_BYTES)
        tell_tied(teller);
    teller->now_ns = sorted->key - origin_ns;
    Tied tied = {(uint32_t)teller->tied_bytes->len, item_word_count(sorted)};
    g_array_append_val(teller->tied, tied);
    Item *item = memcpy(text_extend(teller->tied_bytes, sorted->size), sorted->bytes, sorted->size);
    item->end_ns -= item->end_ns == NEVER_ENDS ? 0 : origin_ns;
    if (item->kind == ITEM_COMPLETE)
        ((Row *)teller->import->rows->pdata[item->row])->complete_ns = teller->now_ns;
}

/* A thread with a span that never ended lasts as long as the trace. */
static void finish_row(Teller *teller, Row *row) {
    EventImport *import = teller->import;
    end_spans_until(teller, row, NEVER_ENDS - 1);
    int64_t end_ns = innermost(row) ? import->latest_ns - import->origin_ns : row->last_ns;
    end_spans_until(teller, row, NEVER_ENDS);
    Process process = row->process->record;
    g_autofree char *process_name = g_strdup_printf("process %" G_GINT64_FORMAT, process.pid);
    g_autofree char *name = g_strdup_printf("thread %" G_GINT64_FORMAT, row->tid);
    process.name = process.name ?: process_name;
    if (!row->process->is_used)
        SINK_RECORD(import->sink, PROCESS, &process);
    row->process->is_used = TRUE;
    SINK_RECORD(import->sink, THREAD,
                &(Thread){row->index + 1, process.id, row->tid, row->name ?: name,
                          .start_ticks = row->first_ns, .end_ticks = end_ns, .ending = THREAD_EXITED,
                          .cpu_ns = -1, .rank = row->process->rank});
}

static int compare_periods(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

void event_tell_rows(EventImport *import) {
    g_autoptr(GArray) tied = g_array_new(FALSE, FALSE, sizeof(Tied));
    g_autoptr(GString) tied_bytes = g_string_new(NULL);
    g_autoptr(GHashTable) extras_by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) periods = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Teller teller = {import, 0, tied, tied_bytes, extras_by_key, periods};
    for (const SortedItem *sorted; !import->excess && (sorted = sorter_next(import->items));)
        take(&teller, sorted);
    tell_tied(&teller);
    for (guint i = 0; i < import->rows->len; i++) {
        if (((const Row *)import->rows->pdata[i])->is_used)
            finish_row(&teller, import->rows->pdata[i]);
    }
    sink_fact(import->sink, FACT_OVERLAPPING, teller.overlapping, NULL);
    g_array_sort(periods, compare_periods);
    if (periods->len > 0)
        sink_fact(import->sink, FACT_SAMPLE_PERIOD, g_array_index(periods, int64_t, periods->len / 2), NULL);
}
