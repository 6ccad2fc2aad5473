/* What the displays share. A view is a table of callbacks, and keys map to its named requests. The display
 * runs one view at a time, keeps the trace up to date, and owns the last two rows: one for remarks, and the
 * status line. */
#ifndef WEFT_TUI_VIEW_H
#define WEFT_TUI_VIEW_H

#include "analysis/events/choice.h"
#include "store/lulls.h"
#include "tui/remote.h"
#include "tui/screen.h"
#include "tui/tui.h"

typedef struct View View;

/* Where a view is, for the other to go there. */
typedef struct Spot {
    int64_t time_ns;
    const TraceThread *thread; /* or null */
    bool is_live;              /* it keeps to the end of a growing trace */
} Spot;

/* A list of them ends with a zeroed one. */
typedef struct Binding {
    const char *keys; /* names, parted by spaces; null for a heading */
    int request;
    const char *help;
} Binding;

typedef struct ViewType {
    const Binding *bindings;
    bool is_main; /* the display's own keys work in it too */

    /* The keys that the status line suggests, the most useful first and parted by commas. */
    const char *(*hints)(const View *view);

    /* Fills the rows above the last two, may put a remark in the next, and says where it is for the status
     * line. */
    void (*draw)(View *view, Canvas *canvas, GString *place);

    /* `count` is the number that was typed before the key, or -1. */
    void (*act)(View *view, int request, int64_t count);

    /* Brings it up to date before each drawing and every few hundredths of a second. Says whether it looks
     * different. It may be null. */
    bool (*update)(View *view);
} ViewType;

typedef struct Display {
    Trace *trace;
    Selection selection; /* it owns the array of threads */
    Choice choice;
    bool *cpus;
    int output_fd;    /* the traced program's output so far, under `weft record --top`; otherwise -1 */
    unsigned growths; /* times that the trace has changed */
    unsigned choices; /* and that the choice has */
    Lulls lulls;
    int rows; /* that a view may fill */
    int width;
    View *pager;
    View *top;
    View *view; /* the one in front */
    bool is_over;

    Remote *remote; /* null unless the trace was growing */
    RemoteNews run;
    int64_t step_ns;

    char *remark;
    Ink remark_ink;
    int64_t count;
    int64_t news_due_us;
    int64_t busy_shown_us; /* when the present request began, or last showed its progress */
} Display;

struct View {
    const ViewType *type;
    Display *display;
    bool is_closed;
};

/* Shows a view in front of the present one, until it is closed. */
void display_run(Display *display, View *view);

/* From the log to the dashboard, or back. */
void display_switch_views(Display *display);

/* A remark stays until the next key. */
void display_remark(Display *display, Ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define display_complain(display, ...) display_remark(display, INK_RED | INK_BOLD, __VA_ARGS__)

/* Reads a line on the row for remarks. Null if it was called off. */
char *display_ask(Display *display, const char *label);

Key display_ask_key(Display *display, const char *label);

/* Asks for a time, which may be relative to `ns`. */
bool display_ask_time(Display *display, int64_t *ns);

/* For long work to call now and then. It shows the progress, and says whether the user still wants the
 * result. */
bool display_goes_on(Display *display, const char *doing, int64_t time_ns);

/* Says why not, if the list is wrong. Null chooses all. */
bool display_choose(Display *display, ChoiceKind kind, const char *list);

void display_choose_all(Display *display);

/* Chooses one thread alone, or all if it is alone already. */
void display_toggle_only(Display *display, const TraceThread *thread);

/* The end of the window, within the trace. */
static inline int64_t display_end_ns(const Display *display) {
    return MAX(MIN(display->selection.to_ns, display->trace->end_ns), display->selection.from_ns);
}

static inline int64_t display_time_at(const Display *display, int64_t percent) {
    int64_t from_ns = display->selection.from_ns;
    return from_ns + (int64_t)((__int128)(display_end_ns(display) - from_ns) * CLAMP(percent, 0, 100) / 100);
}

static inline bool display_is_live(const Display *display) {
    return display->trace->ending == TRACE_GROWING;
}

/* status.c */
void status_draw(const Display *display, Canvas *canvas, const char *place);
/* As in "40% of 2.5 s". */
void status_append_progress(const Display *display, GString *out, int64_t time_ns);

/* The lists that are chosen, each after two spaces. To be freed. */
char *status_choice_text(const Display *display);

int status_id_width(const Trace *trace);

/* A thread's id, rank and name, in its colour. */
void status_put_thread(Pen *pen, const TraceThread *thread, int id_width, Ink flags);
int status_thread_width(const TraceThread *thread, int id_width);

/* help.c */
void help_show(Display *display, const Binding *own, const Binding *shared);

/* picker.c */
void pick_threads(Display *display);
void pick_kinds(Display *display, LogKinds *kinds);

#endif
