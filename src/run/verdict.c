#include "run/verdict.h"

#include "analysis/events/notices.h"
#include "analysis/graph/roles.h"
#include "analysis/order/hazards.h"
#include "model/units.h"
#include "store/names.h"
#include "store/walker.h"
#include "wire/mpi.h"
#include "wire/openmp.h"

#include <sys/wait.h>

enum {
    MOST_THREADS_LISTED = 16
};

#define DEPARTED "the replay departed from the recording"

static const char *const endings[] = {[TRACK_RETURNED] = "the thread ends",
                                      [TRACK_EXITED] = "the process exits",
                                      [TRACK_CRASHED] = "the thread crashes",
                                      [TRACK_CUT_OFF] = "nothing more"};

static const TrackState *state_of(const Script *script, uint32_t track) {
    return &plan_states(script->plan)[track];
}

/* The next that the user would know as one. Its site is 0 if there is none. */
static PlanStep next_step(const Script *script, uint32_t track) {
    uint64_t index = state_of(script, track)->steps_done;
    PlanStep step = script_step(script, track, index);
    return step.kind == PLAN_PACE ? script_step(script, track, index + 1) : step;
}

static bool has_steps_left(const Script *script, uint32_t track) {
    return next_step(script, track).site != 0;
}

uint32_t verdict_laggard(const Script *script, bool with_cut_off) {
    uint32_t laggard = 0;
    uint64_t earliest = UINT64_MAX;
    for (uint32_t track = 1; track < script->track_count; track++) {
        if (!has_steps_left(script, track) ||
            (!with_cut_off && script->tracks[track].ending == TRACK_CUT_OFF))
            continue;
        /* Within a millisecond, a thread that waits is not the cause. */
        uint64_t rank = 2 * (uint64_t)next_step(script, track).time_ms +
                        (state_of(script, track)->standing == STANDS_WAITING);
        if (rank < earliest) {
            earliest = rank;
            laggard = track;
        }
    }
    return laggard;
}

static const char *label_of(const Script *script, uint32_t track) {
    const TraceThread *thread = script_thread(script, track);
    if (!thread)
        return "a thread that the recording does not have";
    const char *label = roles_of(script->analysis)->thread_labels[thread->index];
    g_autofree char *of_main = g_strconcat("the main thread of ", label, NULL);
    return is_main_thread(thread) && thread->record.rank < 0 ? trace_intern(script->analysis->trace, of_main)
                                                             : label;
}

static void put_envelope(GString *out, int peer, int tag) {
    if (peer < 0)
        g_string_append(out, peer == PEER_ANY ? " with any rank" : " with no rank of this job");
    else
        g_string_append_printf(out, " with rank %d", peer);
    g_string_append_printf(out, tag == TAG_ANY ? " and any tag" : " and tag %d", tag);
}

static void put_step(GString *out, const Script *script, PlanStep step) {
    Trace *trace = script->analysis->trace;
    const char *name = trace_site_name(trace, step.site);
    if (step.kind == PLAN_SHARE && g_str_equal(name, OPENMP_CHUNK_NOTE))
        g_string_append_printf(out, OPENMP_CHUNK_NOTE, (long long)step.first, (long long)step.end);
    else if (step.kind == PLAN_SHARE && g_str_equal(name, OPENMP_SECTION_NOTE))
        g_string_append_printf(out, OPENMP_SECTION_NOTE, (unsigned)step.first);
    else
        g_string_append(out, name);
    if (step.kind <= PLAN_WOKEN && step.object && step.object < script->objects->len)
        g_string_append_printf(
            out, " on %s",
            trace_object_name(trace, g_array_index(script->objects, ScriptObject, step.object).id));
    if (step.kind == PLAN_TRANSFER && trace_site(trace, step.site)->op != OP_MPI_COLLECTIVE)
        put_envelope(out, step.peer, step.tag);
    g_string_append_printf(out, " in %s", trace_site_label(trace, step.site));
}

/* The last that a track has taken, as the user would know it. Its site is 0 if there is none.
 */
static PlanStep last_step(const Script *script, uint32_t track) {
    const TrackState *state = state_of(script, track);
    uint64_t index = state->steps_done - (state->repeats_done == 0);
    while (script_step(script, track, index).kind >= PLAN_FINISH)
        index--;
    return script_step(script, track, index);
}

static void put_recorded(GString *out, const Script *script, uint32_t track) {
    g_string_append(out, "\n  recorded: ");
    if (has_steps_left(script, track))
        put_step(out, script, next_step(script, track));
    else
        g_string_append(out, track ? endings[script->tracks[track].ending] : "nothing");
}

static void put_last_agreed(GString *out, const Script *script, uint32_t track) {
    if (!last_step(script, track).site)
        return;
    g_string_append(out, "\n  the last that agreed: ");
    put_step(out, script, last_step(script, track));
}

static GString *begin_difference(const Script *script, uint32_t track) {
    GString *out = g_string_new(DEPARTED);
    PlanStep step = has_steps_left(script, track) ? next_step(script, track) : last_step(script, track);
    if (step.site)
        g_string_append_printf(out, " at about %s,", duration_text(step.time_ms * INT64_C(1000000)).text);
    g_string_append_printf(out, " in %s", label_of(script, track));
    return out;
}

char *verdict_departure(const Script *script, const char *place) {
    const PlanState *state = &script->plan->state;
    uint32_t track = state->departed_track < script->track_count ? state->departed_track : 0;
    GString *out = begin_difference(script, track);
    if (state->departure == DEPARTS_BY_LOOP) {
        g_string_append_printf(
            out, "\n  a loop of the parallel region in %s has other iterations than were recorded",
            place ?: "?");
        return g_string_free(out, FALSE);
    }
    put_recorded(out, script, track);
    g_string_append_printf(out, "\n  replayed: %.*s", (int)sizeof state->departed_call, state->departed_call);
    if (state->departure == DEPARTS_BY_OBJECT)
        g_string_append(out, " on another object");
    else if (state->departure == DEPARTS_BY_PEER)
        put_envelope(out, state->departed_peer, state->departed_tag);
    else if (state->departure != DEPARTS_BY_CALL)
        g_string_append(out, endings[state->departure == DEPARTS_BY_EXIT    ? TRACK_EXITED
                                     : state->departure == DEPARTS_BY_CRASH ? TRACK_CRASHED
                                                                            : TRACK_RETURNED]);
    if (place)
        g_string_append_printf(out, " in %s", place);
    put_last_agreed(out, script, track);
    return g_string_free(out, FALSE);
}

static void put_status(GString *out, int wait_status) {
    if (!WIFSIGNALED(wait_status)) {
        g_string_append_printf(out, "exits with status %d", WEXITSTATUS(wait_status));
        return;
    }
    g_string_append(out, "is ended by ");
    describe_signal(out, WTERMSIG(wait_status));
}

static int recorded_status(const Script *script) {
    return (int)trace_fact_number(script->analysis->trace, FACT_WAIT_STATUS, 0);
}

/* What the replay did not get to: the next step of a track, or with none the ending. */
static GString *begin_shortfall(const Script *script, uint32_t track) {
    GString *out = track ? begin_difference(script, track) : g_string_new(DEPARTED " at its end");
    if (track) {
        put_recorded(out, script, track);
    } else {
        g_string_append(out, "\n  recorded: the command ");
        put_status(out, recorded_status(script));
    }
    return out;
}

static void put_standing(GString *out, const Script *script, uint32_t track) {
    const TrackState *state = state_of(script, track);
    PlanStep step = has_steps_left(script, track) ? next_step(script, track) : last_step(script, track);
    bool is_inside =
        has_steps_left(script, track) || (step.flags & PLAN_OPEN) ||
        (step.kind == PLAN_CALL && trace_site(script->analysis->trace, step.site)->op == OP_COND_WAIT);
    g_string_append_printf(out, "\n  %s, tid %u, %s", label_of(script, track), state->tid,
                           !step.site  ? "has taken no step"
                           : is_inside ? "waits at "
                                       : "is past ");
    if (step.site)
        put_step(out, script, step);
}

static void put_standings(GString *out, const Script *script, unsigned standings) {
    uint32_t count = 0;
    for (uint32_t track = 1; track < script->track_count; track++) {
        if ((standings >> (state_of(script, track)->standing & 7) & 1) && count++ < MOST_THREADS_LISTED)
            put_standing(out, script, track);
    }
    if (count > MOST_THREADS_LISTED)
        g_string_append_printf(out, "\n  and %u more", count - MOST_THREADS_LISTED);
}

char *verdict_stall(const Script *script, int64_t silence_ns) {
    uint32_t track = verdict_laggard(script, true);
    GString *out = begin_shortfall(script, track);
    g_string_append_printf(out, "\n  replayed: %s for %s; --patience waits longer",
                           track && state_of(script, track)->standing == STANDS_UNBORN ? "no such thread"
                                                                                       : "nothing",
                           duration_text(silence_ns).text);
    put_last_agreed(out, script, track);
    put_standings(out, script, 1 << STANDS_WAITING | 1 << STANDS_PARKED);
    return g_string_free(out, FALSE);
}

char *verdict_ending(const Script *script, int wait_status) {
    /* Whether a core is dumped is no part of the program's doing. */
    bool is_same = (wait_status | WCOREFLAG) == (recorded_status(script) | WCOREFLAG);
    uint32_t track = verdict_laggard(script, !is_same);
    if (is_same && !track)
        return NULL;
    GString *out = begin_shortfall(script, track);
    bool is_unborn = track && state_of(script, track)->standing == STANDS_UNBORN;
    g_string_append_printf(out, "\n  replayed: %sthe command ", is_unborn ? "no such thread, and " : "");
    put_status(out, wait_status);
    put_last_agreed(out, script, track);
    return g_string_free(out, FALSE);
}

static bool was_deadlocked(const Script *script, uint32_t track) {
    const GPtrArray *deadlocks = deadlocks_of(script->analysis)->list;
    for (guint i = 0; i < deadlocks->len; i++) {
        const GArray *acts = ((const Hazard *)deadlocks->pdata[i])->acts;
        bool is_member = false;
        int64_t closed_ns = 0;
        for (guint j = 0; j < acts->len; j++) {
            is_member |= g_array_index(acts, Act, j).thread == script_thread(script, track);
            closed_ns = MAX(closed_ns, g_array_index(acts, Act, j).time_ns);
        }
        if (is_member && closed_ns <= script->until_ns)
            return true;
    }
    return false;
}

char *verdict_escape(const Script *script) {
    for (uint32_t track = 1; track < script->track_count; track++) {
        if (!state_of(script, track)->has_returned || !was_deadlocked(script, track))
            continue;
        GString *out = g_string_append(begin_difference(script, track), "\n  recorded: ");
        put_step(out, script, last_step(script, track));
        return g_string_free(g_string_append(out, " deadlocks\n  replayed: it returns"), FALSE);
    }
    return NULL;
}

char *verdict_arrival(const Script *script) {
    GString *out = g_string_new(NULL);
    if (script_is_cut_by_user(script))
        g_string_printf(out, "the replay has stopped at %s of the recording",
                        duration_text(script->until_ns).text);
    else
        g_string_printf(out, "the replay has come to where the recorded run was ended from outside");
    put_standings(out, script, STANDINGS_ALIVE);
    if (script->end_request) {
        describe_signal(g_string_append(out, "\nnot replayed: what the program did after "),
                        script->end_request);
        g_string_append_printf(out, " reached it at %s", duration_text(script->until_ns).text);
    }
    return g_string_free(out, FALSE);
}

char *verdict_caveats(const Script *script) {
    static const char *const texts[] = {"locks and waits that the program builds on futexes",
                                        "which thread runs each OpenMP task",
                                        "which thread runs a `single` with copyprivate or in LLVM's runtime",
                                        "the wildcards of persistent MPI receives",
                                        "the order in which the threads of one rank post their receives"};
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (script->caveats >> i & 1)
            g_string_append_printf(out, "%snot replayed: %s", out->len ? "\n" : "", texts[i]);
    }
    const GArray *spots = script->analysis->trace->blind_spots;
    for (guint i = 0; i < MIN(spots->len, MOST_THREADS_LISTED); i++) {
        const BlindSpot *spot = &g_array_index(spots, BlindSpot, i);
        g_string_append_printf(out, "%snot replayed: %s, since %s", out->len ? "\n" : "", spot->what,
                               spot->why);
    }
    return g_string_free(out, out->len == 0);
}
