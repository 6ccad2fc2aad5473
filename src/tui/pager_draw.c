/* The pager's page: merged, or in columns. */
#include "analysis/costs/trust.h"
#include "model/units.h"
#include "tui/pager.h"

enum {
    DEEPEST_INDENT = 8,
    NARROWEST_COLUMN = 5,
    COMFORTABLE_COLUMN = 24,
    /* Below this width, the hours and minutes give way to the text. */
    NARROW_SCREEN = 60,
    HOURS_AND_MINUTES = sizeof "hh:mm:" - 1
};

/* A thread, a rank or a CPU. Its number is negative for the lines that have none. */
typedef struct PageColumn {
    int64_t number;
    const TraceThread *thread;
} PageColumn;

typedef struct Page {
    const Pager *pager;
    Canvas *canvas;
    int line_count;
    int time_width;
    int id_width;
    int thread_width;
    GArray *columns; /* by rising number */
    int column_width;
    bool cuts_highlighted;
    int columns_shown; /* the last of which takes the lines of any more */
} Page;

static const Line *line_at(const Page *page, int row) {
    return sheet_line(&page->pager->sheet, page->pager->first + row);
}

static Ink ink_of_line(const Line *line) {
    if (line->id.kind == LINE_GAP || line->id.op == OP_STALL)
        return INK_RED | INK_BOLD;
    if (line->id.kind != LINE_EVENT || line->id.origin != STEP_RECORDED)
        return INK_DIM;
    LogKind kind = log_kind_of(line->id.op);
    return line->failed                                                       ? INK_RED
           : kind == KIND_NOTES || kind == KIND_SIGNALS || kind == KIND_OTHER ? INK_BOLD
           : kind >= KIND_SCHEDULER                                           ? INK_DIM
                                                                              : INK_PLAIN;
}

static void put_text(const Pager *pager, Pen *pen, const char *text, Ink ink) {
    int done = 0;
    for (int start = 0, end; pager->highlights && pattern_find(pager->search, text, &start, &end);
         start = done = end) {
        g_autofree char *before = g_strndup(text + done, (gsize)(start - done));
        g_autofree char *match = g_strndup(text + start, (gsize)(end - start));
        pen_put(pen, ink, before);
        pen_put(pen, INK_YELLOW | INK_REVERSE, match);
    }
    pen_put(pen, ink, text + done);
}

static void put_scrolled_text(Page *page, Pen pen, const Line *line, Ink ink) {
    const Pager *pager = page->pager;
    /* In a narrow column, nothing else of these calls would show. */
    bool drops_prefix = pen_room(&pen) < COMFORTABLE_COLUMN && g_str_has_prefix(line->text, "pthread_");
    pen.start = pen.column;
    pen.column += (int)MIN(line->depth, (uint32_t)MIN(DEEPEST_INDENT, pen_room(&pen) / 8)) - pager->shift;
    put_text(pager, &pen, line->text + (drops_prefix ? strlen("pthread_") : 0), ink);
    if (line == sheet_line(&pager->sheet, pager->cursor))
        page->cuts_highlighted = pen.column > pen.end || pager->shift > 0;
}

/* The digits that changed since the line above stand out, which shows where time passed. */
static void put_time(const Page *page, Pen *pen, int row) {
    const Line *above = line_at(page, row - 1);
    ShortText clock = clock_text(line_at(page, row)->id.time_ns);
    ShortText earlier = above && row > 0 ? clock_text(above->id.time_ns) : (ShortText){""};
    const char *text = clock.text + MAX((int)strlen(clock.text) - page->time_width, 0);
    size_t same = (size_t)(text - clock.text);
    while (clock.text[same] && clock.text[same] == earlier.text[same])
        same++;
    Pen field = pen_field(pen, page->time_width);
    pen_printf(&field, INK_DIM, "%.*s", (int)(clock.text + same - text), text);
    pen_put(&field, INK_PLAIN, clock.text + same);
}

static void draw_merged(Page *page, Pen pen, const Line *line) {
    Pen name = pen_field(&pen, page->thread_width);
    if (line->id.thread)
        status_put_thread(&name, line->id.thread, page->id_width, INK_PLAIN);
    pen.column++;
    put_scrolled_text(page, pen, line, ink_of_line(line));
}

static PageColumn column_of(Columns columns, const TraceThread *thread, int cpu) {
    if (!thread)
        return (PageColumn){.number = -1};
    if (columns == COLUMNS_OF_THREADS)
        return (PageColumn){thread->id, thread};
    return (PageColumn){.number = MAX(columns == COLUMNS_OF_RANKS ? thread->record.rank : cpu, -1)};
}

/* The index of a column, or where it would go. */
static guint find_column(const GArray *columns, PageColumn column) {
    guint index = 0;
    while (index < columns->len && g_array_index(columns, PageColumn, index).number < column.number)
        index++;
    return index;
}

static void add_column(GArray *columns, PageColumn column) {
    guint index = find_column(columns, column);
    if (index == columns->len || g_array_index(columns, PageColumn, index).number != column.number)
        g_array_insert_val(columns, index, column);
}

/* Columns keep their places from page to page if there is room for all that are chosen. Otherwise only those
 * that have lines on the page are shown. */
static void lay_out_columns(Page *page) {
    const Display *display = page->pager->view.display;
    Columns kind = page->pager->columns;
    int room = page->canvas->width - page->time_width - 1;
    guint most = (guint)MAX(room / COMFORTABLE_COLUMN, 1);
    cpu_set_t usable = choice_usable_cpus(display->trace);
    for (int cpu = 0; kind == COLUMNS_OF_CPUS && cpu < CPU_SETSIZE && page->columns->len <= most; cpu++) {
        if (CPU_ISSET(cpu, &usable) && (!display->cpus || display->cpus[cpu]))
            add_column(page->columns, (PageColumn){.number = cpu});
    }
    for (guint i = 0;
         kind != COLUMNS_OF_CPUS && i < display->selection.threads->len && page->columns->len <= most; i++) {
        PageColumn column = column_of(kind, display->selection.threads->pdata[i], -1);
        if (column.number >= 0)
            add_column(page->columns, column);
    }
    if (page->columns->len > most)
        g_array_set_size(page->columns, 0);
    for (int row = 0; row < page->line_count; row++)
        add_column(page->columns, column_of(kind, line_at(page, row)->id.thread, line_at(page, row)->cpu));
    page->columns_shown = CLAMP((int)page->columns->len, 1, MAX(room / NARROWEST_COLUMN, 1));
    page->column_width = MAX(room / page->columns_shown, 2);
}

static Pen column_pen(const Page *page, int row, int index) {
    Pen pen = canvas_row(page->canvas, row);
    pen.column = page->time_width + 1 + index * page->column_width;
    Pen rule = pen;
    pen_put(&rule, INK_DIM, "│");
    pen.column++;
    return pen_field(&pen, page->column_width - 1);
}

static void draw_headings(const Page *page) {
    for (int index = 0; index < MIN(page->columns_shown, (int)page->columns->len); index++) {
        const PageColumn *column = &g_array_index(page->columns, PageColumn, index);
        Pen pen = column_pen(page, 0, index);
        if (index == page->columns_shown - 1 && page->columns_shown < (int)page->columns->len)
            pen_put(&pen, INK_BOLD, "more");
        else if (column->thread)
            status_put_thread(&pen, column->thread, 1, INK_BOLD);
        else if (column->number < 0)
            pen_put(&pen, INK_BOLD, "other");
        else
            pen_printf(&pen, ink_of_number(column->number) | INK_BOLD, "%s %d",
                       page->pager->columns == COLUMNS_OF_RANKS ? "rank" : "CPU", (int)column->number);
    }
}

static void draw_in_column(Page *page, int row, const Line *line) {
    const TraceThread *thread = line->id.thread;
    PageColumn column = column_of(page->pager->columns, thread, line->cpu);
    int own = MIN((int)find_column(page->columns, column), page->columns_shown - 1);
    for (int index = 0; index < page->columns_shown; index++)
        column_pen(page, row, index);
    Pen pen = column_pen(page, row, own);
    /* A row has one line, so that may run on over the empty columns to its right. */
    pen.end = page->canvas->width;
    if (thread &&
        (!column.thread || (own == page->columns_shown - 1 && page->columns_shown < (int)page->columns->len)))
        pen_printf(&pen, ink_of_number(thread->id) | INK_BOLD, "%u ", thread->id);
    Ink ink = ink_of_line(line);
    put_scrolled_text(page, pen, line, ink & INK_COLOURS ? ink : ink | ink_of_number(column.number));
}

static void put_filters(const Pager *pager, Pen *pen) {
    g_autofree char *kinds = log_kinds_text(pager->sheet.kinds);
    g_autofree char *choice = status_choice_text(pager->view.display);
    pen_put(pen, INK_YELLOW, choice);
    if (*kinds)
        pen_printf(pen, INK_YELLOW, "  kinds %s", kinds);
    if (pager->sheet.filter)
        pen_printf(pen, INK_YELLOW, "  &%s", pager->sheet.filter->text);
}

static void draw_title(const Pager *pager, Canvas *canvas) {
    const Trace *trace = pager->view.display->trace;
    Pen pen = canvas_row(canvas, 0);
    g_autofree char *name = g_path_get_basename(trace->path);
    pen_put(&pen, INK_BOLD, name);
    put_filters(pager, &pen);
    pen_printf(&pen, INK_DIM, "  %s, %u thread%s, %s events", duration_text(trace->end_ns).text,
               trace->threads->len, plural(trace->threads->len),
               rounded_count_text(trust_recorded_events(trace)).text);
}

/* Where the page has cut the highlighted line, this repeats it, or as much of its end as fits. */
static void put_whole_line(const Pager *pager, Pen pen, const Line *line) {
    int excess = text_width(line->text) - pen_room(&pen);
    if (excess > 0) {
        pen_put(&pen, INK_DIM, "…");
        pen.start = pen.column;
        pen.column -= excess + 1;
    }
    put_text(pager, &pen, line->text, INK_PLAIN);
}
static void draw_remark(const Page *page) {
    const Pager *pager = page->pager;
    const Line *line = sheet_line(&pager->sheet, pager->cursor);
    Pen pen = canvas_row(page->canvas, pager->view.display->rows);

    if (pager->sheet.was_interrupted)
        pen_put(&pen, INK_BOLD, "Reading was stopped; any move goes on with it.");
    else if (!line)
        pen_put(&pen, INK_BOLD,
                display_is_live(pager->view.display) ? "No line so far fits; a shows all."
                                                     : "No line fits; a shows all.");
    else if (!pager->follows && page->cuts_highlighted)
        put_whole_line(pager, pen, line);
    else if (pager->columns)
        put_filters(pager, &pen);
}

static void say_place(const Pager *pager, GString *place) {
    if (pager->follows)
        g_string_append(place, "following");
    else if (sheet_has_end(&pager->sheet) && pager->cursor + 1 >= pager->sheet.lines->len)
        g_string_append(place, "END");
    else
        status_append_progress(pager->view.display, place, pager_here(pager).time_ns);
}

void pager_draw(View *view, Canvas *canvas, GString *place) {
    const Pager *pager = (const Pager *)view;
    const Trace *trace = view->display->trace;
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(PageColumn));
    Page page = {pager, canvas, .columns = columns};
    page.time_width =
        (int)strlen(clock_text(trace->end_ns).text) - (canvas->width < NARROW_SCREEN ? HOURS_AND_MINUTES : 0);
    page.id_width = status_id_width(trace);
    for (const Line *line; page.line_count < pager_rows(pager) && (line = line_at(&page, page.line_count));
         page.line_count++)
        page.thread_width =
            MAX(page.thread_width, line->id.thread ? status_thread_width(line->id.thread, page.id_width) : 0);
    page.thread_width = MIN(page.thread_width, canvas->width / 4);
    int first_row = view->display->rows > 1;
    if (pager->columns)
        lay_out_columns(&page);
    if (first_row && pager->columns)
        draw_headings(&page);
    else if (first_row)
        draw_title(pager, canvas);
    for (int row = 0; row < page.line_count; row++) {
        Pen pen = canvas_row(canvas, first_row + row);
        put_time(&page, &pen, row);
        if (pager->columns)
            draw_in_column(&page, first_row + row, line_at(&page, row));
        else
            draw_merged(&page, pen, line_at(&page, row));
    }
    if (line_at(&page, (int)(pager->cursor - pager->first)) && !pager->follows)
        canvas_mark_row(canvas, first_row + (int)(pager->cursor - pager->first), INK_REVERSE);
    if (canvas->height > 2)
        draw_remark(&page);
    say_place(pager, place);
}
