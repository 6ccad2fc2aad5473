#include "serve/api.h"

#include "analysis/costs/correction.h"
#include "serve/shelf.h"
#include "serve/steering.h"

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

typedef enum ShelfName {
    SHELF_FRONT,
    SHELF_SCANS,
    SHELF_STUDY,
    SHELF_COUNT
} ShelfName;

/* The analyses and SQL share a shelf, and with it the wait graph. */
static const struct {
    ShelfName shelf;
    int desk;
} seats[PLACE_COUNT] = {[PLACE_ANALYSES] = {SHELF_STUDY, 0},
                        [PLACE_SQL] = {SHELF_STUDY, 1},
                        [PLACE_SCANS] = {SHELF_SCANS, 0},
                        [PLACE_AT_ONCE] = {SHELF_FRONT, 0}};

typedef struct Route {
    const char *name;
    const char *required;
    Answer *answer;
    Place place;
    const char *doing;
} Route;

static const Route routes[] = {
    {"trace", "", answer_trace, PLACE_AT_ONCE, NULL},
    {"news", "since", answer_news, PLACE_AT_ONCE, NULL},
    {"timeline", "from to width", answer_timeline, PLACE_AT_ONCE, NULL},
    {"point", "thread at", answer_point, PLACE_AT_ONCE, NULL},
    {"cores", "from to width", answer_cores, PLACE_SCANS, "Reading what ran on each core"},
    {"skips", "", answer_skips, PLACE_SCANS, "Finding the pauses"},
    {"search", "text at direction", answer_search, PLACE_SCANS, "Searching"},
    {"log", "", answer_log, PLACE_SCANS, "Reading the log"},
    {"overlays", "from to width", answer_overlays, PLACE_ANALYSES, "Following the waits"},
    {"crossings", "from to width", answer_crossings, PLACE_ANALYSES, "Following the waits"},
    {"wait", "thread at", answer_wait, PLACE_ANALYSES, "Following the waits"},
    {"section", "name", answer_section, PLACE_ANALYSES, "Analysing the trace"},
    {"sql", "sql", answer_sql, PLACE_SQL, "Running the query"},
};

/* The trace on one of its two clocks. */
typedef struct Clocked {
    Trace *trace;
    Shelf *shelves[SHELF_COUNT];
} Clocked;

struct Api {
    Preparation *prepare;
    _Atomic uint64_t events; /* in the latest edition that an answer came from */
    Clocked *measured;
    Clocked *corrected; /* null until it is first asked for; atomic */
    Queue *queues[QUEUE_COUNT];
};

typedef struct Errand {
    Api *api;
    const Route *route;
    Shelf *shelf;
    Question *question;
} Errand;

static Clocked *clocked_new(Trace *trace, const Clocked *measured, Preparation *prepare) {
    Clocked *clocked = g_new(Clocked, 1);
    clocked->trace = trace;
    for (ShelfName name = 0; name < SHELF_COUNT; name++) {
        Shelf *recorded = measured && name == SHELF_STUDY ? measured->shelves[name] : NULL;
        clocked->shelves[name] = trace->ending == TRACE_GROWING && name != SHELF_FRONT
                                     ? shelf_new_for_copy(trace, prepare)
                                     : shelf_new(trace, recorded, prepare);
    }
    return clocked;
}

static void clocked_free(Clocked *clocked) {
    for (ShelfName name = 0; name < SHELF_COUNT; name++)
        shelf_free(clocked->shelves[name]);
    g_free(clocked);
}

Api *api_new(Trace *trace, Preparation *prepare, GError **error) {
    g_autoptr(Analysis) trial = analysis_new(trace, trace_whole(trace));
    /* What the user has named may yet come in a growing trace. */
    if (trace->ending != TRACE_GROWING && !prepare(trial, error))
        return NULL;
    Api *api = g_new0(Api, 1);
    api->prepare = prepare;
    api->events = trace->events;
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
    Question *question = errand->question;
    Desk *desk = shelf_take(errand->shelf, seats[errand->route->place].desk, question->edition, &error);
    if (!desk)
        return failure_response(HTTP_CONFLICT, error->message);
    errand->api->events = desk->trace->events;
    Reply *reply = reply_new();
    gboolean answered =
        question_place(question, desk->trace, &error) && errand->route->answer(desk, question, reply, &error);
    shelf_put_back(errand->shelf, desk);
    g_autoptr(GBytes) body = reply_finish(reply);
    return answered ? (Response){HTTP_OK, g_steal_pointer(&body)}
                    : failure_response(HTTP_BAD_REQUEST, error->message);
}

static void free_errand(void *errand) {
    question_free(((Errand *)errand)->question);
    g_free(errand);
}

/* Nobody knows how often an analysis will read the trace, so the progress only approaches 1. The response has
 * no body if the work's deadline has passed. */
static Response ask(Api *api, Place place, const char *key, Work work, const char *doing) {
    Progress progress;
    Response response = queue_ask(api->queues[place], key, work, &progress);
    if (response.body || progress.is_late)
        return response;
    Reply *reply = reply_new();
    reply_flag(reply, "pending", true);
    reply_text(reply, "doing", doing);
    reply_value(reply, "progress",
                real_value(1 - exp(-(double)progress.events_read / (double)(api->events + 1))));
    return (Response){HTTP_PENDING, reply_finish(reply)};
}

/* A correction is worked out on one copy and applied to another, so the two must hold the same events. */
static gboolean correct(Api *api, GError **error) {
    Shelf *study = api->measured->shelves[SHELF_STUDY];
    g_autoptr(Trace) trace = open_copy(api->measured->trace, error);
    Desk *measured = trace ? shelf_take(study, seats[PLACE_ANALYSES].desk, edition_of(trace), error) : NULL;
    if (!measured)
        return FALSE;
    gboolean is_corrected =
        trace_correct(trace, desk_analysis(measured, &measured->common->selection), error);
    desk_start_afresh(measured, measured->common);
    shelf_put_back(study, measured);
    if (is_corrected)
        g_atomic_pointer_set(&api->corrected,
                             clocked_new(g_steal_pointer(&trace), api->measured, api->prepare));
    return is_corrected;
}

static Response make_corrected(void *context) {
    Api *api = context;
    g_autoptr(GError) error = NULL;
    return api->corrected || correct(api, &error) ? (Response){HTTP_OK, g_bytes_new(NULL, 0)}
                                                  : failure_response(HTTP_BAD_REQUEST, error->message);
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

static Response answer_at_once(Errand *errand) {
    Question *question = errand->question;
    Answer *answer = errand->route->answer;
    if (answer == answer_news)
        shelf_await_news(errand->shelf, question->since);
    if (answer == answer_news || answer == answer_trace)
        question->edition = INT64_MAX;
    return run_errand(errand);
}

/* The queue takes over the question. A query's time runs from the first request, so it includes its turn. */
static Response answer_in_turn(const Errand *errand, const char *query) {
    const Route *route = errand->route;
    int64_t timeout_ms = errand->question->timeout;
    Work work = {run_errand, g_memdup2(errand, sizeof *errand), free_errand,
                 route->place == PLACE_SQL ? errand->question->asked_us + timeout_ms * 1000 : 0};
    g_autofree char *key = g_strconcat(route->name, "?", query, NULL);
    Response response = ask(errand->api, route->place, key, work, route->doing);
    if (response.body)
        return response;
    g_autoptr(GError) error = NULL;
    fail_as_late(timeout_ms, &error);
    return failure_response(HTTP_BAD_REQUEST, error->message);
}

static Response follow_route(Api *api, const Route *route, GHashTable *parameters, const char *query) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Question) question = question_new(parameters, route->required, &error);
    if (!question)
        return failure_response(HTTP_BAD_REQUEST, error->message);
    Response response;
    Clocked *clocked = choose_clock(api, g_hash_table_lookup(parameters, "time"), &response);
    if (!clocked)
        return response;
    Errand errand = {api, route, clocked->shelves[seats[route->place].shelf], question};
    if (route->place == PLACE_AT_ONCE)
        return answer_at_once(&errand);
    errand.question = g_steal_pointer(&question);
    return answer_in_turn(&errand, query);
}

Response api_respond(Api *api, const char *name, const char *query, Authority authority) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) parameters = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_WWW_FORM, &error);
    if (!parameters)
        return failure_response(HTTP_BAD_REQUEST, error->message);
    if (strcmp(name, "control") == 0)
        return steer(api->measured->trace, parameters, authority);
    for (const Route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (strcmp(name, route->name) == 0)
            return follow_route(api, route, parameters, query);
    }
    return failure_response(HTTP_NOT_FOUND, "the API has no such request");
}
