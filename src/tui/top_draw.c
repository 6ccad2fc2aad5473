/* The dashboard's layout, its CPUs and its threads. */
#include "analysis/events/samples.h"

#include "analysis/events/states.h"
#include "model/units.h"
#include "store/names.h"
#include "tui/list_keys.h"
#include "tui/top.h"

enum {
    FEWEST_THREAD_ROWS = 6,
    GAUGE_WIDTH = 20,
    WAIT_WIDTH = 7,
    WIDE_SCREEN = 110,
    FRESH_SAMPLES = 10,
    /* Beyond this many, the holder of a lock is looked for only among the first. */
    MOST_THREADS_ASKED = 512
};

typedef struct Picture {
    Top *top;
    Trace *trace;
    Canvas *canvas;
    int name_width;
    IdMap holders; /* of each lock, once `has_holders` */
    bool has_holders;
} Picture;

static const char *bar_of(double share) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return bars[CLAMP((int)(share * 8 - 0.5), 0, 7)];
}

static Ink ink_of_occupation(Occupation occupation) {
    static const Ink inks[] = {INK_DIM, INK_RED, INK_CYAN, INK_DIM, INK_MAGENTA};
    return inks[occupation];
}

/* Being held up shows even in a slot that has some running, and idleness does not. */
static void put_slot(Pen *pen, Slot slot) {
    static const char *const waits[] = {"·", "×", "─", "·", "w"};
    float waiting = 1 - slot.running - slot.ready;
    bool is_held_up = slot.waiting == OCCUPIED_WITH_LOCK || slot.waiting == OCCUPIED_WITH_WEFT;
    float worst = MAX(slot.ready, is_held_up ? waiting : 0);
    Ink ink = worst < 0.25F ? INK_GREEN : worst == slot.ready ? INK_YELLOW : ink_of_occupation(slot.waiting);
    if (!slot.is_alive)
        pen->column++;
    else if (worst >= 0.25F && slot.running < 0.2F)
        pen_put(pen, ink, worst == slot.ready ? "░" : waits[slot.waiting]);
    else if (slot.running >= 0.02F)
        pen_put(pen, ink, bar_of(slot.running));
    else
        pen_put(pen, ink_of_occupation(slot.waiting), waits[slot.waiting]);
}

static void put_load(Pen *pen, double load) {
    g_autofree char *text = load < 0 ? g_strdup("") : g_strdup_printf("%.0f%%", load * 100);
    pen_right(pen, LOAD_WIDTH, load < 0.005 ? INK_DIM : INK_PLAIN, text);
}

static void put_mark(const Strips *strips, Pen strip, int64_t time_ns, Ink ink, const char *mark) {
    int64_t index = strips_index(strips, time_ns);
    strip.column = strip.start + (int)CLAMP(index, 0, strips->count);
    if (index >= 0 && time_ns <= strips->now_ns && pen_room(&strip) > 0)
        pen_put(&strip, ink, mark);
}

static void put_strip(const Picture *picture, Pen *pen, const TraceThread *thread) {
    Top *top = picture->top;
    Pen strip = pen_field(pen, top->strips->count);
    for (int index = 0; index < top->strips->count && pen_room(&strip) > 0; index++)
        put_slot(&strip, strips_slot(top->strips, thread, index));
    for (guint i = 0; i < top->pulse.misses->len; i++) {
        const PulseMiss *miss = &g_array_index(top->pulse.misses, PulseMiss, i);
        if (miss->thread == thread)
            put_mark(top->strips, strip, miss->deadline_ns, INK_RED | INK_BOLD | INK_REVERSE, "!");
    }
}

static const TraceThread *holder_of(Picture *picture, uint32_t lock) {
    int64_t now_ns = picture->top->now_ns;
    for (guint i = 0, asked = 0;
         !picture->has_holders && i < picture->trace->threads->len && asked < MOST_THREADS_ASKED; i++) {
        const TraceThread *thread = picture->trace->threads->pdata[i];
        if (thread->start_ns > now_ns || thread->end_ns < now_ns)
            continue;
        asked++;
        g_auto(Doing) doing = doing_at(picture->trace, thread, now_ns);
        for (guint k = 0; doing.holds && k < doing.holds->len; k++)
            idmap_set_pointer(&picture->holders, g_array_index(doing.holds, Hold, k).lock, thread);
    }
    picture->has_holders = true;
    return idmap_get_pointer(&picture->holders, lock);
}

/* Null without a recent sample. */
static const char *sampled_function(Trace *trace, const TraceThread *thread, int64_t now_ns) {
    g_autoptr(Walker) samples =
        samples_new(trace, thread, MAX(now_ns - FRESH_SAMPLES * sample_period_ns(trace), 0), now_ns);
    uint32_t site = 0;
    for (Sample sample; samples_next(samples, &sample);)
        site = sample.site;
    return site ? sample_function(trace, site) : NULL;
}

/* Its `coarse` is set where the scheduler's state at that moment is unknown. */
static StateInterval state_at(Trace *trace, const TraceThread *thread, int64_t now_ns) {
    g_autoptr(States) states = states_new(trace, thread, MAX(now_ns - 1, 0), now_ns);
    states_ignore_sleeps(states);
    const StateInterval *interval = states_next(states);
    return interval ? *interval : (StateInterval){.state = STATE_RUNNING, .cpu = NO_CPU, .coarse = true};
}

static void put_call(Picture *picture, Pen *pen, const Doing *doing) {
    g_autoptr(GString) text = g_string_new(NULL);
    doing_describe_call(text, picture->trace, doing);
    Ink ink = ink_of_occupation(doing->occupation);
    const TraceThread *holder =
        doing->occupation == OCCUPIED_WITH_LOCK ? holder_of(picture, doing_object(doing)) : NULL;
    g_autofree char *held = holder ? g_strdup_printf(", held by %u", holder->id) : g_strdup("");
    /* Who holds the lock matters more than the end of its name. */
    Pen name = pen_field(pen, CLAMP(pen_room(pen) - (int)strlen(held), 0, text_width(text->str)));
    pen_put(&name, ink == INK_DIM ? INK_PLAIN : ink, text->str);
    pen->column--;
    pen_put(pen, ink, held);
    if (holder && pen_room(pen) > text_width(holder->record.name))
        pen_printf(pen, ink_of_number(holder->id), " %s", holder->record.name);
}

static void put_work(const Picture *picture, Pen *pen, const TraceThread *thread, const Doing *doing,
                     const StateInterval *state) {
    Trace *trace = picture->trace;
    const char *work = doing->region.site ? trace_site_name(trace, doing->region.site)
                                          : sampled_function(trace, thread, picture->top->now_ns);
    if (state->state == STATE_READY && !state->coarse) {
        const char *rival = state->preempted ? actor_name(trace, state->by) : NULL;
        pen_put(pen, INK_YELLOW, rival ? "is preempted by " : "needs a CPU");
        if (rival && state->by.kind == ACTOR_THREAD)
            pen_printf(pen, INK_YELLOW, "%u ", state->by.id);
        pen_put(pen, INK_YELLOW, rival ?: "");
    } else if (state->state == STATE_BLOCKED && !state->coarse) {
        pen_put(pen, INK_PLAIN,
                state->uninterruptible ? "waits in the kernel, as for a disk"
                                       : "is blocked outside traced calls");
    } else {
        pen_printf(pen, INK_GREEN, "%s%s%s", state->coarse ? "works" : "runs", work ? " in " : "",
                   work ?: "");
    }
}

static void put_context(const Picture *picture, Pen *pen, const Doing *doing, bool is_in_call) {
    Trace *trace = picture->trace;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; doing->holds && i < MIN(doing->holds->len, 3); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "; holds ",
                               trace_object_name(trace, g_array_index(doing->holds, Hold, i).lock));
    if (is_in_call && doing->region.site)
        g_string_append_printf(text, "; in %s", trace_site_name(trace, doing->region.site));
    else if (is_in_call && site_has_place(trace_site(trace, doing->call.site)))
        g_string_append_printf(text, "; from %s", trace_site_label(trace, doing->call.site));
    if (pen_room(pen) >= MIN((int)text->len, 16))
        pen_put(pen, INK_DIM, text->str);
}

static void put_doing(Picture *picture, Pen *pen, const TraceThread *thread) {
    int64_t now_ns = picture->top->now_ns;
    if (!top_shows_alive(picture->top, thread)) {
        pen->column += WAIT_WIDTH + 1;
        pen_printf(pen, INK_DIM, "ended at %s", duration_text(thread->end_ns).text);
        return;
    }
    g_auto(Doing) doing = doing_at(picture->trace, thread, now_ns);
    StateInterval state = state_at(picture->trace, thread, now_ns);
    bool is_in_call = doing.call.site && (state.state != STATE_READY || state.coarse);
    int64_t since_ns = is_in_call ? doing.call.start : state.coarse ? now_ns : state.start_ns;
    pen_right(pen, WAIT_WIDTH, INK_DIM, since_ns < now_ns ? duration_text(now_ns - since_ns).text : "");
    if (is_in_call)
        put_call(picture, pen, &doing);
    else
        put_work(picture, pen, thread, &doing, &state);
    put_context(picture, pen, &doing, is_in_call);
}

static void draw_headings(const Picture *picture, int row, int hidden) {
    const Top *top = picture->top;
    const Strips *strips = top->strips;
    const Ink ink = INK_BOLD | INK_UNDERLINE;
    Pen pen = canvas_row(picture->canvas, row);
    pen_left(&pen, picture->name_width, INK_BOLD, "THREAD");
    pen_right(&pen, LOAD_WIDTH, top->sorts_by_load ? ink : INK_BOLD, "LOAD");
    Pen strip = pen_field(&pen, strips->count);
    pen_printf(&strip, INK_BOLD, "LAST %s", duration_text(strips->count * strips->slot_ns).text);
    for (guint i = 0; i < top->pauses->len; i++)
        put_mark(strips, strip, g_array_index(top->pauses, Pause, i).time_ns, INK_YELLOW | INK_REVERSE, "P");
    pen_right(&pen, WAIT_WIDTH, INK_BOLD, "FOR");
    pen_put(&pen, INK_BOLD, "NOW");
    if (hidden > 0)
        pen_printf(&pen, INK_DIM, "  (%d more: j, k)", hidden);
}

static void draw_threads(Picture *picture, int row, int rows) {
    Top *top = picture->top;
    top->page_rows = MAX(rows - 1, 1);
    top->first = page_start(top->first, top->cursor, top->threads->len, top->page_rows);
    if (rows > 1)
        draw_headings(picture, row++, (int)top->threads->len - top->page_rows);
    for (int64_t index = top->first; index < MIN(top->first + top->page_rows, top->threads->len); index++) {
        const TraceThread *thread = top->threads->pdata[index];
        Pen pen = canvas_row(picture->canvas, row++);
        Pen name = pen_field(&pen, picture->name_width);
        status_put_thread(&name, thread, status_id_width(picture->trace),
                          thread == top->highlighted     ? INK_REVERSE | INK_BOLD
                          : top_shows_alive(top, thread) ? INK_PLAIN
                                                         : INK_DIM);
        put_load(&pen,
                 top_shows_alive(top, thread) ? strips_thread_load(top->strips, thread, LOAD_SLOTS) : -1);
        put_strip(picture, &pen, thread);
        put_doing(picture, &pen, thread);
    }
}

static GPtrArray *chosen_cores(const Top *top) {
    const bool *cpus = top->view.display->cpus;
    GPtrArray *cores = g_ptr_array_new();
    for (guint i = 0; i < top->strips->cores->len; i++) {
        CoreStrip *core = top->strips->cores->pdata[i];
        if (!cpus || cpus[core->cpu])
            g_ptr_array_add(cores, core);
    }
    return cores;
}

static void put_core(const Strips *strips, Pen *pen, const CoreStrip *core, int name_width, int slots) {
    g_autofree char *number = g_strdup_printf(" %d", core->cpu);
    Pen name = pen_field(pen, name_width);
    const char *label = strips->trace->has_several_hosts && core->host ? core->host : "CPU";
    Pen host = pen_field(&name, CLAMP(name_width - (int)strlen(number), 0, text_width(label)));
    pen_put(&host, INK_PLAIN, label);
    pen_put(&name, INK_PLAIN, number + 1);
    put_load(pen, strips_core_load(strips, core, strips->count - LOAD_SLOTS, LOAD_SLOTS));
    Pen strip = pen_field(pen, slots);
    for (int index = MAX(strips->count - slots, 0); index < strips->count && pen_room(&strip) > 0; index++) {
        double load = strips_core_load(strips, core, index, 1);
        pen_put(&strip, load < 0.02 ? INK_DIM : INK_GREEN, load < 0 ? " " : load < 0.02 ? "·" : bar_of(load));
    }
}

/* A row each if there is room, or else a grid, or else a character each. Returns the rows that it took. */
static int draw_cores(const Picture *picture, int row, int most_rows) {
    const Strips *strips = picture->top->strips;
    g_autoptr(GPtrArray) cores = chosen_cores(picture->top);
    int count = (int)cores->len;
    int width = picture->canvas->width;
    if (count == 0 || most_rows <= 0)
        return 0;
    int across = (count + most_rows - 1) / most_rows;
    if (across > 1 && across * GAUGE_WIDTH > width) {
        across = MAX(width - (int)strlen("CPUs "), 1);
        for (int i = 0; i < MIN(count, across * most_rows); i++) {
            Pen pen = canvas_row(picture->canvas, row + i / across);
            pen_put(&pen, INK_PLAIN, "CPUs ");
            pen.column += i % across;
            double load = strips_core_load(strips, cores->pdata[i], strips->count - LOAD_SLOTS, LOAD_SLOTS);
            pen_put(&pen, load < 0.02 ? INK_DIM : INK_GREEN, load < 0.02 ? "·" : bar_of(load));
        }
        return MIN((count + across - 1) / across, most_rows);
    }
    int name_width = across == 1 ? picture->name_width : (int)strlen("CPU 000");
    for (int i = 0; i < count; i++) {
        Pen pen = canvas_row(picture->canvas, row + i / across);
        pen.column = i % across * (width / across);
        put_core(strips, &pen, cores->pdata[i], name_width,
                 across == 1 ? strips->count : width / across - name_width - LOAD_WIDTH - 4);
    }
    return (count + across - 1) / across;
}

static void draw_title(const Picture *picture) {
    const Top *top = picture->top;
    const Display *display = top->view.display;
    const Fact *command = trace_fact(picture->trace, FACT_COMMAND);
    Pen pen = canvas_row(picture->canvas, 0);
    g_autoptr(GString) times = g_string_new(NULL);
    const Pause *pause = NULL;
    for (guint i = 0; i < top->pauses->len && g_array_index(top->pauses, Pause, i).time_ns <= top->now_ns;
         i++)
        pause = &g_array_index(top->pauses, Pause, i);
    int64_t paused_ns =
        (pause ? pause->total_ns : 0) +
        (top->follows && display->run.status.state == RUN_PAUSED ? display->run.status.paused_ns : 0);
    if (paused_ns > 0)
        g_string_append_printf(times, "paused for %s in all  ", duration_text(paused_ns).text);
    g_string_append(times, clock_text(top->now_ns).text);
    Pen right = pen_last_field(&pen, (int)times->len);
    pen_put(&right, INK_BOLD, times->str);
    g_autofree char *choice = status_choice_text(display);
    Pen middle = pen_last_field(&pen, MIN(text_width(choice), pen_room(&pen) / 2));
    pen_put(&middle, INK_YELLOW, choice);
    pen_put(&pen, INK_BOLD, command ? command->text : picture->trace->path);
}

static void draw_legend(Pen pen) {
    static const struct {
        Slot slot;
        const char *meaning;
    } entries[] = {{{true, 0.7F, 0, OCCUPIED_WITH_WAITING}, "runs"},
                   {{true, 0, 1, OCCUPIED_WITH_WAITING}, "needs a CPU"},
                   {{true, 0, 0, OCCUPIED_WITH_LOCK}, "awaits a lock"},
                   {{true, 0, 0, OCCUPIED_WITH_TRANSFER}, "I/O, messages"},
                   {{true, 0, 0, OCCUPIED_WITH_WAITING}, "idle"}};
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        put_slot(&pen, entries[i].slot);
        pen_printf(&pen, INK_DIM, " %s  ", entries[i].meaning);
    }
    pen_put(&pen, INK_RED | INK_BOLD | INK_REVERSE, "!");
    pen_put(&pen, INK_DIM, " late");
}

static void say_place(const Top *top, GString *place) {
    if (top->follows)
        g_string_append(place, "following");
    else if (top->plays)
        g_string_append_printf(place, "playing %gx", top_speed(top));
    else
        g_string_append(place, top->now_ns >= display_end_ns(top->view.display) ? "END" : "held");
    if (!top->follows && top->now_ns < display_end_ns(top->view.display))
        status_append_progress(top->view.display, g_string_append(place, ", "), top->now_ns);
}

void top_draw(View *view, Canvas *canvas, GString *place) {
    Top *top = (Top *)view;
    int rows = view->display->rows;
    Picture picture = {top, view->display->trace, canvas,
                       .name_width =
                           MIN(top->name_width, canvas->width / (canvas->width < WIDE_SCREEN ? 6 : 5))};
    int row = 0;
    if (rows >= 3) {
        draw_title(&picture);
        row++;
    }
    row += draw_cores(&picture, row, rows / 6);
    if (rows >= FEWEST_THREAD_ROWS)
        top_draw_cost(top, canvas_row(canvas, --rows));
    int spare =
        rows - row - (int)MIN(top->threads->len + 1, (guint)MAX(FEWEST_THREAD_ROWS, (rows - row) / 2));
    int panel_rows = CLAMP(top_panel_rows(top), 0, MAX(spare, 0));
    draw_threads(&picture, row, rows - row - panel_rows);
    top_draw_panels(top, canvas, rows - panel_rows, panel_rows);
    if (canvas->height > 2)
        draw_legend(canvas_row(canvas, view->display->rows));
    say_place(top, place);
    idmap_clear(&picture.holders);
}
