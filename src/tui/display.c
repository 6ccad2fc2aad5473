/* The loop of keys, news and drawing, and the requests that both main views have. */
#include "model/units.h"
#include "store/follow.h"
#include "tui/pager.h"
#include "tui/top.h"

enum {
    TICK_MS = 40,
    NEWS_EVERY_US = 85000, /* a busy recording writes far more often than anyone can read */
    IDLE_TICK_MS = 250,
    BUSY_SHOWN_EVERY_US = 150000,
    DEFAULT_STEP_NS = 50000000,
    LARGEST_COUNT = 1000000000,
    PRINTED_WIDTH = 120,
    MOST_PRINTED_ROWS = 200
};

typedef enum Request {
    REQUEST_PAUSE,
    REQUEST_STEP,
    REQUEST_SET_STEP,
    REQUEST_SNAPSHOT,
    REQUEST_PICK,
    REQUEST_SWITCH,
    REQUEST_REPAINT,
    REQUEST_HELP,
    REQUEST_QUIT
} Request;

static const Binding bindings[] = {
    {.help = "Steering a recording in progress"},
    {"P", REQUEST_PAUSE, "pause the program, or resume it"},
    {"s", REQUEST_STEP, "run it for one step, and pause"},
    {"S", REQUEST_SET_STEP, "choose the length of a step, and take one"},
    {"W", REQUEST_SNAPSHOT, "save what the ring holds (weft record --ring)"},
    {.help = "Everywhere"},
    {"t", REQUEST_PICK, "pick threads, ranks or CPUs"},
    {"Tab", REQUEST_SWITCH, "go between the log and the dashboard, at this time"},
    {"r ^L ^R", REQUEST_REPAINT, "repaint the screen"},
    {"h H F1", REQUEST_HELP, "this help"},
    {"q Q", REQUEST_QUIT, "quit; a recording goes on"},
    {0},
};

/* The request of a key, or -1. */
static int binding_request(const Binding *binding, const Key *key) {
    for (; binding->keys || binding->help; binding++) {
        g_auto(GStrv) names = g_strsplit(binding->keys ?: "", " ", -1);
        if (g_strv_contains((const char *const *)names, key->name))
            return binding->request;
    }
    return -1;
}

void display_remark(Display *display, Ink ink, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_free(display->remark);
    display->remark = g_strdup_vprintf(format, args);
    display->remark_ink = ink;
    va_end(args);
}

static void select_threads(Display *display) {
    g_clear_pointer(&display->selection.threads, g_ptr_array_unref);
    display->selection.threads = choice_threads(&display->choice, display->trace);
}

bool display_choose(Display *display, ChoiceKind kind, const char *list) {
    g_autoptr(GError) error = NULL;
    if (!choice_set(&display->choice, display->trace, kind, list, &error)) {
        display_complain(display, "%.*s", (int)strcspn(error->message, ";"), error->message);
        return false;
    }
    select_threads(display);
    g_free(display->cpus);
    display->cpus = choice_cpus(&display->choice);
    display->choices++;
    return true;
}

void display_choose_all(Display *display) {
    for (ChoiceKind kind = 0; kind < CHOICE_KIND_COUNT; kind++)
        display_choose(display, kind, NULL);
}

void display_toggle_only(Display *display, const TraceThread *thread) {
    g_autofree char *list = thread ? g_strdup_printf("%u", thread->id) : NULL;
    display_choose(display, CHOICE_THREADS,
                   g_strcmp0(list, display->choice.lists[CHOICE_THREADS]) != 0 ? list : NULL);
}

static bool take_answers(Display *display) {
    const RemoteNews *run = &display->run;
    if (!display->remote || !remote_take_news(display->remote, &display->run))
        return false;
    if (run->answered != ORDER_STATUS && *run->failure)
        display_complain(display, "%s", run->failure);
    else if (run->answered == ORDER_SNAPSHOT)
        display_remark(display, INK_BOLD, "Everything so far is in %s.", display->trace->path);
    return true;
}

/* Says whether the screen may look different. */
static bool take_news(Display *display) {
    bool has_news = take_answers(display);
    int64_t now_us = g_get_monotonic_time();
    if (now_us < display->news_due_us || !trace_has_news(display->trace) || !trace_follow(display->trace))
        return has_news;
    display->news_due_us = now_us + NEWS_EVERY_US;
    select_threads(display);
    display->growths++;
    lulls_clear(&display->lulls);
    if (!display_is_live(display)) {
        g_clear_pointer(&display->remote, remote_free);
        display->run = (RemoteNews){0};
        display->is_over |= display->output_fd >= 0;
    }
    return true;
}

static bool update(Display *display) {
    View *view = display->view;
    display->busy_shown_us = g_get_monotonic_time();
    return view->type->update && view->type->update(view);
}

static Canvas *draw(Display *display) {
    Canvas *canvas = screen_canvas();
    g_autoptr(GString) place = g_string_new(NULL);
    display->view->type->draw(display->view, canvas, place);
    status_draw(display, canvas, place->str);
    return canvas;
}

static void measure(Display *display, const Canvas *canvas) {
    display->rows = MAX(canvas->height - 2, 1);
    display->width = canvas->width;
}

/* The row for remarks, blanked. */
static Pen take_remark_row(Canvas *canvas) {
    Pen pen = canvas_row(canvas, MAX(canvas->height - 2, 0));
    Pen eraser = pen;
    pen_printf(&eraser, INK_PLAIN, "%*s", canvas->width, "");
    return pen;
}

static void show(Display *display, const char *typed) {
    Canvas *canvas = draw(display);
    if (!typed && !display->remark) {
        screen_show(NULL);
        return;
    }
    Pen pen = take_remark_row(canvas);
    if (typed)
        pen.column = MIN(canvas->width - 1 - text_width(typed), 0);
    pen_put(&pen, typed ? INK_PLAIN : display->remark_ink, typed ?: display->remark);
    screen_show(typed ? &pen : NULL);
}

/* Keeps the screen up to date until a key comes. `typed` is the text of a prompt, or null. */
static Key next_key(Display *display, const char *typed) {
    for (bool is_stale = true; !display->is_over; is_stale = take_news(display)) {
        if (is_stale)
            measure(display, screen_canvas());
        bool moves = update(display);
        Key key = screen_key(0);
        if (!*key.name && (is_stale || moves))
            show(display, typed);
        if (!*key.name)
            key = screen_key(display_is_live(display) || top_is_changing(display->top) ? TICK_MS
                                                                                       : IDLE_TICK_MS);
        display->is_over = key_is(&key, KEY_NAME_HANG_UP);
        if (*key.name)
            return key;
    }
    return (Key){KEY_NAME_HANG_UP};
}

bool display_goes_on(Display *display, const char *doing, int64_t time_ns) {
    int64_t now_us = g_get_monotonic_time();
    if (now_us - display->busy_shown_us < BUSY_SHOWN_EVERY_US)
        return true;
    display->busy_shown_us = now_us;
    Pen pen = take_remark_row(draw(display));
    pen_printf(&pen, INK_BOLD, "%s at %s… Esc stops", doing, clock_text(time_ns).text);
    screen_show(NULL);
    return !screen_is_interrupted();
}

static void edit(GString *text, const Key *key) {
    size_t length = text->len;
    if (key_is(key, "Backspace")) {
        length = (size_t)((g_utf8_find_prev_char(text->str, text->str + length) ?: text->str) - text->str);
    } else if (key_is(key, "^W")) {
        while (length > 0 && text->str[--length] != ' ')
            continue;
    } else if (key_is(key, "^U")) {
        length = 0;
    }
    g_string_truncate(text, length);
    if (key_is(key, "Space") || g_utf8_strlen(key->name, -1) == 1)
        g_string_append(text, key_is(key, "Space") ? " " : key->name);
}

char *display_ask(Display *display, const char *label) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (;;) {
        g_autofree char *typed = g_strconcat(label, text->str, NULL);
        Key key = next_key(display, typed);
        display->busy_shown_us = g_get_monotonic_time();
        if (key_is(&key, "Enter"))
            return g_strdup(text->str);
        if (display->is_over || key_is(&key, "Esc") || key_is(&key, "^C") || key_is(&key, "^G") ||
            (key_is(&key, "Backspace") && text->len == 0))
            return NULL;
        edit(text, &key);
    }
}

Key display_ask_key(Display *display, const char *label) {
    Key key;
    do
        key = next_key(display, label);
    while (key_is(&key, KEY_NAME_RESIZE));
    return key;
}

bool display_ask_time(Display *display, int64_t *ns) {
    g_autofree char *text = display_ask(display, "Go to time (1.5s, 00:01:02.5, +20ms): ");
    if (!text || !*g_strstrip(text))
        return false;
    int sign = (*text == '+') - (*text == '-');
    int64_t given_ns;
    if (!time_parse(text + ABS(sign), &given_ns, NULL)) {
        display_complain(display, "'%s' is not a time; write it as in 1.5s, 250ms or 00:01:02.5", text);
        return false;
    }
    *ns = CLAMP(sign ? *ns + sign * given_ns : given_ns, display->selection.from_ns, display_end_ns(display));
    return true;
}

static bool ask_step(Display *display) {
    g_autofree char *label = g_strdup_printf("Run for (%s): ", duration_text(display->step_ns).text);
    g_autofree char *text = display_ask(display, label);
    int64_t step_ns = display->step_ns;
    if (text && *text && (!duration_parse(text, &step_ns, NULL) || step_ns == 0)) {
        display_complain(display, "'%s' is not a length of time; write it as in 50ms or 2s", text);
        return false;
    }
    display->step_ns = step_ns;
    return text != NULL;
}

static void steer(Display *display, Request request) {
    if (display->remote && request == REQUEST_SET_STEP && !ask_step(display))
        return;
    if (!display->remote) {
        display_complain(display, "The recording is over, so there is nothing to steer.");
        return;
    }
    Order toggle = display->run.status.state == RUN_PAUSED ? ORDER_RESUME : ORDER_PAUSE;
    remote_send(display->remote,
                request == REQUEST_PAUSE      ? toggle
                : request == REQUEST_SNAPSHOT ? ORDER_SNAPSHOT
                                              : ORDER_START_STEP,
                display->step_ns);
}

void display_switch_views(Display *display) {
    if (display->view == display->top) {
        display->view = display->pager;
        pager_go_to(display->pager, top_spot(display->top));
    } else {
        display->view = display->top;
        top_go_to(display->top, pager_spot(display->pager));
    }
}

static void act(Display *display, Request request) {
    if (request == REQUEST_PICK)
        pick_threads(display);
    else if (request == REQUEST_SWITCH)
        display_switch_views(display);
    else if (request == REQUEST_REPAINT)
        screen_repaint();
    else if (request == REQUEST_HELP)
        help_show(display, display->view->type->bindings, bindings);
    else if (request == REQUEST_QUIT)
        display->is_over = true;
    else
        steer(display, request);
}

static void take_key(Display *display, const Key *key) {
    if (key_is(key, KEY_NAME_RESIZE) || display->is_over)
        return;
    View *view = display->view;
    int64_t count = display->count;
    g_clear_pointer(&display->remark, g_free);
    display->busy_shown_us = g_get_monotonic_time();
    display->count = -1;
    int own = binding_request(view->type->bindings, key);
    int shared = view->type->is_main ? binding_request(bindings, key) : -1;
    if (g_ascii_isdigit(*key->name)) {
        display->count = MIN(MAX(count, 0) * 10 + (*key->name - '0'), LARGEST_COUNT);
        display_remark(display, INK_PLAIN, ":%d", (int)display->count);
    } else if (own >= 0) {
        view->type->act(view, own, count);
    } else if (shared >= 0) {
        act(display, (Request)shared);
    } else if (view->type->is_main) {
        display_remark(display, INK_PLAIN, "The key %s does nothing here; h lists those that do.", key->name);
    }
}

void display_run(Display *display, View *view) {
    View *behind = display->view;
    display->view = view;
    while (!display->is_over && !view->is_closed) {
        Key key = next_key(display, NULL);
        take_key(display, &key);
    }
    display->view = behind;
}

static void display_init(Display *display, const TuiOptions *options) {
    *display = (Display){options->trace,
                         {options->from_ns, options->to_ns, NULL},
                         .output_fd = options->output_fd,
                         .step_ns = DEFAULT_STEP_NS,
                         .count = -1};
    for (ChoiceKind kind = 0; kind < CHOICE_KIND_COUNT; kind++)
        display->choice.lists[kind] = g_strdup(options->choice->lists[kind]);
    display->cpus = choice_cpus(&display->choice);
    select_threads(display);
    display->pager = pager_new(display, options);
    display->top = top_new(display);
}

static void display_clear(Display *display) {
    pager_free(display->pager);
    top_free(display->top);
    g_clear_pointer(&display->remote, remote_free);
    g_ptr_array_unref(display->selection.threads);
    choice_clear(&display->choice);
    lulls_clear(&display->lulls);
    g_free(display->cpus);
    g_free(display->remark);
}

bool tui_run(const TuiOptions *options) {
    if (!screen_open())
        return false;
    Display display;
    display_init(&display, options);
    if (display_is_live(&display))
        display.remote = remote_new(options->trace->path);
    display.is_over = options->output_fd >= 0 && !display_is_live(&display);
    display_run(&display, options->starts_with_top ? display.top : display.pager);
    display_clear(&display);
    screen_close();
    return true;
}

void tui_print_top(const TuiOptions *options, FILE *out) {
    Display display;
    display_init(&display, options);
    g_auto(Canvas) canvas = {0};
    canvas_reset(&canvas, PRINTED_WIDTH, MOST_PRINTED_ROWS);
    measure(&display, &canvas);
    top_go_to(display.top, (Spot){.time_ns = display_end_ns(&display)});
    display.top->type->update(display.top);
    g_autoptr(GString) place = g_string_new(NULL);
    display.top->type->draw(display.top, &canvas, place);
    canvas_print(&canvas, out);
    display_clear(&display);
}
