/* Gathers the wildcards that had a rival by their source line, and judges whether each race looks meant. */
#include "analysis/mpi/mpi_mail.h"
#include "analysis/order/hazards.h"
#include "analysis/order/precedence.h"
#include "model/units.h"
#include "store/names.h"

enum {
    /* A quick check takes about a twentieth of the time that a large job's report does. */
    LEAST_QUICK_STEPS = 1 << 19,
    EVENTS_PER_QUICK_STEP = 200,
    MOST_QUICK_RANKS = 128,
    /* A line that has this many races for each pair of ranks takes whatever comes by design. */
    RACES_OF_SERVING = 8
};

typedef struct Race {
    Wildcard wildcard;
    Rival rival;
} Race;

/* One line of the source, on all the ranks that run it. */
typedef struct Line {
    Race first;
    Race crossed; /* the first whose rival was not taken at such a line; without a thread if none */
    int64_t races;
    int64_t crossings;
    int64_t pairs;
} Line;

typedef struct Tally {
    Trace *trace;
    GPtrArray *lines;
    IdMap by_place;
    IdMap places; /* of sites, since each rank has sites of its own */
    IdMap pairs;
} Tally;

static uint64_t place_of(Tally *tally, uint32_t site) {
    uint64_t *place = idmap_at(&tally->places, site);
    if (!*place)
        *place = (uintptr_t)trace_intern(tally->trace, trace_site_label(tally->trace, site));
    return *place;
}

static void count_race(void *context, const Wildcard *wildcard, const Rival *rival) {
    Tally *tally = context;
    uint64_t place = place_of(tally, wildcard->site);
    Race race = {*wildcard, *rival};
    Line *line = idmap_get_pointer(&tally->by_place, place);
    if (!line) {
        line = g_memdup2(&(Line){.first = race}, sizeof *line);
        idmap_set_pointer(&tally->by_place, place, line);
        g_ptr_array_add(tally->lines, line);
    }
    line->races++;
    uint64_t pair = hash_pair(place, (uint64_t)wildcard->thread->id << 32 | (uint32_t)wildcard->source);
    line->pairs += (*idmap_at(&tally->pairs, pair))++ == 0;
    if ((!rival->taken_at || place_of(tally, rival->taken_at) != place) && line->crossings++ == 0)
        line->crossed = race;
}

static void add_acts(Trace *trace, Hazard *hazard, const Race *race) {
    const Wildcard *wildcard = &race->wildcard;
    const Rival *rival = &race->rival;
    char *took =
        g_strdup_printf("%s's %s from any source in %s matched the message that rank %d sent in %s",
                        hazard_actor(trace, wildcard->thread), trace_site_name(trace, wildcard->site),
                        trace_site_label(trace, wildcard->site), wildcard->source,
                        trace_site_label(trace, wildcard->send_site));
    hazard_add_act(hazard,
                   (Act){wildcard->thread, wildcard->time_ns, wildcard->time_ns, wildcard->site, took});
    GString *sent = g_string_new(NULL);
    g_string_printf(sent, "it could have matched the one that %s sent in %s",
                    hazard_actor(trace, rival->thread), trace_site_label(trace, rival->site));
    if (hazard->kind == HAZARD_CROSSED_MESSAGES && rival->taken_at)
        g_string_append_printf(sent, ", which went to %s", trace_site_label(trace, rival->taken_at));
    else if (hazard->kind == HAZARD_CROSSED_MESSAGES)
        g_string_append(sent, ", which was not received");
    hazard_add_act(hazard, (Act){rival->thread, rival->time_ns, rival->time_ns, rival->site,
                                 g_string_free(sent, FALSE)});
}

static const char *remedy_for(HazardKind kind) {
    if (kind == HAZARD_CROSSED_MESSAGES)
        return "If the two messages are not interchangeable, name the source or give them different tags.";
    if (kind == HAZARD_MESSAGE_ORDER)
        return "If the result depends on their order, as a sum of reals does, receive from each rank in "
               "turn.";
    return "It takes whatever comes, over and over, as a master does, so this is probably meant. It matters "
           "only if the result depends on the order.";
}

static bool is_serving(const Line *line) {
    return line->races >= RACES_OF_SERVING * line->pairs;
}

/* A program that dispatches on the tags of whatever comes has more such lines to start and drain its loop. */
static bool has_dispatcher(const GPtrArray *lines) {
    for (guint i = 0; i < lines->len; i++) {
        const Line *line = lines->pdata[i];
        if (is_serving(line) && line->first.wildcard.takes_any_tag)
            return true;
    }
    return false;
}

static void add_line(Trace *trace, Hazards *hazards, const Line *line, bool dispatches) {
    HazardKind kind = is_serving(line) || (dispatches && line->first.wildcard.takes_any_tag) ? HAZARD_SERVING
                      : line->crossings > 0 ? HAZARD_CROSSED_MESSAGES
                                            : HAZARD_MESSAGE_ORDER;
    const Race *race = kind == HAZARD_CROSSED_MESSAGES ? &line->crossed : &line->first;
    Hazard *hazard = hazards_add(hazards, kind);
    add_acts(trace, hazard, race);
    g_autofree char *story = hazard_story(hazard);
    hazard->count = line->races;
    hazard->subject = g_strdup_printf("rank %d: %s", (int)race->wildcard.thread->record.rank,
                                      trace_site_label(trace, race->wildcard.site));
    hazard->evidence = g_strdup_printf("Messages race: %s.", story);
    hazard->remedy = g_strdup(remedy_for(kind));
}

/* Each thread in a merge holds a block, so a quick check leaves out most ranks of a large job. */
static GPtrArray *first_ranks(const MpiWorld *world) {
    GPtrArray *threads = g_ptr_array_new();
    for (guint i = 0; i < world->trace->threads->len; i++) {
        if (world->rank_of_thread[i] < MOST_QUICK_RANKS)
            g_ptr_array_add(threads, world->trace->threads->pdata[i]);
    }
    return threads;
}

static Hazards *find_races(Analysis *analysis, uint64_t most_steps) {
    Trace *trace = analysis->trace;
    const MpiWorld *world = mpi_world_of(analysis);
    Hazards *hazards = hazards_new();
    bool is_wide = world->ranks->len > MOST_QUICK_RANKS && trace->events > most_steps;
    g_autoptr(GPtrArray) threads = is_wide ? first_ranks(world) : NULL;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    Tally tally = {trace, .lines = lines};
    /* The threads of a rank may hand work to each other under a lock. */
    g_autoptr(Precedence) precedence =
        precedence_new(analysis, (PrecedenceOptions){threads, .on_race = count_race, .context = &tally});
    const Step *step;
    while ((step = precedence_next(precedence)) && --most_steps > 0)
        continue;
    if (step || is_wide)
        g_ptr_array_add(hazards->caveats,
                        g_strdup_printf("wildcards after %s%s; name the section races to check all",
                                        time_text(step ? step->time : trace->end_ns).text,
                                        is_wide ? ", or of most ranks" : ""));
    bool dispatches = has_dispatcher(lines);
    for (guint i = 0; i < lines->len; i++)
        add_line(trace, hazards, lines->pdata[i], dispatches);
    idmap_clear(&tally.by_place);
    idmap_clear(&tally.places);
    idmap_clear(&tally.pairs);
    return hazards;
}

static void *find_quickly(Analysis *analysis) {
    return find_races(analysis, MAX(LEAST_QUICK_STEPS, analysis->trace->events / EVENTS_PER_QUICK_STEP));
}

static void *find_thoroughly(Analysis *analysis) {
    return find_races(analysis, UINT64_MAX);
}

static void *find_none(G_GNUC_UNUSED Analysis *analysis) {
    return hazards_new();
}

const Hazards *message_races_of(Analysis *analysis, bool is_thorough) {
    static const SharedResult none = {find_none, hazards_free, .ignores_selection = true};
    static const SharedResult quick = {find_quickly, hazards_free, .ignores_selection = true};
    static const SharedResult thorough = {find_thoroughly, hazards_free, .ignores_selection = true};
    if (mpi_world_of(analysis)->ranks->len < 2 || mail_of(analysis)->wildcards == 0)
        return analysis_result(analysis, &none);
    const Hazards *hazards = analysis_result(analysis, &quick);
    return is_thorough && hazards->caveats->len > 0 ? analysis_result(analysis, &thorough) : hazards;
}
