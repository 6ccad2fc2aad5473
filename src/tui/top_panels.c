/* The tables below the dashboard's threads. */
#include "analysis/events/states.h"
#include "model/text.h"
#include "model/units.h"
#include "store/names.h"
#include "tui/top.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_ROWS = 8,
    FIGURE_WIDTH = 9,
    NARROWEST_PANEL = 78,
    WIDEST_PANEL = 100,
    OUTPUT_TAIL_BYTES = 8192
};

typedef struct PanelType {
    const char *title;
    const char *headings[4];
    const char *when_empty;
    guint (*count)(const Top *top);
    void (*put_row)(const Top *top, Pen *pen, guint index);
} PanelType;

static void put_figure(Pen *pen, Ink ink, const char *text) {
    if (pen_room(pen) < 2 * FIGURE_WIDTH)
        return;
    Pen field = pen_last_field(pen, FIGURE_WIDTH);
    pen_right(&field, FIGURE_WIDTH, ink, text);
}

static double share_of_pulse(const Top *top, double amount) {
    return amount / (double)MAX(top->pulse.length_ns, 1);
}

static int64_t per_second(const Top *top, double amount) {
    return llround(fmin(share_of_pulse(top, amount) * 1e9, 1e18));
}

static guint count_tasks(const Top *top) {
    return top->pulse.tasks->len;
}

static void put_task(const Top *top, Pen *pen, guint index) {
    const TaskPulse *task = &g_array_index(top->pulse.tasks, TaskPulse, index);
    int64_t last_miss_ns = (int64_t)idmap_get(&top->last_misses, task->thread->id) - 1;
    g_autofree char *missed =
        g_strdup_printf("%s/%s", count_text(task->missed).text, count_text(task->jobs).text);
    Ink ink = task->missed ? INK_RED | INK_BOLD : INK_PLAIN;
    put_figure(pen, ink, missed);
    put_figure(pen, ink, duration_text(task->worst_ns).text);
    put_figure(pen, INK_PLAIN, duration_text(task->allowed_ns).text);
    status_put_thread(pen, task->thread, 1, INK_PLAIN);
    if (strcmp(task->name, task->thread->record.name) != 0)
        pen_printf(pen, INK_PLAIN, ": %s", task->name);
    if (last_miss_ns >= 0)
        pen_printf(pen, INK_RED, ", last missed at %s", duration_text(last_miss_ns).text);
}

static guint count_locks(const Top *top) {
    return top->pulse.locks->len;
}

static void put_lock(const Top *top, Pen *pen, guint index) {
    const LockPulse *lock = &g_array_index(top->pulse.locks, LockPulse, index);
    double waiters = share_of_pulse(top, (double)lock->waited_ns);
    g_autofree char *text = g_strdup_printf("%.2f", waiters);
    put_figure(pen, waiters >= 0.1 ? INK_RED | INK_BOLD : INK_PLAIN, text);
    put_figure(pen, INK_PLAIN, share_text(fmin(share_of_pulse(top, (double)lock->held_ns), 1)).text);
    put_figure(pen, INK_PLAIN, rounded_count_text(per_second(top, (double)lock->acquisitions)).text);
    Trace *trace = top->view.display->trace;
    const char *name = trace_object_name(trace, lock->lock);
    pen_put(pen, INK_PLAIN, name);
    /* Locks that were made at one place have one name. */
    for (guint i = 0; i < MIN(count_locks(top), MOST_ROWS); i++) {
        if (i != index &&
            g_str_equal(name, trace_object_name(trace, g_array_index(top->pulse.locks, LockPulse, i).lock))) {
            pen_printf(pen, INK_DIM, " #%u", lock->lock);
            break;
        }
    }
}

static guint count_flows(const Top *top) {
    return top->pulse.flows->len;
}

static void put_flow(const Top *top, Pen *pen, guint index) {
    const FlowPulse *flow = &g_array_index(top->pulse.flows, FlowPulse, index);
    for (int direction = FLOW_IN; direction <= FLOW_OUT; direction++)
        put_figure(pen, INK_PLAIN,
                   flow->transfers[direction] ? bytes_text(per_second(top, flow->bytes[direction])).text
                                              : "");
    put_figure(pen, INK_PLAIN, rounded_count_text(per_second(top, (double)flow_transfers(flow))).text);
    g_autofree char *name = text_shortened(flow->name, (size_t)MAX(pen_room(pen), 8));
    pen_put(pen, flow->is_message ? INK_CYAN : INK_PLAIN, name);
}

static guint count_output(const Top *top) {
    return top->output->len;
}

static void put_output(const Top *top, Pen *pen, guint index) {
    pen_put(pen, INK_PLAIN, top->output->pdata[index]);
}

/* Figures are listed from the right. */
static const PanelType types[PANEL_COUNT] = {
    [PANEL_DEADLINES] = {"DEADLINES", {"MISSED", "WORST", "ALLOWED"}, "no jobs", count_tasks, put_task},
    [PANEL_LOCKS] = {"LOCKS", {"WAITERS", "HELD", "TAKEN/s"}, "none used", count_locks, put_lock},
    [PANEL_FLOWS] = {"MESSAGES AND I/O", {"READ/s", "WRITTEN/s", "COUNT/s"}, "none", count_flows, put_flow},
    [PANEL_OUTPUT] = {"OUTPUT", {NULL}, "", count_output, put_output},
};

static int column_count(const Top *top) {
    return top->view.display->width >= 2 * NARROWEST_PANEL ? 2 : 1;
}

static int wanted_rows(const Top *top, Panel panel) {
    return (int)MIN(top->panel_rows[panel], MOST_ROWS);
}

/* The panels that have had something to show are dealt to the columns in turn. -1 for any other. */
static int column_of(const Top *top, Panel panel) {
    int before = 0;
    for (Panel other = 0; other < panel; other++)
        before += wanted_rows(top, other) > 0;
    return wanted_rows(top, panel) > 0 ? before % column_count(top) : -1;
}

int top_panel_rows(const Top *top) {
    int rows[2] = {0};
    for (Panel panel = 0; panel < PANEL_COUNT; panel++) {
        if (column_of(top, panel) >= 0)
            rows[column_of(top, panel)] += wanted_rows(top, panel) + 2;
    }
    return MAX(rows[0], rows[1]);
}

static Pen pen_in_column(const Top *top, Canvas *canvas, int column, int row) {
    int width = MIN((canvas->width + 2) / column_count(top), WIDEST_PANEL);
    Pen pen = canvas_row(canvas, row);
    pen.column = column * width;
    return pen_field(&pen, width - 2);
}

static void draw_panel(const Top *top, Canvas *canvas, Panel panel, int row, int rows) {
    const PanelType *type = &types[panel];
    int column = column_of(top, panel);
    Pen pen = pen_in_column(top, canvas, column, row);
    for (const char *const *heading = type->headings; *heading; heading++)
        put_figure(&pen, INK_BOLD, *heading);
    pen_put(&pen, INK_BOLD, type->title);
    if (panel != PANEL_OUTPUT && top->pulse_lags) {
        pen_put(&pen, INK_DIM, "  counting…");
        return;
    }
    guint count = type->count(top);
    if (panel != PANEL_OUTPUT)
        pen_printf(
            &pen, INK_DIM, "  last %s",
            duration_text(panel == PANEL_DEADLINES ? top->pulse.tasks_length_ns : top->pulse.length_ns).text);
    if (panel != PANEL_OUTPUT && count > (guint)rows)
        pen_printf(&pen, INK_DIM, ", %d of %u", rows, count);
    guint first = panel == PANEL_OUTPUT ? count - MIN(count, (guint)rows) : 0;
    for (int i = 0; i < rows; i++) {
        pen = pen_in_column(top, canvas, column, row + 1 + i);
        if (first + (guint)i < count)
            type->put_row(top, &pen, first + (guint)i);
        else if (i == 0)
            pen_put(&pen, INK_DIM, type->when_empty);
    }
}

/* Every panel gets a heading and a row before any gets a second. Empty rows between them come last. */
static void draw_column(const Top *top, Canvas *canvas, int column, int row, int room) {
    int rows[PANEL_COUNT] = {0};
    int shown = 0;
    for (int round = 0; round < MOST_ROWS; round++) {
        for (Panel panel = 0; panel < PANEL_COUNT; panel++) {
            int cost = round == 0 ? 2 : 1;
            if (column_of(top, panel) == column && rows[panel] == round && round < wanted_rows(top, panel) &&
                room >= cost) {
                rows[panel]++;
                room -= cost;
                shown += round == 0;
            }
        }
    }
    int gap = room >= shown;
    row += gap ? 0 : room;
    for (Panel panel = 0; panel < PANEL_COUNT; panel++) {
        if (rows[panel] > 0) {
            draw_panel(top, canvas, panel, row + gap, rows[panel]);
            row += gap + 1 + rows[panel];
        }
    }
}

void top_draw_panels(const Top *top, Canvas *canvas, int first_row, int rows) {
    for (int column = 0; column < column_count(top); column++)
        draw_column(top, canvas, column, first_row, rows);
}

void top_draw_cost(const Top *top, Pen pen) {
    const Trace *trace = top->view.display->trace;
    const Pulse *pulse = &top->pulse;
    double event_s = (double)CLAMP(trace_fact_number(trace, FACT_EVENT_COST, 0), 0, INT32_MAX) * 1e-12;
    double cores = pulse->events_per_s * event_s;
    pen_put(&pen, INK_BOLD, "WEFT ");
    pen_printf(&pen, INK_PLAIN, "%s events/s",
               rounded_count_text(llround(fmin(pulse->events_per_s, 1e18))).text);
    if (event_s > 0)
        pen_printf(&pen, cores > 0.05 ? INK_YELLOW : INK_PLAIN, " cost %s of a core", share_text(cores).text);
    if (pulse->stalled_ns > 0)
        pen_printf(&pen, INK_MAGENTA, ", %.2f threads wait for it",
                   share_of_pulse(top, (double)pulse->stalled_ns));
    if (pulse->lost > 0)
        pen_printf(&pen, INK_RED | INK_BOLD, ", %s lost", rounded_count_text(pulse->lost).text);
    else
        pen_put(&pen, INK_PLAIN, ", none lost");
    pen_printf(&pen, INK_PLAIN, "; file %s", bytes_text((int64_t)trace->file_size).text);
    pen_printf(&pen, INK_DIM, "; scheduler %s", scheduler_access_name(scheduler_access(trace)));
}

/* What a terminal would be left showing of a line, near enough: the part after its last carriage return. */
static char *plain_line(char *line) {
    static GRegex *escapes;
    if (!escapes)
        escapes = g_regex_new("\\e(\\[[0-?]*[ -/]*[@-~]|\\][^\\a\\e]*(\\a|\\e\\\\)|[ -/]*[0-~])", G_REGEX_RAW,
                              0, NULL);
    const char *back = strrchr(g_strchomp(line), '\r');
    return g_regex_replace_literal(escapes, back ? back + 1 : g_strdelimit(line, "\t", ' '), -1, 0, "", 0,
                                   NULL);
}

bool top_read_output(Top *top) {
    struct stat status;
    int fd = top->view.display->output_fd;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size == top->output_bytes)
        return false;
    top->output_bytes = status.st_size;
    char tail[OUTPUT_TAIL_BYTES + 1];
    ssize_t size = pread(fd, tail, OUTPUT_TAIL_BYTES, MAX(status.st_size - OUTPUT_TAIL_BYTES, 0));
    for (ssize_t i = 0; i < size; i++)
        tail[i] = (char)(tail[i] ?: ' ');
    tail[MAX(size, 0)] = 0;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(tail), "\n", -1);
    guint count = g_strv_length(lines);
    g_ptr_array_set_size(top->output, 0);
    for (guint i = count - MIN(count, MOST_ROWS); i < count; i++)
        g_ptr_array_add(top->output, plain_line(lines[i]));
    top->panel_rows[PANEL_OUTPUT] = MAX(top->panel_rows[PANEL_OUTPUT], top->output->len);
    return true;
}
