#include "tui/top.h"

#include "analysis/events/skips.h"
#include "model/search.h"
#include "store/follow.h"
#include "tui/list_keys.h"

#include <math.h>

enum {
    /* Rungs of the ladder, which starts at 1 and has three to each power of ten. */
    ZOOM_100_NS = 6,
    ZOOM_100_MS = 24,
    ZOOM_100_S = 33,
    SPEED_REAL = 18,
    SPEED_FASTEST = 27,

    SHORTEST_PLAYBACK_NS = 2000000000,
    USUAL_SLOTS = 30,
    MOST_SLOTS = 120,
    NARROWEST_NAME = 8,
    /* With more rows, a jump shows the threads first and the panels a frame later. */
    MOST_THREADS_AT_ONCE = 2000,
    FRAME_US = 80000,
    PULSE_US = 400000,
    /* Watching must not slow the program, so a display of a recording rests this many times as long as it
     * works. */
    REST_AFTER_FRAME = 40,
    REST_AFTER_PULSE = 300,
    LONGEST_REST_US = 5000000
};

typedef enum Request {
    REQUEST_PLAY = MOVE_COUNT,
    REQUEST_BACK,
    REQUEST_FORWARD,
    REQUEST_SLOT_BACK,
    REQUEST_SLOT_FORWARD,
    REQUEST_START,
    REQUEST_END,
    REQUEST_PERCENT,
    REQUEST_TIME,
    REQUEST_FASTER,
    REQUEST_SLOWER,
    REQUEST_ZOOM_IN,
    REQUEST_ZOOM_OUT,
    REQUEST_SORT,
    REQUEST_ONLY,
    REQUEST_ALL,
    REQUEST_LOG,
    REQUEST_INTERRUPT
} Request;

static const Binding bindings[] = {
    {.help = "Time"},
    {"Space", REQUEST_PLAY, "hold the picture, or play on; the program is not affected"},
    {"Left", REQUEST_BACK, "back ten slots"},
    {"Right", REQUEST_FORWARD, "forward ten slots"},
    {",", REQUEST_SLOT_BACK, "back one slot"},
    {".", REQUEST_SLOT_FORWARD, "forward one slot"},
    {"g < Home", REQUEST_START, "to the start"},
    {"G > End F", REQUEST_END, "to the end, and follow it if the trace grows"},
    {"p %", REQUEST_PERCENT, "to a percentage of the run's time, as in 50p"},
    {"@ :", REQUEST_TIME, "to a time, or by one: 1.5s, +20ms"},
    {"+ =", REQUEST_FASTER, "play faster"},
    {"-", REQUEST_SLOWER, "play slower"},
    {"]", REQUEST_ZOOM_IN, "zoom in: shorter slots"},
    {"[", REQUEST_ZOOM_OUT, "zoom out: longer slots"},
    {.help = "Threads"},
    MOVE_BINDINGS,
    {"Enter", REQUEST_LOG, "the log, at this thread and time"},
    {"l", REQUEST_SORT, "sort by load, or by id"},
    {"o", REQUEST_ONLY, "only this thread, or all again"},
    {"a", REQUEST_ALL, "all threads"},
    {"^C", REQUEST_INTERRUPT, NULL},
    {0},
};

static int64_t rung(int index) {
    static const int firsts[] = {1, 2, 5};
    return firsts[index % 3] * llround(pow(10, floor(index / 3.0)));
}

double top_speed(const Top *top) {
    return (double)rung(top->speed) / (double)rung(SPEED_REAL);
}

bool top_is_changing(const View *view) {
    const Top *top = (const Top *)view;
    return view->display->view == view && (top->plays || top->pulse_lags);
}

static int64_t last_ns(const Display *display) {
    return CLAMP(trace_whole_until(display->trace), display->selection.from_ns, display_end_ns(display));
}

static int compare_rows(const void *a, const void *b, void *data) {
    const Top *top = data;
    const TraceThread *first = *(const TraceThread *const *)a;
    const TraceThread *second = *(const TraceThread *const *)b;
    if (top_shows_alive(top, first) != top_shows_alive(top, second))
        return top_shows_alive(top, first) ? -1 : 1;
    if (!top_shows_alive(top, first))
        return COMPARE(second->end_ns, first->end_ns);
    double more = top->sorts_by_load ? strips_thread_load(top->strips, second, LOAD_SLOTS) -
                                           strips_thread_load(top->strips, first, LOAD_SLOTS)
                                     : 0;
    return COMPARE(more, 0);
}

/* The rows are the chosen threads that lived within the strips, and ran on a chosen CPU there. */
static void list_threads(Top *top) {
    const Display *display = top->view.display;
    g_ptr_array_set_size(top->threads, 0);
    for (guint i = 0; i < display->selection.threads->len; i++) {
        TraceThread *thread = display->selection.threads->pdata[i];
        if (thread->start_ns <= top->now_ns && thread->end_ns >= strips_slot_start(top->strips, 0) &&
            (!display->cpus ||
             choice_ran_on(display->trace, thread,
                           &(Selection){strips_slot_start(top->strips, 0), top->now_ns, NULL},
                           display->cpus)))
            g_ptr_array_add(top->threads, thread);
    }
    g_ptr_array_sort_with_data(top->threads, compare_rows, top);
    guint index;
    if (top->highlighted && g_ptr_array_find(top->threads, top->highlighted, &index))
        top->cursor = index;
    top->cursor = CLAMP(top->cursor, 0, MAX((int64_t)top->threads->len - 1, 0));
    for (guint i = 0; i < top->threads->len; i++) {
        int width = status_thread_width(top->threads->pdata[i], status_id_width(display->trace));
        top->name_width = MAX(top->name_width, width);
    }
}

static void find_pauses(Top *top) {
    g_autoptr(Analysis) analysis =
        analysis_new(top->view.display->trace, trace_whole(top->view.display->trace));
    const GArray *skips = skips_of(analysis);
    g_array_set_size(top->pauses, 0);
    for (guint i = 0; i < skips->len; i++) {
        const Skip *skip = &g_array_index(skips, Skip, i);
        if (skip->is_pause)
            g_array_append_vals(top->pauses, &(Pause){skip->time_ns, skip->paused_until_ns}, 1);
    }
}

/* The first counts however cool it is. */
static guint count_hot_locks(const Pulse *pulse) {
    guint count = MIN(pulse->locks->len, 1);
    while (count < pulse->locks->len &&
           g_array_index(pulse->locks, LockPulse, count).waited_ns * 200 >= pulse->length_ns)
        count++;
    return count;
}

static void take_pulse(Top *top) {
    const Display *display = top->view.display;
    Pulse *pulse = &top->pulse;
    if (!pulse->locks || top->pauses_growths != display->growths)
        find_pauses(top);
    top->pauses_growths = display->growths;
    pulse_clear(pulse);
    *pulse =
        pulse_take(display->trace, &(Selection){strips_slot_start(top->strips, 0), top->now_ns, top->threads},
                   LOAD_SLOTS * top->strips->slot_ns);
    for (guint i = 0; i < pulse->misses->len; i++) {
        const PulseMiss *miss = &g_array_index(pulse->misses, PulseMiss, i);
        *idmap_at(&top->last_misses, miss->thread->id) = (uint64_t)miss->deadline_ns + 1;
    }
    guint lengths[] = {[PANEL_DEADLINES] = pulse->tasks->len,
                       [PANEL_LOCKS] = count_hot_locks(pulse),
                       [PANEL_FLOWS] = pulse->flows->len};
    for (size_t panel = 0; panel < G_N_ELEMENTS(lengths); panel++)
        top->panel_rows[panel] = MAX(top->panel_rows[panel], lengths[panel]);
}

static void advance(Top *top, int64_t now_us) {
    const Display *display = top->view.display;
    int64_t end_ns = last_ns(display);
    if (top->plays)
        top->now_ns +=
            (int64_t)((double)MIN(now_us - top->played_us, G_USEC_PER_SEC) * 1000 * top_speed(top));
    top->played_us = now_us;
    top->follows |= top->plays && top->now_ns >= end_ns;
    top->plays &= !top->follows;
    if (top->follows)
        top->now_ns = MAX(end_ns, MIN(top->strips->now_ns, display_end_ns(display)));
    top->follows &= display_is_live(display);
}

static int64_t due_after(const Top *top, int64_t began_us, int64_t interval_us, int rest) {
    int64_t worked_us = g_get_monotonic_time() - began_us;
    int64_t rest_us = worked_us * (display_is_live(top->view.display) ? rest : 4);
    return began_us + CLAMP(rest_us, interval_us, MAX(LONGEST_REST_US, 4 * worked_us));
}

static bool update(View *view) {
    Top *top = (Top *)view;
    const Display *display = view->display;
    int64_t now_us = g_get_monotonic_time();
    bool at_once =
        top->is_stale || top->choices_seen != display->choices || top->width_seen != display->width;
    if (!at_once && now_us < top->frame_due_us)
        return false;
    advance(top, now_us);
    bool has_moved = at_once || top->now_ns != top->strips->now_ns || top->growths_seen != display->growths;
    if (has_moved) {
        int slots = (display->width - 2 * NARROWEST_NAME) * 2 / 5;
        strips_move(top->strips, top->now_ns, rung(top->zoom), CLAMP(slots, 1, MOST_SLOTS));
        list_threads(top);
        top->frame_due_us = due_after(top, now_us, FRAME_US, REST_AFTER_FRAME);
    }
    top->pulse_is_stale |= has_moved;
    bool is_still = !top->plays && !display_is_live(display);
    bool takes_pulse = top->pulse_is_stale && (at_once || is_still || now_us >= top->pulse_due_us);
    if (at_once && top->pulse.locks && top->threads->len > MOST_THREADS_AT_ONCE) {
        top->pulse_lags = true;
        top->frame_due_us = top->pulse_due_us = g_get_monotonic_time() + FRAME_US;
    } else if (takes_pulse) {
        now_us = g_get_monotonic_time();
        take_pulse(top);
        top->pulse_due_us = due_after(top, now_us, PULSE_US, REST_AFTER_PULSE);
        top->pulse_is_stale = top->pulse_lags = false;
    }
    top->is_stale = false;
    top->growths_seen = display->growths;
    top->choices_seen = display->choices;
    top->width_seen = display->width;
    return top_read_output(top) || has_moved || takes_pulse;
}

static void go_to(Top *top, int64_t time_ns) {
    const Display *display = top->view.display;
    top->now_ns = CLAMP(time_ns, display->selection.from_ns, last_ns(display));
    top->follows = false;
    top->played_us = g_get_monotonic_time();
    top->is_stale = true;
    idmap_clear(&top->last_misses);
}

Spot top_spot(const View *view) {
    const Top *top = (const Top *)view;
    return (Spot){top->now_ns, top->highlighted, top->follows};
}

void top_go_to(View *view, Spot spot) {
    Top *top = (Top *)view;
    go_to(top, spot.time_ns);
    top->highlighted = spot.thread;
    top->follows = spot.is_live;
    top->plays = false;
}

static void toggle_play(Top *top) {
    const Display *display = top->view.display;
    top->plays = !top->plays && !top->follows;
    top->follows = false;
    top->played_us = g_get_monotonic_time();
    if (top->plays && !display_is_live(display) && top->now_ns >= last_ns(display))
        go_to(top, 0);
}

static void travel(Top *top, Request request, int64_t count) {
    Display *display = top->view.display;
    int64_t time_ns = top->now_ns;
    if (request <= REQUEST_SLOT_FORWARD) {
        double slots = (double)MAX(count, 1) * (request <= REQUEST_FORWARD ? LOAD_SLOTS : 1);
        int64_t distance_ns = (int64_t)fmin(slots * (double)rung(top->zoom), (double)display_end_ns(display));
        top->plays &= request <= REQUEST_FORWARD;
        go_to(top, time_ns + (request == REQUEST_BACK || request == REQUEST_SLOT_BACK ? -distance_ns
                                                                                      : distance_ns));
    } else if (request == REQUEST_TIME) {
        if (display_ask_time(display, &time_ns))
            top_go_to(&top->view, (Spot){time_ns, top->highlighted, false});
    } else {
        go_to(top, display_time_at(display, request == REQUEST_END       ? 100
                                            : request == REQUEST_PERCENT ? count
                                                                         : 0));
        top->follows = request == REQUEST_END;
    }
}

static const TraceThread *thread_at_cursor(const Top *top) {
    return top->cursor < top->threads->len ? top->threads->pdata[top->cursor] : NULL;
}

static void adjust(Top *top, Request request) {
    Display *display = top->view.display;
    int speed = top->speed + (request == REQUEST_FASTER) - (request == REQUEST_SLOWER);
    int zoom = top->zoom + (request == REQUEST_ZOOM_OUT) - (request == REQUEST_ZOOM_IN);
    top->speed = CLAMP(speed, 0, SPEED_FASTEST);
    top->zoom = CLAMP(zoom, ZOOM_100_NS, ZOOM_100_S);
    top->sorts_by_load ^= request == REQUEST_SORT;
    if (request == REQUEST_ONLY)
        display_toggle_only(display, thread_at_cursor(top));
    if (request == REQUEST_ALL)
        display_choose_all(display);
    top->is_stale = true;
}

static void act(View *view, int request, int64_t count) {
    Top *top = (Top *)view;
    if (request < MOVE_COUNT) {
        int64_t cursor = top->cursor + (top->highlighted || request != MOVE_DOWN
                                            ? move_distance((Move)request, count, top->page_rows)
                                            : 0);
        top->cursor = CLAMP(cursor, 0, MAX((int64_t)top->threads->len - 1, 0));
        top->highlighted = thread_at_cursor(top);
    } else if (request == REQUEST_PLAY) {
        toggle_play(top);
    } else if (request <= REQUEST_TIME) {
        travel(top, (Request)request, count);
    } else if (request <= REQUEST_ALL) {
        adjust(top, (Request)request);
    } else if (request == REQUEST_LOG) {
        top->highlighted = thread_at_cursor(top);
        top->plays = top->follows = false;
        display_switch_views(view->display);
    } else {
        /* Under `weft record` the key is meant for the program, whose end ends the display. */
        view->display->is_over = view->display->output_fd < 0;
    }
}

static const char *hints(const View *view) {
    const Top *top = (const Top *)view;
    if (top->follows)
        return "Tab log,Space hold,[ ] zoom,t threads,l sort";
    if (display_is_live(view->display))
        return "F follow,Space play,←→ seek,Tab log,[ ] zoom,t threads";
    return top->plays ? "Space hold,←→ seek,+ - speed,[ ] zoom,Tab log,t threads"
                      : "Space play,←→ seek,[ ] zoom,Tab log,+ - speed,t threads";
}

/* A short run gets slots and a speed at which it can be seen. */
View *top_new(Display *display) {
    static const ViewType type = {bindings, true, hints, top_draw, act, update};
    bool is_live = display_is_live(display);
    Top *top = g_new(Top, 1);
    *top = (Top){{.type = &type, .display = display},
                 display->selection.from_ns,
                 .follows = is_live,
                 .plays = !is_live,
                 .speed = SPEED_REAL,
                 .zoom = ZOOM_100_MS,
                 .strips = strips_new(display->trace),
                 .threads = g_ptr_array_new(),
                 .name_width = NARROWEST_NAME,
                 .pauses = g_array_new(FALSE, FALSE, sizeof(Pause)),
                 .output = g_ptr_array_new_with_free_func(g_free),
                 .is_stale = true,
                 .played_us = g_get_monotonic_time()};
    int64_t length_ns = display_end_ns(display) - display->selection.from_ns;
    while (!is_live && length_ns > 0 && top->zoom > ZOOM_100_NS &&
           rung(top->zoom - 1) * USUAL_SLOTS >= length_ns)
        top->zoom--;
    while (!is_live && length_ns > 0 && top->speed > 0 &&
           (double)length_ns / top_speed(top) < SHORTEST_PLAYBACK_NS)
        top->speed--;
    return &top->view;
}

void top_free(View *view) {
    Top *top = (Top *)view;
    strips_free(top->strips);
    g_ptr_array_unref(top->threads);
    pulse_clear(&top->pulse);
    idmap_clear(&top->last_misses);
    g_array_unref(top->pauses);
    g_ptr_array_unref(top->output);
    g_free(top);
}
