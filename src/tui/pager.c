#include "tui/pager.h"

#include "analysis/log/log_cause.h"
#include "tui/list_keys.h"

enum {
    LONGEST_STRIDE = 5000,
    MOST_LINES_KEPT = 20000,
    /* While a trace grows, its latest times move a little with each reading of the clock, which comes once a
     * second. */
    UNSETTLED_NS = 1200000000
};

View *pager_new(Display *display, const TuiOptions *options) {
    Pager *pager = g_new(Pager, 1);
    *pager = (Pager){{.type = &pager_type, .display = display},
                     {display, options->kinds, options->columns == COLUMNS_OF_CPUS,
                      .filter = pattern_new(options->filter)},
                     .columns = options->columns,
                     .follows = options->follows,
                     .trail = g_array_new(FALSE, FALSE, sizeof(LineId)),
                     .end_seen_ns = display->trace->end_ns};
    sheet_reset(&pager->sheet, 0);
    return &pager->view;
}

void pager_free(View *view) {
    Pager *pager = (Pager *)view;
    sheet_clear(&pager->sheet);
    g_clear_pointer(&pager->sheet.filter, pattern_free);
    g_clear_pointer(&pager->search, pattern_free);
    g_array_unref(pager->trail);
    g_free(pager);
}

LineId pager_here(const Pager *pager) {
    const Line *line = sheet_line(&pager->sheet, pager->cursor);
    return line ? line->id : (LineId){.time_ns = pager->sheet.from_ns};
}

/* Reading ahead makes the next moves free. With a filter, each further line may be a long way off. */
static guint with_spare(const Pager *pager, int64_t count) {
    return (guint)(count + (pager->sheet.filter || pager->view.display->cpus ? 0 : 3 * pager_rows(pager)));
}

/* Makes sure of the lines in a range around the cursor, as far as the log has them. */
static void reach(Pager *pager, int64_t above, int64_t below) {
    Sheet *sheet = &pager->sheet;
    if (pager->cursor + below >= sheet->lines->len)
        sheet_read_down(sheet, with_spare(pager, pager->cursor + below + 1 - sheet->lines->len));
    if (above > pager->cursor && !sheet_has_start(sheet)) {
        guint added = sheet_read_up(sheet, with_spare(pager, above - pager->cursor));
        pager->cursor += added;
        pager->first += added;
    }
}

/* Fills the page, and brings the cursor into the log and onto the page. */
static void settle(Pager *pager) {
    int rows = pager_rows(pager);
    pager->first = CLAMP(pager->first, pager->cursor - rows + 1, pager->cursor);
    reach(pager, pager->cursor - pager->first, pager->first + rows - 1 - pager->cursor);
    pager->first = MAX(pager->first, 0);
    reach(pager, 0, pager->first + rows - 1 - pager->cursor);
    reach(pager, pager->cursor + rows - MIN((int64_t)pager->sheet.lines->len, pager->first + rows), 0);
    int64_t count = pager->sheet.lines->len;
    pager->cursor = CLAMP(pager->cursor, 0, MAX(count - 1, 0));
    pager->first = page_start(pager->first, pager->cursor, count, rows);
}

static bool is_at(const Pager *pager, int64_t index, const LineId *id) {
    const Line *line = sheet_line(&pager->sheet, index);
    return line && id->thread && line_ids_equal(&line->id, id);
}

bool pager_show(Pager *pager, LineId id, int row) {
    sheet_reset(&pager->sheet, id.time_ns);
    pager->cursor = pager->first = 0;
    reach(pager, row, pager_rows(pager) - 1 - row);
    pager->cursor = sheet_find(&pager->sheet, &id);
    pager->first = pager->cursor - row;
    settle(pager);
    return is_at(pager, pager->cursor, &id);
}

bool pager_jump(Pager *pager, LineId id) {
    int64_t index = sheet_find(&pager->sheet, &id);
    if (!is_at(pager, index, &id) || index < pager->first || index >= pager->first + pager_rows(pager))
        return pager_show(pager, id, pager_rows(pager) / 3);
    pager->cursor = index;
    return true;
}

static void reread(Pager *pager, LineId id) {
    pager_show(pager, id, (int)CLAMP(pager->cursor - pager->first, 0, pager_rows(pager) - 1));
}

void pager_show_end(Pager *pager) {
    if (pager->sheet.lines->len > MOST_LINES_KEPT)
        sheet_reset(&pager->sheet, INT64_MAX);
    sheet_read_end(&pager->sheet, (guint)pager_rows(pager));
    pager->cursor = MAX((int64_t)pager->sheet.lines->len - 1, 0);
    pager->first = pager->cursor - pager_rows(pager) + 1;
    settle(pager);
}

void pager_reread(Pager *pager) {
    if (pager->follows) {
        sheet_reset(&pager->sheet, INT64_MAX);
        pager_show_end(pager);
    } else {
        reread(pager, pager_here(pager));
    }
}

void pager_move(Pager *pager, int64_t distance, bool scrolls) {
    while (distance != 0 && display_goes_on(pager->view.display, "Reading", pager_here(pager).time_ns)) {
        int64_t stride = CLAMP(distance, -LONGEST_STRIDE, LONGEST_STRIDE);
        if (pager->sheet.lines->len > MOST_LINES_KEPT)
            reread(pager, pager_here(pager));
        reach(pager, MAX(-stride, 0), MAX(stride, 0));
        int64_t moved =
            CLAMP(pager->cursor + stride, 0, MAX((int64_t)pager->sheet.lines->len - 1, 0)) - pager->cursor;
        pager->cursor += moved;
        pager->first += scrolls ? stride : 0;
        settle(pager);
        distance = moved == stride ? distance - stride : 0;
    }
}

static void take_growth(Pager *pager) {
    LineId here = pager_here(pager);
    sheet_cut(&pager->sheet, pager->end_seen_ns - UNSETTLED_NS);
    if (pager->follows)
        pager_show_end(pager);
    else if (pager->cursor >= pager->sheet.lines->len && here.thread)
        reread(pager, here);
    else
        settle(pager);
}

bool pager_update(View *view) {
    Pager *pager = (Pager *)view;
    const Display *display = view->display;
    bool has_grown = pager->growths_seen != display->growths;
    bool has_changed = pager->choices_seen != display->choices || pager->rows_seen == 0;
    bool is_resized = pager->rows_seen != display->rows;
    pager->sheet.was_interrupted &= !has_changed;
    if (has_changed)
        pager_reread(pager);
    else if (has_grown)
        take_growth(pager);
    else if (is_resized)
        settle(pager);
    pager->follows &= display_is_live(display) && !pager->sheet.was_interrupted;
    pager->growths_seen = display->growths;
    pager->choices_seen = display->choices;
    pager->rows_seen = display->rows;
    pager->end_seen_ns = display->trace->end_ns;
    return has_grown || has_changed;
}

Spot pager_spot(const View *view) {
    const Pager *pager = (const Pager *)view;
    LineId here = pager_here(pager);
    return (Spot){here.time_ns, here.thread, pager->follows};
}

void pager_go_to(View *view, Spot spot) {
    Pager *pager = (Pager *)view;
    pager->follows = spot.is_live;
    pager->sheet.was_interrupted = false;
    pager->choices_seen = view->display->choices;
    pager->rows_seen = view->display->rows;
    if (spot.is_live)
        pager_reread(pager);
    else
        pager_show(pager,
                   spot.thread
                       ? line_of_thread_at(view->display->trace, spot.thread, spot.time_ns, UINT64_MAX)
                       : (LineId){.time_ns = spot.time_ns},
                   pager_rows(pager) / 2);
}
