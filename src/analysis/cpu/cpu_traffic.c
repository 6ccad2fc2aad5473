/* Messages that cross CPUs, and the time that servers spend for each client.
 *
 * Of two threads that send to each other, the one that spoke first is the client. What a server runs between
 * one receive and its next is charged to the sender of the first.
 */
#include "analysis/cpu/cpu_use.h"
#include "analysis/mpi/messages.h"
#include "model/units.h"

enum {
    MOST_OPEN_READERS = 512,
    /* Opening a reader decodes a block, so past this many events the messages so far must do. */
    MOST_EVENTS_TO_OPEN = 20000 * MAX_BLOCK_EVENTS,
    TRAFFIC_ROWS = 10
};

/* What a thread's follower is for. A thread's sends are met out of order where their channels lag, so there
 * are several for those. */
enum {
    FOR_SERVICES,
    FOR_RECEIVES,
    FOR_SENDS,
    PURPOSES = FOR_SENDS + 64
};

/* A reader of one thread's states, for times that mostly rise. */
typedef struct Follower {
    States *states;
    const StateInterval *interval;
    int64_t at_ns;
} Follower;

typedef struct Service {
    const TraceThread *server;
    const TraceThread *client;
    int64_t requests;
    int64_t running_ns;
    bool is_reply; /* the other direction came first */
    bool answered;
} Service;

typedef struct Receiver {
    Service *serving;
    int64_t since_ns;
} Receiver;

typedef struct Traffic {
    Trace *trace;
    IdMap followers;
    uint64_t events_to_open;
    GPtrArray *services;
    IdMap services_by_pair;
    Receiver *receivers; /* by the thread's index */
    int64_t placed;
    int64_t crossing;
} Traffic;

static void free_follower(void *data) {
    states_free(((Follower *)data)->states);
    g_free(data);
}

/* A thread has a follower for each `purpose`, within which its times rise. */
static Follower *follow(Traffic *traffic, const TraceThread *thread, uint32_t purpose, int64_t ns) {
    uint64_t key = key_of_pair(thread->id, purpose);
    Follower *follower = idmap_get_pointer(&traffic->followers, key);
    if (!follower || ns < follower->at_ns) {
        g_clear_pointer(&follower, free_follower);
        idmap_set_pointer(&traffic->followers, key, follower = g_new0(Follower, 1));
        follower->states = states_new(traffic->trace, thread, ns, INT64_MAX);
        states_ignore_sleeps(follower->states);
        traffic->events_to_open += MIN(thread->tracks[LANE_SCHEDULER].events, MAX_BLOCK_EVENTS);
    }
    follower->at_ns = ns;
    return follower;
}

/* The follower that has come nearest to the send without passing it, or else an unused one. */
static uint32_t purpose_for_send(const Traffic *traffic, const Party *sender) {
    uint32_t nearest = 0;
    int64_t nearest_ns = -1;
    uint32_t purpose = FOR_SENDS;
    for (const Follower *follower;
         purpose < PURPOSES &&
         (follower = idmap_get_pointer(&traffic->followers, key_of_pair(sender->thread->id, purpose)));
         purpose++) {
        if (follower->at_ns <= sender->time && follower->at_ns > nearest_ns) {
            nearest = purpose;
            nearest_ns = follower->at_ns;
        }
    }
    return nearest ?: MIN(purpose, PURPOSES - 1);
}

static int cpu_at(Traffic *traffic, const Party *party, uint32_t purpose) {
    Follower *follower = follow(traffic, party->thread, purpose, party->time);
    /* The first interval with a CPU is taken, since the two lanes' clocks may differ by a little. */
    while ((!follower->interval || follower->interval->end_ns < party->time ||
            follower->interval->cpu == NO_CPU) &&
           (follower->interval = states_next(follower->states)))
        continue;
    return follower->interval ? follower->interval->cpu : NO_CPU;
}

static void end_service(Traffic *traffic, Receiver *receiver, int64_t ns) {
    Service *service = g_steal_pointer(&receiver->serving);
    if (!service || service->is_reply || ns < receiver->since_ns)
        return;
    Follower *follower = follow(traffic, service->server, FOR_SERVICES, receiver->since_ns);
    service->running_ns += states_sum(follower->states, receiver->since_ns, ns).ns[STATE_RUNNING];
    follower->at_ns = ns;
}

static Service *service_for(Traffic *traffic, const TraceThread *server, const TraceThread *client) {
    Service *service = idmap_get_pointer(&traffic->services_by_pair, key_of_pair(server->id, client->id));
    if (service)
        return service;
    Service *reverse = idmap_get_pointer(&traffic->services_by_pair, key_of_pair(client->id, server->id));
    if (reverse)
        reverse->answered = true;
    service = g_memdup2(&(Service){.server = server, .client = client, .is_reply = reverse != NULL},
                        sizeof *service);
    idmap_set_pointer(&traffic->services_by_pair, key_of_pair(server->id, client->id), service);
    g_ptr_array_add(traffic->services, service);
    return service;
}

static void add_message(Traffic *traffic, const Message *message) {
    if (traffic->followers.count > MOST_OPEN_READERS)
        idmap_clear_full(&traffic->followers, free_follower);
    int from = cpu_at(traffic, &message->sender, purpose_for_send(traffic, &message->sender));
    int to = cpu_at(traffic, &message->receiver, FOR_RECEIVES);
    traffic->placed += from != NO_CPU && to != NO_CPU;
    traffic->crossing += from != NO_CPU && to != NO_CPU && from != to;

    Service *service = service_for(traffic, message->receiver.thread, message->sender.thread);
    service->requests++;
    /* The answer to a server's own request is part of the work for its client. */
    if (service->is_reply)
        return;
    Receiver *receiver = &traffic->receivers[message->receiver.thread->index];
    end_service(traffic, receiver, message->receiver.time);
    *receiver = (Receiver){service, message->receiver.time};
}

static void report_services(const Traffic *traffic, Report *report) {
    static const Column columns[] = {{"server", UNIT_ID},      {"server_name", UNIT_TEXT},
                                     {"client", UNIT_ID},      {"client_name", UNIT_TEXT},
                                     {"requests", UNIT_COUNT}, {"running", UNIT_DURATION}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < traffic->services->len; i++) {
        const Service *service = traffic->services->pdata[i];
        if (service->answered)
            TABLE_ADD(table, integer_value(service->server->id), text_value(service->server->record.name),
                      integer_value(service->client->id), text_value(service->client->record.name),
                      integer_value(service->requests), integer_value(service->running_ns));
    }
    table_sort_descending(table, 5);
    report_table(report, "servers", "Time that servers ran for each client", table, TRAFFIC_ROWS);
}

void report_core_traffic(Analysis *analysis, Report *report) {
    Trace *trace = analysis->trace;
    Traffic traffic = {.trace = trace,
                       .services = g_ptr_array_new_with_free_func(g_free),
                       .receivers = g_new0(Receiver, trace->threads->len)};
    g_autoptr(Matcher) matcher = matcher_new(trace);
    int64_t until_ns = MIN(analysis->selection.to_ns, trace->end_ns);
    for (const Message *message; (message = next_selected_message(matcher, &analysis->selection));) {
        if (!message->sender.thread || !message->receiver.thread ||
            message->sender.thread == message->receiver.thread)
            continue;
        if (traffic.events_to_open > MOST_EVENTS_TO_OPEN) {
            until_ns = message->receiver.time;
            report_line(report, "Messages are counted only up to %s; --from shows later ones.",
                        time_text(until_ns).text);
            break;
        }
        add_message(&traffic, message);
    }
    for (guint i = 0; i < trace->threads->len; i++) {
        end_service(&traffic, &traffic.receivers[i], until_ns);
        idmap_clear_full(&traffic.followers, free_follower);
    }
    if (traffic.placed > 0)
        report_line(report, "%s of %s message%s between threads crossed CPUs.",
                    count_text(traffic.crossing).text, count_text(traffic.placed).text,
                    plural(traffic.placed));
    report_value(report, "messages", integer_value(traffic.placed));
    report_value(report, "crossing_messages", integer_value(traffic.crossing));
    report_services(&traffic, report);
    idmap_clear(&traffic.services_by_pair);
    g_ptr_array_unref(traffic.services);
    g_free(traffic.receivers);
}
