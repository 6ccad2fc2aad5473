#include "serve/api.h"

#include "analysis/correction.h"
#include "serve/answers.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <math.h>

/* Each place has desks of its own, so that no kind of work waits for a slower kind. */
typedef enum Place {
    PLACE_ANALYSES,
    PLACE_SCANS,
    PLACE_SQL,
    QUEUE_COUNT,
    PLACE_AT_ONCE = QUEUE_COUNT,
    PLACE_COUNT
} Place;

typedef struct Route {
    const char *name;
    const char *required;
    Answer *answer;
    Place place;
    const char *doing;
} Route;

static const Route routes[] = {
    {"trace", "", answer_trace, PLACE_AT_ONCE, NULL},
    {"timeline", "from to width", answer_timeline, PLACE_AT_ONCE, NULL},
    {"point", "thread at", answer_point, PLACE_AT_ONCE, NULL},
    {"cores", "from to width", answer_cores, PLACE_SCANS, "Reading what ran on each core"},
    {"search", "text at direction", answer_search, PLACE_SCANS, "Searching"},
    {"log", "", answer_log, PLACE_SCANS, "Reading the log"},
    {"overlays", "from to width", answer_overlays, PLACE_ANALYSES, "Following the waits"},
    {"wait", "thread at", answer_wait, PLACE_ANALYSES, "Following the waits"},
    {"section", "name", answer_section, PLACE_ANALYSES, "Analysing the trace"},
    {"sql", "sql", answer_sql, PLACE_SQL, "Running the query"},
};

/* The trace on one of its two clocks. */
typedef struct Clocked {
    Trace *trace;
    Desk *desks[PLACE_COUNT];
} Clocked;

struct Api {
    int file; /* the trace's, whose name a new recording may take */
    Clocked *measured;
    Clocked *corrected; /* null until it is first asked for; atomic */
    Queue *queues[QUEUE_COUNT];
    GMutex at_once; /* of the desks of PLACE_AT_ONCE */
};

typedef struct Errand {
    const Route *route;
    Desk *desk;
    Question *question;
} Errand;

/* One thread at a time works at a place, so its two desks can share what is known of the measured trace. */
static Clocked *clocked_new(Trace *trace, const Clocked *measured, Preparation *prepare) {
    Clocked *clocked = g_new(Clocked, 1);
    clocked->trace = trace;
    for (int place = 0; place < PLACE_COUNT; place++)
        clocked->desks[place] = desk_new(trace, measured ? measured->desks[place]->whole : NULL, prepare);
    return clocked;
}

static void clocked_free(Clocked *clocked) {
    for (int place = 0; place < PLACE_COUNT; place++)
        desk_free(clocked->desks[place]);
    g_free(clocked);
}

Api *api_new(Trace *trace, Preparation *prepare, GError **error) {
    g_autoptr(Analysis) trial = analysis_new(trace, trace_whole(trace));
    if (!prepare(trial, error))
        return NULL;
    Api *api = g_new0(Api, 1);
    api->file = open(trace->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    api->measured = clocked_new(trace, NULL, prepare);
    for (int place = 0; place < QUEUE_COUNT; place++)
        api->queues[place] = queue_new();
    return api;
}

void api_free(Api *api) {
    for (int place = 0; place < QUEUE_COUNT; place++)
        queue_free(api->queues[place]);
    g_autoptr(Trace) corrected = api->corrected ? api->corrected->trace : NULL;
    if (corrected)
        clocked_free(api->corrected);
    clocked_free(api->measured);
    g_mutex_clear(&api->at_once);
    if (api->file >= 0)
        g_close(api->file, NULL);
    g_free(api);
}

Response failure_response(int status, const char *reason) {
    Reply *reply = reply_new();
    reply_text(reply, "error", reason);
    return (Response){status, reply_finish(reply)};
}

static Response run_errand(void *context) {
    const Errand *errand = context;
    g_autoptr(GError) error = NULL;
    Reply *reply = reply_new();
    gboolean answered = errand->route->answer(errand->desk, errand->question, reply, &error);
    g_autoptr(GBytes) body = reply_finish(reply);
    return answered ? (Response){HTTP_OK, g_steal_pointer(&body)}
                    : failure_response(HTTP_BAD_REQUEST, error->message);
}

static void free_errand(void *errand) {
    question_free(((Errand *)errand)->question);
    g_free(errand);
}

/* Nobody knows how often an analysis will read the trace, so the progress only approaches 1. */
static Response ask(Api *api, Place place, const char *key, Work work, const char *doing) {
    guint64 events_read;
    Response response = queue_ask(api->queues[place], key, work, &events_read);
    if (response.body)
        return response;
    Reply *reply = reply_new();
    reply_flag(reply, "pending", true);
    reply_text(reply, "doing", doing);
    reply_value(reply, "progress",
                real_value(1 - exp(-(double)events_read / (double)(api->measured->trace->events + 1))));
    return (Response){HTTP_PENDING, reply_finish(reply)};
}

/* A correction is worked out on one copy and applied to another, so the two must hold the same events. */
static Trace *open_copy(const Api *api, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", api->file);
    Trace *copy = trace_open(path, error);
    if (copy) {
        g_free(copy->path);
        copy->path = g_strdup(api->measured->trace->path);
    }
    return copy;
}

static Response make_corrected(void *context) {
    Api *api = context;
    g_autoptr(GError) error = NULL;
    if (!api->corrected) {
        const Desk *measured = api->measured->desks[PLACE_ANALYSES];
        g_autoptr(Trace) trace = open_copy(api, &error);
        if (!trace || !trace_correct(trace, measured->whole, &error))
            return failure_response(HTTP_BAD_REQUEST, error->message);
        g_atomic_pointer_set(&api->corrected,
                             clocked_new(g_steal_pointer(&trace), api->measured, measured->prepare));
    }
    return (Response){HTTP_OK, g_bytes_new(NULL, 0)};
}

static void keep(G_GNUC_UNUSED void *context) {
}

/* Returns null, with the response to give, if that clock is not to be had yet. */
static Clocked *choose_clock(Api *api, const char *time, Response *response) {
    if (!time || strcmp(time, "measured") == 0)
        return api->measured;
    if (strcmp(time, "corrected") != 0) {
        *response = failure_response(HTTP_BAD_REQUEST, "time must be measured or corrected");
        return NULL;
    }
    if (!g_atomic_pointer_get(&api->corrected)) {
        *response = ask(api, PLACE_ANALYSES, "corrected", (Work){make_corrected, api, keep},
                        "Taking out what tracing cost");
        if (response->status != HTTP_OK)
            return NULL;
        g_bytes_unref(response->body);
    }
    return g_atomic_pointer_get(&api->corrected);
}

static Response follow_route(Api *api, const Route *route, GHashTable *parameters, const char *query) {
    Response response;
    Clocked *clocked = choose_clock(api, g_hash_table_lookup(parameters, "time"), &response);
    if (!clocked)
        return response;
    g_autoptr(GError) error = NULL;
    Errand errand = {route, clocked->desks[route->place],
                     question_new(clocked->trace, parameters, route->required, &error)};
    if (!errand.question)
        return failure_response(HTTP_BAD_REQUEST, error->message);
    if (route->place != PLACE_AT_ONCE) {
        g_autofree char *key = g_strconcat(route->name, "?", query, NULL);
        return ask(api, route->place, key, (Work){run_errand, g_memdup2(&errand, sizeof errand), free_errand},
                   route->doing);
    }
    g_mutex_lock(&api->at_once);
    response = run_errand(&errand);
    g_mutex_unlock(&api->at_once);
    question_free(errand.question);
    return response;
}

Response api_respond(Api *api, const char *name, const char *query) {
    for (const Route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (strcmp(name, route->name) != 0)
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(GHashTable) parameters = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_WWW_FORM, &error);
        return parameters ? follow_route(api, route, parameters, query)
                          : failure_response(HTTP_BAD_REQUEST, error->message);
    }
    return failure_response(HTTP_NOT_FOUND, "the API has no such request");
}
