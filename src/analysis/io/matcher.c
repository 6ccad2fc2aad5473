#include "analysis/io/matcher.h"

#include "analysis/io/channel.h"
#include "analysis/io/departures.h"
#include "analysis/io/handoffs.h"
#include "analysis/io/mailboxes.h"
#include "analysis/io/routes.h"
#include "store/merge.h"
#include "wire/io.h"

#define OPS_OF_HANDOFFS (OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE))
#define OPS_OF_LEDGERS \
    (OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_CREATE) | OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT))
#define OPS_OF_CHANNELS (OPS_OF_LEDGERS | OP_BIT(OP_CLOSE) | OP_BIT(OP_POLL) | OP_BIT(OP_EXEC))

enum {
    LONGEST_WAKE_AT_END_NS = 1000000
};

typedef struct Caller {
    GArray *open;      /* of OpenCall, innermost last; null until it is needed */
    uint64_t finished; /* 1 + the ordinal of the last step that ended a call */
    Party cause;       /* of that call */
} Caller;

struct Matcher {
    Trace *trace;
    Routes *routes;
    Traffic traffic;
    Handoffs *handoffs;
    Departures *departures; /* null without channels */
    GPtrArray *channels;
    IdMap channels_by_identity;
    Caller *callers; /* by thread index */
    Merge *merge;    /* null at the end */
    int64_t time_ns;
    guint next_message;
    guint next_to_empty;
};

static Channel *channel_at(Matcher *matcher, const Object *object, uint64_t identity) {
    if (!object_is_channel(object) || identity == 0)
        return NULL;
    Channel *channel = idmap_get_pointer(&matcher->channels_by_identity, identity);
    if (channel)
        return channel;
    channel = g_new0(Channel, 1);
    channel->identity = identity;
    channel->ledger.kind = (WireObjectKind)object->kind;
    channel->ledger.is_network = identity_kind(identity) == IDENTITY_NETWORK;
    channel->ledger.is_on_board = identity_kind(identity) == IDENTITY_BOARD;
    idmap_set_pointer(&matcher->channels_by_identity, identity, channel);
    g_ptr_array_add(matcher->channels, channel);
    return channel;
}

static Channel *incoming(Matcher *matcher, const Object *object) {
    return channel_at(matcher, object, (uint64_t)object->identity);
}

static Channel *outgoing(Matcher *matcher, const Object *object) {
    return object_is_channel(object) ? channel_at(matcher, object, routes_target(matcher->routes, object))
                                     : NULL;
}

static OpenCall begin_transfer(Matcher *matcher, const Step *step) {
    const Object *object = trace_object(matcher->trace, step_call(step).object);
    OpenCall call = {.channel = step->op == OP_READ ? incoming(matcher, object) : outgoing(matcher, object)};
    if (call.channel)
        (step->op == OP_READ ? channel_begin_read : channel_begin_write)(&matcher->traffic, &call, step);
    return call;
}

/* For a call that found the channel at its end. A close long before that was of one copy among several. */
static Party or_departure(const Matcher *matcher, const Channel *channel, const Step *step, Party cause) {
    if (!channel->made_in_trace || cause.time > MAX(step_start(step), step->time - LONGEST_WAKE_AT_END_NS))
        return cause;
    Party departure = departures_during(matcher->departures, step, channel->made_ns);
    return departure.time > cause.time ? departure : cause;
}

static Party end_transfer(Matcher *matcher, const OpenCall *call, const Step *step) {
    if (!call->channel)
        return (Party){0};
    if (step->op == OP_WRITE)
        return channel_end_write(&matcher->traffic, call, step);
    Party cause = channel_end_read(&matcher->traffic, call, step);
    bool is_end =
        step_has_result(step) && step_call(step).result == 0 && ledger_is_stream(&call->channel->ledger);
    return is_end ? or_departure(matcher, call->channel, step, cause) : cause;
}

static Party on_transfer(Matcher *matcher, Caller *caller, const Step *step) {
    if (step_shape(step) == SHAPE_INSTANT) {
        OpenCall call = begin_transfer(matcher, step);
        return end_transfer(matcher, &call, step);
    }
    if (!caller->open)
        caller->open = g_array_new(FALSE, FALSE, sizeof(OpenCall));
    if (step_shape(step) == SHAPE_BEGIN) {
        OpenCall call = begin_transfer(matcher, step);
        g_array_append_val(caller->open, call);
        return (Party){0};
    }
    /* A walker's steps are balanced, whatever the file holds. */
    OpenCall call = g_array_index(caller->open, OpenCall, caller->open->len - 1);
    g_array_set_size(caller->open, caller->open->len - 1);
    return end_transfer(matcher, &call, step);
}

/* The kernel reuses identities, so what an earlier channel left unread is given up. */
static void restart(Matcher *matcher, Channel *channel, const Step *step) {
    if (!channel)
        return;
    channel->made_in_trace |= step->op == OP_CREATE;
    channel->made_ns = step->time;
    channel_empty(&matcher->traffic, channel);
    ledger_restart(&channel->ledger, step->time);
}

static Party on_poll(Matcher *matcher, const Step *step, const Object *ready) {
    if (step_call(step).sequence == READY_TO_WRITE) {
        const Channel *channel = outgoing(matcher, ready);
        return channel ? channel->room_maker : (Party){0};
    }
    Party connect = routes_connect(matcher->routes, ready, step->time);
    const Channel *channel = incoming(matcher, ready);
    if (connect.thread || !channel)
        return connect;
    Party waker = channel_waker(channel, step->time);
    return channel->sends.head || !ledger_is_stream(&channel->ledger)
               ? waker
               : or_departure(matcher, channel, step, waker);
}

static Party on_other_call(Matcher *matcher, const Step *step) {
    Call call = step_call(step);
    const Object *object = trace_object(matcher->trace, call.object);
    const Object *outcome = trace_object(matcher->trace, (uint32_t)call.outcome);
    Channel *closed =
        step->op == OP_CLOSE && step_shape(step) == SHAPE_BEGIN ? outgoing(matcher, object) : NULL;
    if (closed)
        closed->last_close = party_of(step);
    if (!step_has_result(step))
        return (Party){0};
    if (step->op == OP_POLL)
        return on_poll(matcher, step, outcome);
    if (step->op == OP_CREATE) {
        restart(matcher, incoming(matcher, object), step);
        restart(matcher, outgoing(matcher, object), step);
    } else if (outcome->kind == OBJECT_STREAM_SOCKET) {
        restart(matcher, outgoing(matcher, outcome), step);
    }
    bool accepted = step->op == OP_ACCEPT && call.result >= 0;
    return accepted ? routes_connect(matcher->routes, object, step->time) : (Party){0};
}

static bool advance(Matcher *matcher) {
    const Step *step = matcher->merge ? merge_next(matcher->merge) : NULL;
    if (!step) {
        g_clear_pointer(&matcher->merge, merge_free);
        return false;
    }
    if (step->origin == STEP_RECORDED)
        matcher->time_ns = step->time;
    blackouts_advance(&matcher->traffic.blackouts, matcher->time_ns);
    Caller *caller = &matcher->callers[step->thread->index];
    Party cause = {0};
    if (step->op == OP_EXEC)
        departures_add_exec(matcher->departures, step);
    else if (step->op == OP_READ || step->op == OP_WRITE)
        cause = on_transfer(matcher, caller, step);
    else if (OP_BIT(step->op) & OPS_OF_HANDOFFS)
        cause = handoffs_add(matcher->handoffs, step);
    else
        cause = on_other_call(matcher, step);
    if (step_has_result(step)) {
        caller->finished = step->ordinal + 1;
        caller->cause = cause;
    }
    return true;
}

static void start_pass(Matcher *matcher, OpSet ops) {
    Selection whole = trace_whole(matcher->trace);
    matcher->merge = merge_new(matcher->trace, &whole, 1 << LANE_PROGRAM, ops);
    matcher->time_ns = 0;
    blackouts_rewind(&matcher->traffic.blackouts);
    for (guint i = 0; i < matcher->trace->threads->len; i++)
        matcher->callers[i].finished = 0;
}

static void survey(Matcher *matcher) {
    matcher->traffic.surveying = true;
    start_pass(matcher, OPS_OF_LEDGERS);
    while (advance(matcher))
        continue;
    matcher->traffic.surveying = false;
    for (guint i = 0; i < matcher->channels->len; i++) {
        Channel *channel = matcher->channels->pdata[i];
        ledger_close_survey(&channel->ledger);
        channel->room_maker = (Party){0};
    }
}

static bool has_channels(const Trace *trace) {
    for (guint i = 0; i < trace->objects->len; i++) {
        if (object_is_channel(trace->objects->pdata[i]))
            return true;
    }
    return false;
}

Matcher *matcher_new(Trace *trace) {
    Matcher *matcher = g_new0(Matcher, 1);
    Traffic *traffic = &matcher->traffic;
    traffic->horizon_ns = INT64_MAX;
    bool needs_channels = has_channels(trace);
    /* Finding damage reads the whole file. */
    bool has_traffic = needs_channels || (trace->all_ops & OPS_OF_HANDOFFS);
    blackouts_init(&traffic->blackouts, trace,
                   has_traffic ? trace_find_damage(trace) : g_array_new(FALSE, FALSE, sizeof(TraceGap)));
    traffic->mailboxes = mailboxes_new();
    traffic->messages = g_array_new(FALSE, FALSE, sizeof(Message));
    matcher->trace = trace;
    matcher->routes = routes_new(trace, traffic->blackouts.first_ns);
    matcher->handoffs = handoffs_new(trace, &traffic->blackouts, traffic->messages);
    matcher->channels = g_ptr_array_new_with_free_func(g_free);
    matcher->callers = g_new0(Caller, trace->threads->len);
    if (needs_channels) {
        matcher->departures = departures_new(trace);
        survey(matcher);
    }
    start_pass(matcher, OPS_OF_HANDOFFS | (needs_channels ? OPS_OF_CHANNELS : 0));
    return matcher;
}

void matcher_free(Matcher *matcher) {
    for (guint i = 0; i < matcher->channels->len; i++)
        channel_empty(&matcher->traffic, matcher->channels->pdata[i]);
    for (guint i = 0; i < matcher->trace->threads->len; i++) {
        g_autoptr(GArray) open = matcher->callers[i].open;
        for (guint depth = 0; open && depth < open->len; depth++)
            open_call_abandon(&g_array_index(open, OpenCall, depth));
    }
    g_clear_pointer(&matcher->merge, merge_free);
    g_free(matcher->callers);
    g_ptr_array_unref(matcher->channels);
    idmap_clear(&matcher->channels_by_identity);
    handoffs_free(matcher->handoffs);
    g_clear_pointer(&matcher->departures, departures_free);
    routes_free(matcher->routes);
    g_array_unref(matcher->traffic.messages);
    g_hash_table_unref(matcher->traffic.mailboxes);
    blackouts_clear(&matcher->traffic.blackouts);
    g_free(matcher);
}

bool matcher_cause(Matcher *matcher, const Step *step, Party *cause) {
    const Caller *caller = &matcher->callers[step->thread->index];
    bool is_followed = step->op == OP_RECEIVE || matcher->channels->len > 0;
    if (!step_has_result(step) || !(OP_BIT(step->op) & OPS_RELEASED_BY_TRAFFIC) || !is_followed)
        return false;
    while (caller->finished <= step->ordinal && advance(matcher))
        g_array_set_size(matcher->traffic.messages, 0);
    *cause = caller->cause;
    return caller->finished == step->ordinal + 1 && cause->thread && cause->time <= step->time;
}

static bool give_up_some(Matcher *matcher) {
    if (matcher->next_to_empty == matcher->channels->len)
        return handoffs_give_up(matcher->handoffs);
    channel_empty(&matcher->traffic, matcher->channels->pdata[matcher->next_to_empty++]);
    return true;
}

void matcher_set_horizon(Matcher *matcher, int64_t time_ns) {
    matcher->traffic.horizon_ns = time_ns;
}

static bool is_past_horizon(const Matcher *matcher) {
    int64_t horizon_ns = matcher->traffic.horizon_ns;
    return matcher->time_ns > horizon_ns && matcher->traffic.early_sends == 0 &&
           handoffs_oldest_ns(matcher->handoffs) > horizon_ns;
}

const Message *matcher_next(Matcher *matcher) {
    GArray *messages = matcher->traffic.messages;
    while (matcher->next_message == messages->len) {
        g_array_set_size(messages, 0);
        matcher->next_message = 0;
        if (is_past_horizon(matcher) || (!advance(matcher) && !give_up_some(matcher)))
            return NULL;
    }
    return &g_array_index(messages, Message, matcher->next_message++);
}
