/* The dashboard. top.c keeps its time and takes its requests, top_draw.c draws the CPUs and threads, and
 * top_panels.c the tables below them. */
#ifndef WEFT_TUI_TOP_H
#define WEFT_TUI_TOP_H

#include "analysis/log/pulse.h"
#include "analysis/log/strips.h"
#include "tui/view.h"

enum {
    LOAD_SLOTS = 10, /* over which loads and rates are taken */
    LOAD_WIDTH = 4
};

typedef enum Panel {
    PANEL_DEADLINES,
    PANEL_LOCKS,
    PANEL_FLOWS,
    PANEL_OUTPUT,
    PANEL_COUNT
} Panel;

typedef struct Pause {
    int64_t time_ns;
    int64_t total_ns; /* with those before it */
} Pause;

typedef struct Top {
    View view;
    int64_t now_ns;
    bool follows; /* the end of a growing trace */
    bool plays;
    int speed; /* an index into the ladder of 1, 2, 5, 10 and so on, like the next */
    int zoom;
    bool sorts_by_load;

    Strips *strips;
    GPtrArray *threads; /* of TraceThread: the rows */
    const TraceThread *highlighted;
    int64_t cursor;
    int64_t first;
    int page_rows;
    int name_width;

    Pulse pulse;
    bool pulse_lags;   /* it is still that from before a jump */
    IdMap last_misses; /* by thread: 1 + the latest missed deadline that has been seen */
    GArray *pauses;
    guint panel_rows[PANEL_COUNT]; /* the most that each has needed, so that the layout keeps still */
    GPtrArray *output;             /* the program's last lines */
    int64_t output_bytes;

    /* top.c's own. */
    bool is_stale;
    bool pulse_is_stale;
    int64_t played_us;
    int64_t frame_due_us;
    int64_t pulse_due_us;
    unsigned growths_seen;
    unsigned choices_seen;
    unsigned pauses_growths;
    int width_seen;
} Top;

View *top_new(Display *display);
void top_free(View *view);

Spot top_spot(const View *view);
void top_go_to(View *view, Spot spot);

/* Whether it is in front, and will change by itself. */
bool top_is_changing(const View *view);

/* A thread that lasts to the end of the trace is shown there as it last was. */
static inline bool top_shows_alive(const Top *top, const TraceThread *thread) {
    return thread->end_ns > top->now_ns || thread->record.ending == THREAD_RUNNING;
}

/* Trace time for each second of playing. */
double top_speed(const Top *top);

void top_draw(View *view, Canvas *canvas, GString *place);

/* The rows that the panels would like, and their drawing in as many as they get. */
int top_panel_rows(const Top *top);
void top_draw_panels(const Top *top, Canvas *canvas, int first_row, int rows);
void top_draw_cost(const Top *top, Pen pen);

/* Reads the last lines that the program wrote, without their escape sequences. Says whether there are new
 * ones. */
bool top_read_output(Top *top);

#endif
