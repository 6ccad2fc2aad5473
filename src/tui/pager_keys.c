/* What the pager's keys do. */
#include "analysis/events/states.h"
#include "analysis/log/log_cause.h"
#include "model/units.h"
#include "tui/list_keys.h"
#include "tui/pager.h"

typedef enum Request {
    REQUEST_SCROLL_DOWN = MOVE_COUNT,
    REQUEST_SCROLL_UP,
    REQUEST_LEFT,
    REQUEST_RIGHT,
    REQUEST_START,
    REQUEST_END,
    REQUEST_PERCENT,
    REQUEST_TIME,
    REQUEST_FOLLOW,
    REQUEST_SEARCH_DOWN,
    REQUEST_SEARCH_UP,
    REQUEST_NEXT,
    REQUEST_PREVIOUS,
    REQUEST_CAUSE,
    REQUEST_BACK,
    REQUEST_SET_MARK,
    REQUEST_GO_TO_MARK,
    REQUEST_CALM,
    REQUEST_FILTER,
    REQUEST_KINDS,
    REQUEST_SCHEDULER,
    REQUEST_ONLY,
    REQUEST_ALL,
    REQUEST_COLUMNS,
    REQUEST_DETAILS
} Request;

static const Binding bindings[] = {
    {.help = "Moving"},
    MOVE_BINDINGS,
    {"Space", MOVE_PAGE_DOWN, "forward a page"},
    {"e Enter ^E", REQUEST_SCROLL_DOWN, "scroll down a line"},
    {"y ^Y", REQUEST_SCROLL_UP, "scroll up a line"},
    {"Left", REQUEST_LEFT, "scroll the text sideways"},
    {"Right", REQUEST_RIGHT, "and the other way"},
    {"g < Home", REQUEST_START, "to the start, or with a number to that line"},
    {"G > End", REQUEST_END, "to the end"},
    {"p %", REQUEST_PERCENT, "to a percentage of the run's time, as in 50p"},
    {"@ :", REQUEST_TIME, "to a time, or by one: 1.5s, +20ms"},
    {"F", REQUEST_FOLLOW, "follow the end of a growing trace, until the next move"},
    {.help = "Finding"},
    {"/", REQUEST_SEARCH_DOWN, "search forward for a text or a regular expression"},
    {"?", REQUEST_SEARCH_UP, "search backward"},
    {"n", REQUEST_NEXT, "search again"},
    {"N", REQUEST_PREVIOUS, "search again, the other way"},
    {"c", REQUEST_CAUSE, "to the cause of this wait, receive, wake-up or start"},
    {"Backspace ^O", REQUEST_BACK, "back to where the last jump began"},
    {"m", REQUEST_SET_MARK, "mark this line with the next letter typed"},
    {"'", REQUEST_GO_TO_MARK, "to the mark of the next letter; '' goes back"},
    {"Esc ^C", REQUEST_CALM, "stop searching, following or highlighting"},
    {.help = "What is shown"},
    {"&", REQUEST_FILTER, "only lines that match a text; with ! first, the others"},
    {"K", REQUEST_KINDS, "pick kinds of line"},
    {"x", REQUEST_SCHEDULER, "the scheduler's lines, on or off"},
    {"o", REQUEST_ONLY, "only this line's thread, or all again"},
    {"a", REQUEST_ALL, "all threads and the usual kinds, without a filter"},
    {"|", REQUEST_COLUMNS, "merged, or in columns by thread, rank or CPU"},
    {"= ^G", REQUEST_DETAILS, "this line's exact time, thread and process"},
    {0},
};

static void leave_trail(Pager *pager) {
    LineId here = pager_here(pager);
    g_array_append_val(pager->trail, here);
}

static void go_back(Pager *pager) {
    GArray *trail = pager->trail;
    if (trail->len == 0) {
        display_complain(pager->view.display, "There is no jump to go back from.");
        return;
    }
    LineId id = g_array_index(trail, LineId, trail->len - 1);
    g_array_set_size(trail, trail->len - 1);
    pager_jump(pager, id);
}

static void go_to_time(Pager *pager, int64_t time_ns) {
    leave_trail(pager);
    pager_show(pager, (LineId){.time_ns = time_ns}, 0);
}

/* Looks among the lines at hand, and then beyond them. */
static bool find_match(Pager *pager, bool upwards, LineId *id) {
    const Sheet *sheet = &pager->sheet;
    const Line *line;
    for (int64_t index = pager->cursor; (line = sheet_line(sheet, index += upwards ? -1 : 1));) {
        if (pattern_matches(pager->search, line->text))
            break;
    }
    g_auto(Sheet) beyond = {sheet->display, sheet->kinds, .filter = sheet->filter, .sought = pager->search};
    sheet_reset(&beyond, upwards ? sheet->from_ns : sheet->to_ns + 1);
    if (!line && upwards) {
        line = sheet_line(&beyond, (int64_t)sheet_read_up(&beyond, 1) - 1);
    } else if (!line) {
        sheet_read_down(&beyond, 1);
        line = sheet_line(&beyond, 0);
    }
    if (line)
        *id = line->id;
    else if (beyond.was_interrupted)
        display_remark(sheet->display, INK_BOLD, "The search was stopped.");
    else
        display_complain(sheet->display, "No line %s this one matches '%s'.", upwards ? "before" : "after",
                         pager->search->text);
    return line != NULL;
}

static void search_again(Pager *pager, bool upwards, int64_t count) {
    if (!pager->search) {
        display_complain(pager->view.display, "There is no search to repeat; / starts one.");
        return;
    }
    pager->highlights = true;
    LineId id;
    for (int64_t done = 0; done < MAX(count, 1) && find_match(pager, upwards, &id); done++) {
        if (done == 0)
            leave_trail(pager);
        pager_jump(pager, id);
        if (!display_goes_on(pager->view.display, "Searching", id.time_ns))
            break;
    }
}

static void search(Pager *pager, bool upwards, int64_t count) {
    g_autofree char *text = display_ask(pager->view.display, upwards ? "?" : "/");
    if (!text)
        return;
    if (*text) {
        g_clear_pointer(&pager->search, pattern_free);
        pager->search = pattern_new(text);
    }
    search_again(pager, pager->searches_up = upwards, count);
}

static void set_filter(Pager *pager, const char *text) {
    g_clear_pointer(&pager->sheet.filter, pattern_free);
    pager->sheet.filter = pattern_new(text);
}

/* The line is read by itself, since filling a page through a filter can take long. */
static bool lift_filters(Pager *pager, const LineId *id) {
    Display *display = pager->view.display;
    g_auto(Sheet) probe = {display, .kinds = pager->sheet.kinds};
    sheet_reset(&probe, id->time_ns);
    sheet_read_down(&probe, 1);
    const Line *line = sheet_line(&probe, sheet_find(&probe, id));
    bool is_there = line && line_ids_equal(&line->id, id);
    bool lifts_cpus = !is_there && display->cpus;
    bool lifts_text = pager->sheet.filter && !(is_there && pattern_matches(pager->sheet.filter, line->text));
    if (lifts_cpus)
        display_choose(display, CHOICE_CPUS, NULL);
    if (lifts_text)
        set_filter(pager, NULL);
    return lifts_cpus || lifts_text;
}

/* Lifts whatever hides a line, and no more. Says whether there was anything. */
static bool reveal(Pager *pager, LineId id) {
    Display *display = pager->view.display;
    LogKinds kinds = pager->sheet.kinds;
    pager->sheet.kinds |= 1U << (id.kind == LINE_EVENT ? log_kind_of(id.op) : KIND_THREADS);
    bool was_hidden = !selection_has_thread(&display->selection, id.thread->id);
    if (was_hidden && display->choice.lists[CHOICE_THREADS]) {
        g_autofree char *list =
            g_strdup_printf("%s,%u", display->choice.lists[CHOICE_THREADS], id.thread->id);
        display_choose(display, CHOICE_THREADS, list);
    }
    if (!selection_has_thread(&display->selection, id.thread->id))
        display_choose(display, CHOICE_RANKS, NULL);
    was_hidden |= kinds != pager->sheet.kinds;
    was_hidden |= lift_filters(pager, &id);
    if (was_hidden)
        pager_show(pager, id, pager_rows(pager) / 3);
    else
        pager_jump(pager, id);
    return was_hidden;
}

static void go_to_cause(Pager *pager) {
    Display *display = pager->view.display;
    LineId effect = pager_here(pager);
    LineCause cause;
    g_autoptr(GError) error = NULL;
    if (!effect.thread)
        effect.kind = LINE_GAP;
    if (!line_cause(display->trace, &effect, &cause, &error)) {
        display_complain(display, "%s", error->message);
    } else if (cause.line.time_ns < display->selection.from_ns ||
               cause.line.time_ns > display->selection.to_ns) {
        display_complain(display, "The cause is on thread %u at %s, outside --from and --to.",
                         cause.line.thread->id, clock_text(cause.line.time_ns).text);
    } else {
        leave_trail(pager);
        bool was_hidden = reveal(pager, cause.line);
        display_remark(display, INK_BOLD, "%s, %s earlier%s. Backspace goes back.",
                       cause.is_certain ? "The cause" : "The likely cause",
                       duration_text(MAX(cause.effect_ns - cause.line.time_ns, 0)).text,
                       was_hidden ? ", was hidden until now" : "");
    }
}

static void use_mark(Pager *pager, bool sets) {
    Display *display = pager->view.display;
    Key key = display_ask_key(display, sets ? "Mark with the letter: " : "Go to the mark: ");
    LineId *mark = g_ascii_islower(*key.name) ? &pager->marks[*key.name - 'a'] : NULL;
    if (mark && sets) {
        *mark = pager_here(pager);
    } else if (mark && (mark->thread || mark->time_ns)) {
        leave_trail(pager);
        pager_jump(pager, *mark);
    } else if (key_is(&key, "'") && !sets) {
        go_back(pager);
    } else if (!key_is(&key, "Esc")) {
        display_complain(display, mark ? "No line has that mark." : "A mark is a letter from a to z.");
    }
}

bool tui_has_columns(const Trace *trace, Columns columns) {
    for (guint i = 0; columns == COLUMNS_OF_RANKS && i < trace->threads->len; i++) {
        if (((const TraceThread *)trace->threads->pdata[i])->record.rank >= 0)
            return true;
    }
    return columns == COLUMNS_OF_CPUS ? scheduler_access(trace) != SCHEDULER_OFF
                                      : columns != COLUMNS_OF_RANKS;
}

static void show_details(const Pager *pager) {
    LineId here = pager_here(pager);
    if (here.thread)
        display_remark(pager->view.display, INK_BOLD, "At %s ns: thread %u, tid %d, of %s, pid %d%s%s",
                       count_text(here.time_ns).text, here.thread->id, (int)here.thread->record.tid,
                       here.thread->process->name, (int)here.thread->process->pid,
                       *here.thread->process->host ? ", on " : "", here.thread->process->host);
}

static void change_contents(Pager *pager, Request request) {
    Display *display = pager->view.display;
    Sheet *sheet = &pager->sheet;
    if (request == REQUEST_FILTER) {
        g_autofree char *text = display_ask(display, "&");
        if (text)
            set_filter(pager, text);
    } else if (request == REQUEST_KINDS) {
        pick_kinds(display, &sheet->kinds);
    } else if (request == REQUEST_SCHEDULER && scheduler_access(display->trace) == SCHEDULER_OFF) {
        display_complain(display, "This trace has no events of the scheduler.");
    } else if (request == REQUEST_SCHEDULER) {
        sheet->kinds = (sheet->kinds ^ 1U << KIND_SCHEDULER) ?: KINDS_USUAL;
    } else if (request == REQUEST_ONLY) {
        display_toggle_only(display, pager_here(pager).thread);
    } else if (request == REQUEST_ALL) {
        display_choose_all(display);
        set_filter(pager, NULL);
        sheet->kinds = KINDS_USUAL;
    } else {
        do
            pager->columns = (pager->columns + 1) % COLUMNS_COUNT;
        while (!tui_has_columns(display->trace, pager->columns));
        sheet->tells_cpus = pager->columns == COLUMNS_OF_CPUS;
    }
    pager_reread(pager);
}

static void go_somewhere(Pager *pager, Request request, int64_t count) {
    Display *display = pager->view.display;
    int64_t time_ns = pager_here(pager).time_ns;
    if (request == REQUEST_PERCENT) {
        go_to_time(pager, display_time_at(display, count));
    } else if (request == REQUEST_TIME) {
        if (display_ask_time(display, &time_ns))
            go_to_time(pager, time_ns);
    } else if (request == REQUEST_START || (request == REQUEST_END && count > 0)) {
        go_to_time(pager, display->selection.from_ns);
        pager_move(pager, MAX(count - 1, 0), true);
    } else {
        leave_trail(pager);
        pager_show_end(pager);
        pager->follows = request == REQUEST_FOLLOW && display_is_live(display);
    }
}

static void find(Pager *pager, Request request, int64_t count) {
    if (request == REQUEST_SEARCH_DOWN || request == REQUEST_SEARCH_UP)
        search(pager, request == REQUEST_SEARCH_UP, count);
    else if (request == REQUEST_NEXT || request == REQUEST_PREVIOUS)
        search_again(pager, pager->searches_up != (request == REQUEST_PREVIOUS), count);
    else if (request == REQUEST_CAUSE)
        go_to_cause(pager);
    else if (request == REQUEST_BACK)
        go_back(pager);
    else if (request == REQUEST_CALM)
        pager->highlights = false;
    else
        use_mark(pager, request == REQUEST_SET_MARK);
}

static void act(View *view, int request, int64_t count) {
    Pager *pager = (Pager *)view;
    bool is_sideways = request == REQUEST_LEFT || request == REQUEST_RIGHT;
    pager->sheet.was_interrupted = false;
    pager->follows &= is_sideways || request >= REQUEST_FILTER;
    if (request < MOVE_COUNT) {
        pager_move(pager, move_distance((Move)request, count, pager_rows(pager)), request > MOVE_UP);
    } else if (request <= REQUEST_SCROLL_UP) {
        pager_move(pager, MAX(count, 1) * (request == REQUEST_SCROLL_UP ? -1 : 1), true);
    } else if (is_sideways) {
        int64_t columns = count > 0 ? count : MAX(view->display->width / 4, 1);
        pager->shift =
            (int)CLAMP(pager->shift + (request == REQUEST_LEFT ? -columns : columns), 0, INT16_MAX);
    } else if (request <= REQUEST_FOLLOW) {
        go_somewhere(pager, (Request)request, count);
    } else if (request <= REQUEST_CALM) {
        find(pager, (Request)request, count);
    } else if (request <= REQUEST_COLUMNS) {
        change_contents(pager, (Request)request);
    } else {
        show_details(pager);
    }
    pager->choices_seen = view->display->choices;
}

static const char *hints(const View *view) {
    return display_is_live(view->display) && !((const Pager *)view)->follows
               ? "F follow,/ search,c cause,t threads,| columns,& filter,K kinds,@ time,Tab top"
               : "/ search,c cause,t threads,| columns,& filter,K kinds,@ time,Tab top";
}

const ViewType pager_type = {bindings, true, hints, pager_draw, act, pager_update};
