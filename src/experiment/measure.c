#include "experiment/measure.h"

#include "analysis/costs/cores.h"
#include "analysis/costs/trust.h"
#include "analysis/events/describe.h"
#include "analysis/findings/digest.h"
#include "analysis/graph/roles.h"
#include "analysis/mpi/messages.h"
#include "analysis/mpi/mpi_world.h"
#include "experiment/idling.h"
#include "experiment/sketch.h"
#include "model/text.h"
#include "model/units.h"
#include "store/names.h"

#include <math.h>

enum {
    MOST_WORKERS = 65,
    MOST_MESSAGES = 400,
    NO_WORKER = -1
};

/* Of the time that its threads wanted a core. */
#define MOST_DENIED_IF_UNDISTURBED 0.1

/* All of a thread's phases of one name. */
typedef struct PhaseSum {
    PhaseName phase;
    double times, wall_ns, busy_ns, no_core_ns, operations, quanta;
} PhaseSum;

typedef struct ThreadSums {
    GArray *phases; /* of PhaseSum; null for a thread that is not the program's own */
    double busy_ns;
    double sent, sent_bytes;
    bool talks;
    bool has_marks;
    int64_t worker;
} ThreadSums;

typedef struct Measuring {
    Analysis *analysis;
    const Graph *graph;
    RunRecord *run;
    Idling *idling;
    ThreadSums *threads;
    ThreadSums *thread; /* in hand */
    uint64_t message_count;
    uint64_t message_stride;
} Measuring;

static PhaseSum *sum_for(GArray *phases, PhaseName phase) {
    FOR_EACH_ROW (PhaseSum, sum, phases) {
        if (sum->phase.name == phase.name && sum->phase.kind == phase.kind)
            return sum;
    }
    g_array_append_vals(phases, &(PhaseSum){phase}, 1);
    return &g_array_index(phases, PhaseSum, phases->len - 1);
}

static void count_stretch(void *context, const Stretch *stretch) {
    Measuring *measuring = context;
    PhaseSum *sum = sum_for(measuring->thread->phases, stretch->phase);
    sum->wall_ns += stretch_ns(stretch) * stretch->share;
    sum->busy_ns += stretch_ns(stretch) * stretch->busy_share;
    sum->no_core_ns += stretch_ns(stretch) * stretch->no_core_share;
    measuring->thread->busy_ns += stretch_ns(stretch) * stretch->busy_share;
    idling_see(measuring->idling, stretch);
}

static void count_phase(void *context, PhaseName phase, int64_t operations, int64_t quanta) {
    ThreadSums *thread = ((Measuring *)context)->thread;
    PhaseSum *sum = sum_for(thread->phases, phase);
    thread->has_marks = true;
    sum->times++;
    sum->operations += (double)operations;
    sum->quanta += (double)quanta;
}

/* An even sample is kept: whenever there are too many, every other one goes. Its ends are threads for now. */
static void count_message(Measuring *measuring, const Message *message) {
    if (!message->sender.thread || !message->receiver.thread)
        return;
    ThreadSums *sender = &measuring->threads[message->sender.thread->index];
    sender->sent++;
    sender->sent_bytes += (double)message->bytes;
    sender->talks = measuring->threads[message->receiver.thread->index].talks = true;
    GArray *kept = measuring->run->messages;
    if (measuring->message_count++ % measuring->message_stride != 0)
        return;
    RunMessage row = {message->sender.thread->index, message->receiver.thread->index, message->sender.time,
                      message->receiver.time, message->bytes};
    if (g_array_append_val(kept, row)->len < MOST_MESSAGES)
        return;
    for (guint i = 0; i < MOST_MESSAGES / 2; i++)
        g_array_index(kept, RunMessage, i) = g_array_index(kept, RunMessage, 2 * i);
    g_array_set_size(kept, MOST_MESSAGES / 2);
    measuring->message_stride *= 2;
}

static int compare_send_times(const void *a, const void *b) {
    return (((const RunMessage *)a)->send_ns > ((const RunMessage *)b)->send_ns) -
           (((const RunMessage *)a)->send_ns < ((const RunMessage *)b)->send_ns);
}

static void count_messages(Measuring *measuring) {
    g_autoptr(Matcher) matcher = matcher_new(measuring->graph->trace);
    for (const Message *message; (message = matcher_next(matcher));)
        count_message(measuring, message);
    g_autoptr(MpiMessages) mpi = mpi_messages_new(measuring->analysis);
    for (const Message *message; (message = mpi_messages_next(mpi));)
        count_message(measuring, message);
    g_array_sort(measuring->run->messages, compare_send_times);
}

static void count_threads(Measuring *measuring) {
    const Graph *graph = measuring->graph;
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        ThreadSums *thread = measuring->thread = &measuring->threads[i];
        thread->worker = NO_WORKER;
        if (serves_ranks(graph_thread(graph, i)))
            continue;
        thread->phases = g_array_new(FALSE, FALSE, sizeof(PhaseSum));
        walk_stretches(graph, i, thread->talks, &(StretchListener){count_stretch, count_phase, measuring});
        FOR_EACH_ROW (PhaseSum, sum, thread->phases) {
            bool is_talk = sum->phase.kind == PHASE_COMMUNICATE && !thread->has_marks;
            if (!sum->phase.is_marked) {
                sum->times = is_talk ? thread->sent : 0;
                sum->quanta = is_talk ? thread->sent_bytes : 0;
            }
        }
    }
}

static int compare_busiest_first(const void *a, const void *b) {
    double first = (*(ThreadSums *const *)a)->busy_ns;
    double second = (*(ThreadSums *const *)b)->busy_ns;
    return (first < second) - (first > second);
}

static int compare_ranks(const void *a, const void *b, void *context) {
    const Measuring *measuring = context;
    ptrdiff_t first = *(ThreadSums *const *)a - measuring->threads;
    ptrdiff_t second = *(ThreadSums *const *)b - measuring->threads;
    int64_t first_rank = graph_thread(measuring->graph, (uint32_t)first)->record.rank;
    int64_t second_rank = graph_thread(measuring->graph, (uint32_t)second)->record.rank;
    return first_rank != second_rank ? (first_rank > second_rank) - (first_rank < second_rank)
                                     : (first > second) - (first < second);
}

static void add_worker(RunRecord *run, const char *name, guint threads, const GArray *phases) {
    int64_t worker = run->workers->len;
    g_array_append_vals(run->workers, &(RunWorker){worker, run_text(run, name), threads}, 1);
    FOR_EACH_ROW (const PhaseSum, sum, phases) {
        RunPhase row = {worker,
                        run_text(run, sum->phase.name),
                        phase_kind_name(sum->phase.kind),
                        sum->phase.is_marked,
                        whole_ns(sum->times),
                        whole_ns(sum->wall_ns),
                        whole_ns(sum->busy_ns),
                        whole_ns(sum->no_core_ns),
                        whole_ns(sum->operations),
                        whole_ns(sum->quanta)};
        g_array_append_val(run->phases, row);
    }
}

static void add_the_rest(RunRecord *run, ThreadSums *const *threads, guint count) {
    g_autoptr(GArray) phases = g_array_new(FALSE, FALSE, sizeof(PhaseSum));
    for (guint i = 0; i < count; i++) {
        FOR_EACH_ROW (const PhaseSum, more, threads[i]->phases) {
            PhaseSum *sum = sum_for(phases, more->phase);
            sum->times += more->times;
            sum->wall_ns += more->wall_ns;
            sum->busy_ns += more->busy_ns;
            sum->no_core_ns += more->no_core_ns;
            sum->operations += more->operations;
            sum->quanta += more->quanta;
        }
    }
    g_autofree char *name = g_strdup_printf("%s more threads", count_text(count).text);
    add_worker(run, name, count, phases);
}

static void add_workers(Measuring *measuring) {
    const Graph *graph = measuring->graph;
    RunRecord *run = measuring->run;
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        if (measuring->threads[i].phases)
            g_ptr_array_add(own, &measuring->threads[i]);
    }
    g_ptr_array_sort(own, compare_busiest_first);
    guint listed = own->len <= MOST_WORKERS ? own->len : MOST_WORKERS - 1;
    g_qsort_with_data(own->pdata, (int)listed, sizeof(void *), compare_ranks, measuring);
    for (guint i = 0; i < listed; i++) {
        ThreadSums *thread = own->pdata[i];
        thread->worker = i;
        add_worker(run, roles_of(measuring->analysis)->thread_labels[thread - measuring->threads], 1,
                   thread->phases);
    }
    if (listed < own->len)
        add_the_rest(run, (ThreadSums **)own->pdata + listed, own->len - listed);
    for (guint i = 0; i < listed; i++) {
        const ThreadSums *thread = own->pdata[i];
        sketch_thread(graph, (uint32_t)(thread - measuring->threads), thread->talks, i, run);
    }
    for (guint i = run->messages->len; i-- > 0;) {
        RunMessage *message = &g_array_index(run->messages, RunMessage, i);
        message->sender = measuring->threads[message->sender].worker;
        message->receiver = measuring->threads[message->receiver].worker;
        if (message->sender == NO_WORKER || message->receiver == NO_WORKER)
            g_array_remove_index(run->messages, i);
    }
}

static void add_params(Measuring *measuring, const RunLabel *label) {
    RunRecord *run = measuring->run;
    const Setting *given = label->given;
    for (guint i = 0; i < given->values->len; i++)
        run_set_param(run, given->names->pdata[i], g_array_index(given->values, double, i));
    FOR_EACH_ROW (const Param, param, measuring->graph->trace->params) {
        double value = real_of_bits((uint64_t)param->bits);
        if (isfinite(value) && isnan(run_param(run, param->name)))
            run_set_param(run, param->name, value);
    }
    int position = find_processors(given->names);
    const RunParam *stated =
        position >= 0 ? &g_array_index(run->params, RunParam, position) : run_processors_param(run);
    if (run->is_baseline)
        run->processors = 1;
    else if (stated)
        run->processors = llround(CLAMP(stated->value, 1, MOST_PROCESSORS));
    else
        run->processors =
            mpi_world_of(measuring->analysis)->ranks->len ?: idling_usual_demand(measuring->idling);
}

static int64_t marks_of(const Measuring *measuring) {
    const RunRecord *run = measuring->run;
    const Trust *trust = trust_of(measuring->analysis);
    double busy_ns = 0;
    double no_core_ns = 0;
    FOR_EACH_ROW (const RunPhase, phase, run->phases) {
        busy_ns += (double)phase->busy_ns;
        no_core_ns += (double)phase->no_core_ns;
    }
    bool is_crowded = run->processors > run->cores;
    bool is_denied = no_core_ns > MOST_DENIED_IF_UNDISTURBED * (busy_ns + no_core_ns);
    return (run->wait_status != 0 || measuring->graph->trace->ending != TRACE_FINISHED ? MARK_FAILED : 0) |
           (is_crowded ? MARK_CROWDED : 0) |
           (trust->is_perturbed || trust->lost > 0 || trust->verdict == VERDICT_INVALID ? MARK_PERTURBED
                                                                                        : 0) |
           (is_denied && !is_crowded ? MARK_DISTURBED : 0);
}

static RunRecord *describe_run(const Graph *graph, const RunLabel *label) {
    const Trace *trace = graph->trace;
    const Fact *command = trace_fact(trace, FACT_COMMAND);
    const Process *first = graph->thread_count > 0 ? graph_thread(graph, 0)->process : NULL;
    g_autofree char *uid = g_uuid_string_random();
    RunRecord *run = run_record_new();
    run->uid = run_text(run, uid);
    run->experiment = run_text(run, label->experiment);
    run->started_us = trace_fact_number(trace, FACT_STARTED, 0);
    run->program = run_text(run, first ? first->name : NULL);
    run->command = run_text(run, command && label->keeps_arguments ? command->text : NULL);
    run->host = run_text(run, first ? first->host : NULL);
    run->is_baseline = label->is_baseline;
    run->cores = graph->cores;
    run->wall_ns = MAX(trace->end_ns, 1);
    run->wait_status = trace_fact_number(trace, FACT_WAIT_STATUS, 0);
    return run;
}

RunRecord *measure_run(Trace *trace, const RunLabel *label) {
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    const Graph *graph = graph_of(analysis);
    g_autoptr(Idling) idling = idling_new(analysis);
    g_autofree ThreadSums *threads = g_new0(ThreadSums, graph->thread_count);
    RunRecord *run = describe_run(graph, label);
    Measuring measuring = {analysis, graph, run, idling, threads, .message_stride = 1};
    count_messages(&measuring);
    count_threads(&measuring);
    add_workers(&measuring);
    add_params(&measuring, label);
    idling_explain(idling, run);
    run->marks = marks_of(&measuring);
    g_autoptr(Digest) digest = digest_of(analysis);
    for (guint i = 0; i < digest->totals->len; i++) {
        const Total *total = digest->totals->pdata[i];
        RunTotal row = {run_text(run, total->kind), run_text(run, total->name), total->ns};
        g_array_append_val(run->totals, row);
    }
    for (uint32_t i = 0; i < graph->thread_count; i++)
        g_clear_pointer(&threads[i].phases, g_array_unref);
    return run;
}
