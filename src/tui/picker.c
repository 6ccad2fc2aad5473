/* Lists with boxes to tick: of threads, ranks and CPUs, and of the log's kinds of line. */
#include "analysis/analysis.h"
#include "analysis/events/states.h"
#include "model/units.h"
#include "tui/list_keys.h"
#include "tui/view.h"

typedef enum Request {
    REQUEST_FIRST = MOVE_COUNT,
    REQUEST_LAST,
    REQUEST_TICK,
    REQUEST_ALL,
    REQUEST_ONLY,
    REQUEST_APPLY,
    REQUEST_NEXT_LIST,
    REQUEST_TYPE,
    REQUEST_CANCEL
} Request;

static const Binding bindings[] = {
    MOVE_BINDINGS,
    {"g Home <", REQUEST_FIRST, NULL},
    {"G End >", REQUEST_LAST, NULL},
    {"Space x", REQUEST_TICK, NULL},
    {"a", REQUEST_ALL, NULL},
    {"o", REQUEST_ONLY, NULL},
    {"Enter", REQUEST_APPLY, NULL},
    {"Tab", REQUEST_NEXT_LIST, NULL},
    {"/ :", REQUEST_TYPE, NULL},
    {"q Esc ^C", REQUEST_CANCEL, NULL},
    {0},
};

typedef struct Item {
    int64_t number;
    const TraceThread *thread; /* in a list of threads */
    bool is_ticked;
} Item;

typedef struct Picker {
    View view;
    ChoiceKind kind; /* CHOICE_KIND_COUNT for the kinds of line */
    GArray *items;
    int64_t cursor;
    int64_t first;
    bool has_changed;
    Request outcome;
} Picker;

static Item *item_at(const Picker *picker, int64_t index) {
    return &g_array_index(picker->items, Item, index);
}

static guint ticked_count(const Picker *picker) {
    guint count = 0;
    for (guint i = 0; i < picker->items->len; i++)
        count += item_at(picker, i)->is_ticked;
    return count;
}

static int page_rows(const Picker *picker) {
    return MAX(picker->view.display->rows - 1, 1);
}

static void put_thread(Pen *pen, const TraceThread *thread) {
    Pen name = pen_field(pen, 24);
    status_put_thread(&name, thread, 4, INK_PLAIN);
    pen_right(pen, 7, INK_PLAIN, rounded_count_text((int64_t)thread->tracks[LANE_PROGRAM].events).text);
    pen_printf(pen, INK_DIM, "events  from %-8s pid %d %s %s", duration_text(thread->start_ns).text,
               (int)thread->process->pid, thread->process->name,
               thread->record.rank >= 0 ? thread->process->host : "");
}

static void put_item(const Picker *picker, Pen *pen, const Item *item) {
    pen_put(pen, INK_BOLD, item->is_ticked ? " [x] " : " [ ] ");
    if (item->thread) {
        put_thread(pen, item->thread);
    } else if (picker->kind == CHOICE_KIND_COUNT) {
        pen_left(pen, 11, INK_PLAIN, log_kind_name((LogKind)item->number));
        pen_put(pen, INK_DIM, log_kind_covers((LogKind)item->number));
    } else {
        pen_printf(pen, ink_of_number(item->number), "%s %d", picker->kind == CHOICE_RANKS ? "rank" : "CPU",
                   (int)item->number);
    }
}

static void draw(View *view, Canvas *canvas, GString *place) {
    static const char *const titles[] = {"threads", "ranks", "CPUs", "kinds of line"};
    Picker *picker = (Picker *)view;
    Pen title = canvas_row(canvas, 0);
    pen_printf(&title, INK_BOLD, "Pick %s", titles[picker->kind]);
    picker->first = page_start(picker->first, picker->cursor, picker->items->len, page_rows(picker));
    for (int row = 0; row < page_rows(picker) && picker->first + row < picker->items->len; row++) {
        Pen pen = canvas_row(canvas, 1 + row);
        put_item(picker, &pen, item_at(picker, picker->first + row));
    }
    canvas_mark_row(canvas, 1 + (int)(picker->cursor - picker->first), INK_REVERSE);
    Pen remark = canvas_row(canvas, view->display->rows);
    if (picker->kind != CHOICE_KIND_COUNT)
        pen_put(&remark, INK_DIM, "Tab goes on to ranks or CPUs, and / takes a list such as 1,4-6,worker*");
    g_string_append_printf(place, "%u of %u", ticked_count(picker), picker->items->len);
}

static void act(View *view, int request, int64_t count) {
    Picker *picker = (Picker *)view;
    int64_t last = (int64_t)picker->items->len - 1;
    bool all_are_ticked = ticked_count(picker) == picker->items->len;
    if (request < MOVE_COUNT) {
        picker->cursor += move_distance((Move)request, count, page_rows(picker));
    } else if (request == REQUEST_FIRST || request == REQUEST_LAST) {
        picker->cursor = request == REQUEST_FIRST ? 0 : last;
    } else if (request == REQUEST_TICK) {
        item_at(picker, picker->cursor++)->is_ticked ^= true;
    } else if (request == REQUEST_ALL || request == REQUEST_ONLY) {
        for (int64_t i = 0; i <= last; i++)
            item_at(picker, i)->is_ticked = request == REQUEST_ALL ? !all_are_ticked : i == picker->cursor;
    } else if ((request == REQUEST_APPLY || request == REQUEST_NEXT_LIST) && picker->has_changed &&
               ticked_count(picker) == 0) {
        display_complain(view->display, "Tick at least one, with Space.");
    } else {
        picker->outcome = (Request)request;
        view->is_closed =
            picker->kind != CHOICE_KIND_COUNT || request == REQUEST_APPLY || request == REQUEST_CANCEL;
    }
    picker->has_changed |= request >= REQUEST_TICK && request <= REQUEST_ONLY;
    picker->cursor = CLAMP(picker->cursor, 0, last);
}

static const char *hints(G_GNUC_UNUSED const View *view) {
    return "Enter apply,Space tick,a all or none,o only this,q cancel";
}

static Picker picker_of(Display *display, ChoiceKind kind) {
    static const ViewType type = {bindings, .hints = hints, .draw = draw, .act = act};
    return (Picker){{.type = &type, .display = display},
                    kind,
                    g_array_new(FALSE, FALSE, sizeof(Item)),
                    .outcome = REQUEST_CANCEL};
}

static void picker_clear(Picker *picker) {
    g_array_unref(picker->items);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picker, picker_clear)

void pick_kinds(Display *display, LogKinds *kinds) {
    g_auto(Picker) picker = picker_of(display, CHOICE_KIND_COUNT);
    for (LogKind kind = 0; kind < LOG_KIND_COUNT; kind++)
        g_array_append_vals(picker.items, &(Item){kind, .is_ticked = *kinds >> kind & 1}, 1);
    display_run(display, &picker.view);
    for (LogKind kind = 0; kind < LOG_KIND_COUNT && picker.outcome == REQUEST_APPLY; kind++)
        *kinds = (*kinds & ~(1U << kind)) | (LogKinds)item_at(&picker, kind)->is_ticked << kind;
}

static int compare_items(const void *a, const void *b) {
    return (((const Item *)a)->number > ((const Item *)b)->number) -
           (((const Item *)a)->number < ((const Item *)b)->number);
}

static void list_threads_or_ranks(Picker *picker) {
    const Display *display = picker->view.display;
    Choice alone = {0};
    alone.lists[picker->kind] = display->choice.lists[picker->kind];
    g_autoptr(GPtrArray) chosen = choice_threads(&alone, display->trace);
    g_auto(IdMap) listed = {0};
    for (guint i = 0; i < display->trace->threads->len; i++) {
        const TraceThread *thread = display->trace->threads->pdata[i];
        bool is_thread = picker->kind == CHOICE_THREADS;
        Item item = {is_thread ? thread->id : thread->record.rank, is_thread ? thread : NULL,
                     selection_has_thread(&(Selection){.threads = chosen}, thread->id)};
        if (item.number >= 0 && (*idmap_at(&listed, (uint64_t)item.number))++ == 0)
            g_array_append_val(picker->items, item);
    }
    g_array_sort(picker->items, compare_items);
}

static void list_cpus(Picker *picker) {
    const Display *display = picker->view.display;
    if (scheduler_access(display->trace) == SCHEDULER_OFF)
        return;
    cpu_set_t cpus = choice_usable_cpus(display->trace);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus))
            g_array_append_vals(picker->items,
                                &(Item){cpu, .is_ticked = !display->cpus || display->cpus[cpu]}, 1);
    }
}

/* As in "1,4-6"; null if all are ticked. */
static char *ticked_list(const Picker *picker) {
    if (ticked_count(picker) == picker->items->len)
        return NULL;
    GString *list = g_string_new(NULL);
    for (guint first = 0, last; first < picker->items->len; first = last + 1) {
        for (last = first; last + 1 < picker->items->len &&
                           item_at(picker, last + 1)->is_ticked == item_at(picker, first)->is_ticked;)
            last++;
        if (item_at(picker, first)->is_ticked)
            g_string_append_printf(list, last > first ? "%s%u-%u" : "%s%u", list->len ? "," : "",
                                   (unsigned)item_at(picker, first)->number,
                                   (unsigned)item_at(picker, last)->number);
    }
    return g_string_free(list, FALSE);
}

static void type_list(Display *display, ChoiceKind kind) {
    g_autofree char *label = g_strdup_printf("Only these %s: ", choice_kind_name(kind));
    g_autofree char *list = display_ask(display, label);
    if (list)
        display_choose(display, kind, *g_strstrip(list) ? list : NULL);
}

/* Says whether to go on to the next list. */
static bool pick_from(Display *display, ChoiceKind kind) {
    g_auto(Picker) picker = picker_of(display, kind);
    (kind == CHOICE_CPUS ? list_cpus : list_threads_or_ranks)(&picker);
    if (picker.items->len == 0)
        return kind != CHOICE_THREADS;
    display_run(display, &picker.view);
    if (picker.outcome == REQUEST_TYPE) {
        type_list(display, kind);
    } else if (picker.outcome != REQUEST_CANCEL && picker.has_changed) {
        g_autofree char *list = ticked_list(&picker);
        display_choose(display, kind, list);
    }
    return picker.outcome == REQUEST_NEXT_LIST;
}

void pick_threads(Display *display) {
    for (ChoiceKind kind = CHOICE_THREADS; pick_from(display, kind);)
        kind = (kind + 1) % CHOICE_KIND_COUNT;
}
