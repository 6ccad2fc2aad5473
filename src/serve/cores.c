/* The answer `cores`: every selected thread's states, sorted by the CPU that it ran on. */
#include "analysis/events/states.h"
#include "model/search.h"
#include "serve/answers.h"

typedef struct Core {
    GArray *bars; /* of Bar, whose site is a thread's id */
    Bar *pixels;  /* what was too narrow for a bar of its own */
    const char *host;
} Core;

static void add_to_pixel(Core *core, const Question *question, Bar part) {
    int64_t at = (part.start_ns - question->from) / question_pixel_ns(question);
    Bar *pixel = &core->pixels[CLAMP(at, 0, question->width * 2)];
    if (!pixel->begun) {
        *pixel = part;
        return;
    }
    pixel->start_ns = MIN(pixel->start_ns, part.start_ns);
    pixel->end_ns = MAX(pixel->end_ns, part.end_ns);
    pixel->busy_ns += part.busy_ns;
    pixel->begun++;
    if (part.longest_ns > pixel->longest_ns) {
        pixel->longest_ns = part.longest_ns;
        pixel->site = part.site;
    }
}

static void add_thread(Core *cores, Trace *trace, const Question *question, const TraceThread *thread) {
    g_autoptr(States) states = states_new(trace, thread, question->selection.from_ns, question->to);
    states_ignore_sleeps(states);
    for (const StateInterval *interval; (interval = states_next(states));) {
        if (interval->running_ns <= 0 || interval->cpu == NO_CPU)
            continue;
        Core *core = &cores[interval->cpu];
        /* A pixel's length is rounded down, so a window may hold up to twice its width of them. */
        if (!core->bars)
            *core = (Core){g_array_new(FALSE, FALSE, sizeof(Bar)), g_new0(Bar, question->width * 2 + 1),
                           thread->process->host};
        Bar bar = {interval->start_ns, interval->end_ns, interval->running_ns, interval->running_ns, 1,
                   thread->id};
        if (bar.end_ns - bar.start_ns < question_pixel_ns(question))
            add_to_pixel(core, question, bar);
        else
            g_array_append_val(core->bars, bar);
    }
}

static int compare_starts(const void *a, const void *b) {
    int64_t first = ((const Bar *)a)->start_ns, second = ((const Bar *)b)->start_ns;
    return COMPARE(first, second);
}

static void write_bars(Reply *reply, Core *core, const Question *question) {
    for (int64_t i = 0; i <= question->width * 2; i++) {
        if (core->pixels[i].begun)
            g_array_append_val(core->bars, core->pixels[i]);
    }
    g_array_sort(core->bars, compare_starts);
    reply_list(reply, "bars");
    for (guint i = 0; i < core->bars->len; i++) {
        const Bar *bar = &g_array_index(core->bars, Bar, i);
        tuple_integer(reply, bar->start_ns);
        tuple_integer(reply, bar->end_ns);
        tuple_integer(reply, bar->site);
        tuple_integer(reply, (int64_t)bar->begun);
        tuple_share(reply, (double)bar->busy_ns / (double)MAX(bar->end_ns - bar->start_ns, 1));
        tuple_end(reply);
    }
    reply_end_list(reply);
}

gboolean answer_cores(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    g_autofree Core *cores = g_new0(Core, MOST_CPUS);
    for (guint i = 0; i < question->selection.threads->len; i++)
        add_thread(cores, desk->trace, question, question->selection.threads->pdata[i]);
    reply_list(reply, "rows");
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!cores[cpu].bars)
            continue;
        reply_object(reply, NULL);
        reply_integer(reply, "cpu", cpu);
        reply_text(reply, "host", cores[cpu].host);
        write_bars(reply, &cores[cpu], question);
        reply_end_object(reply);
        g_array_unref(cores[cpu].bars);
        g_free(cores[cpu].pixels);
    }
    reply_end_list(reply);
    return TRUE;
}
