#include "run/script.h"

#include "analysis/gaps.h"
#include "analysis/graph/roles.h"
#include "analysis/order/ending.h"
#include "files/scratch.h"
#include "model/board.h"
#include "model/error.h"
#include "run/script_steps.h"
#include "store/names.h"
#include "store/walker.h"
#include "wire/mpi.h"
#include "wire/notice.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HOLES_PER_THREAD = 2, /* a condition wait takes two numbers before it records them */
    SPARE_LIVE_SLOTS = 1 << 14
};

static const char *find_unkept(Trace *trace) {
    for (guint i = 0; i < trace->threads->len; i++) {
        g_autoptr(Walker) walker = walker_new(trace, trace->threads->pdata[i], LANE_PROGRAM, 0, INT64_MAX,
                                              OP_BIT(OP_MARK) | OP_BIT(OP_STRETCH) | OP_BIT(OP_GAP));
        for (const Step *step; (step = walker_next(walker));) {
            if (step->op == OP_GAP)
                return "events were lost; record again with larger --buffers";
            if (step->op == OP_STRETCH)
                return "--calibrate only counted some events; record again without it";
            if (step_arg(step, 0) == MARK_UNKEPT)
                return "--ring or --delay left out part of the run; record again without them";
        }
    }
    return NULL;
}

static char *find_flaw(Analysis *analysis) {
    Trace *trace = analysis->trace;
    const Fact *format = trace_fact(trace, FACT_IMPORTED);
    if (format)
        return g_strdup_printf("it comes from %s, which does not hold the order of a run", format->text);
    if (trace->ending != TRACE_FINISHED)
        return missing_end_text(trace);
    if (!trace_fact(trace, FACT_COMMAND) || trace_fact(trace, FACT_BOARD))
        return g_strdup("it was not made by `weft record`");
    const GArray *gaps = gaps_of(analysis);
    if (gaps->len > 0) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, 0);
        return g_strdup_printf("it has %u gap%s, the first at %s, where %s", gaps->len, plural(gaps->len),
                               time_text(gap->start_ns).text, gap->reason);
    }
    if (trace_fact(trace, FACT_OUTLIVED))
        return g_strdup("the program ran on after its end; record again without --duration or --ring");
    const TraceThread *first = trace->threads->len > 0 ? trace->threads->pdata[0] : NULL;
    if (first && first->record.ending == THREAD_RUNNING && trace->blind_spots->len == 0)
        return g_strdup("its end was cut off; replay the whole trace with --until");
    return g_strdup(find_unkept(trace));
}

static bool serves_mpi(const TraceThread *thread) {
    return thread->record.rank == RANK_LAUNCHER || thread->record.rank == RANK_LIBRARY;
}

/* `firsts` maps a pid to the first thread of the latest process that had it. */
static PlanTrack track_of(const Trace *trace, const TraceThread *thread, const IdMap *firsts) {
    PlanTrack track = {.thread = thread->id, .command = plan_name_hash(thread->process->command)};
    const TraceThread *parent = trace_thread_of_object(trace, (uint32_t)thread->record.creator);
    if (parent) {
        track.ordinal = (uint32_t)thread->record.ordinal;
    } else if (is_main_thread(thread)) {
        parent = idmap_get_pointer(firsts, (uint64_t)thread->process->parent_pid);
    } else {
        parent = idmap_get_pointer(firsts, (uint64_t)thread->process->pid);
        track.ordinal = PLAN_UNANNOUNCED;
    }
    if (parent && !serves_mpi(parent))
        track.parent = parent->id;
    else if (is_main_thread(thread))
        track.ordinal = 0;
    const TraceThread *leader = idmap_get_pointer(firsts, (uint64_t)thread->process->pid);
    track.leader = leader ? leader->id : thread->id;
    return track;
}

/* What a launcher starts may be a script, which has a rank only through the program that it runs. */
static void give_ranks_to_roots(const Trace *trace, GArray *tracks) {
    g_auto(IdMap) roots = {0};
    for (guint i = 1; i < tracks->len; i++) {
        const PlanTrack *track = &g_array_index(tracks, PlanTrack, i);
        uint64_t root = track->parent ? idmap_get(&roots, track->parent) : i;
        *idmap_at(&roots, track->thread) = root;
        int64_t rank = trace_thread(trace, track->thread)->record.rank;
        if (root && rank > 0)
            g_array_index(tracks, PlanTrack, root).ordinal = (uint32_t)rank;
    }
}

static int compare_births(const void *left, const void *right) {
    const PlanTrack *a = left;
    const PlanTrack *b = right;
    return a->parent != b->parent     ? (a->parent < b->parent ? -1 : 1)
           : a->ordinal != b->ordinal ? (a->ordinal < b->ordinal ? -1 : 1)
                                      : (a->thread > b->thread) - (a->thread < b->thread);
}

static GArray *list_tracks(const Trace *trace) {
    GArray *tracks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(PlanTrack)), 1);
    g_auto(IdMap) firsts = {0};
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        /* One that only the kernel told of never came to a gate. */
        if (!thread->record.creator && !thread->tracks[LANE_PROGRAM].events && i > 0)
            continue;
        if (is_main_thread(thread))
            idmap_set_pointer(&firsts, (uint64_t)thread->process->pid, thread);
        PlanTrack track = track_of(trace, thread, &firsts);
        if (!serves_mpi(thread))
            g_array_append_val(tracks, track);
    }
    give_ranks_to_roots(trace, tracks);
    g_array_sort(tracks, compare_births);
    return tracks;
}

/* Until here a leader is a thread's id. */
static void link_leaders(PlanTrack *tracks, uint32_t count) {
    g_auto(IdMap) indices = {0};
    for (uint32_t i = 1; i < count; i++)
        *idmap_at(&indices, tracks[i].thread) = i;
    for (uint32_t i = 1; i < count; i++) {
        tracks[i].leader = (uint32_t)idmap_get(&indices, tracks[i].leader) ?: i;
        tracks[tracks[i].leader].busy_tracks += tracks[i].end_step > tracks[i].first_step;
    }
}

typedef void StepVisitor(Script *script, PlanStep *step, void *context);

static gboolean rewrite_steps(Script *script, uint64_t count, StepVisitor *visit, void *context,
                              GError **error) {
    PlanStep steps[2048];
    for (uint64_t first = 0; first < count; first += G_N_ELEMENTS(steps)) {
        size_t bytes = MIN(count - first, G_N_ELEMENTS(steps)) * sizeof *steps;
        off_t offset = (off_t)(first * sizeof *steps);
        if (pread(script->steps_fd, steps, bytes, offset) != (ssize_t)bytes)
            return scratch_fail(g_strerror(errno), error);
        bool has_changed = false;
        for (PlanStep *step = steps; step < steps + bytes / sizeof *steps; step++) {
            uint32_t turn = step->turn;
            visit(script, step, context);
            has_changed |= step->turn != turn;
        }
        if (has_changed && pwrite(script->steps_fd, steps, bytes, offset) != (ssize_t)bytes)
            return scratch_fail(g_strerror(errno), error);
    }
    return TRUE;
}

/* `holes` has, for each object that lacks some turns, a bit for each of those that it has. */
static void mark_turns(Script *script, PlanStep *step, void *holes) {
    (void)script;
    GArray *bits = step->kind <= PLAN_WOKEN ? idmap_get_pointer(holes, step->object) : NULL;
    for (uint64_t turn = step->turn; bits && step->turn && turn <= (uint64_t)step->turn + step->repeats;
         turn++)
        g_array_index(bits, uint8_t, turn / 8) |= (uint8_t)(1 << turn % 8);
}

/* By now `holes` lists the turns that each lacks. */
static void close_up_turns(Script *script, PlanStep *step, void *holes) {
    if (step->kind > PLAN_WOKEN || !step->object)
        return;
    const GArray *missing = idmap_get_pointer(holes, step->object);
    uint32_t before = 0;
    while (missing && before < missing->len && g_array_index(missing, uint32_t, before) < step->turn)
        before++;
    step->turn -= before;
    if ((step->flags & PLAN_OPEN) && !step->turn)
        step->turn = g_array_index(script->objects, ScriptObject, step->object).turns + 1;
}

static GArray *list_missing(const GArray *bits, uint32_t last_turn) {
    GArray *missing = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t turn = 1; turn < last_turn; turn++) {
        if (!(g_array_index(bits, uint8_t, turn / 8) >> turn % 8 & 1))
            g_array_append_val(missing, turn);
    }
    return missing;
}

static gboolean check_turns(const Script *script, GError **error) {
    Trace *trace = script->analysis->trace;
    for (guint i = 1; i < script->objects->len; i++) {
        const ScriptObject *object = &g_array_index(script->objects, ScriptObject, i);
        /* More turns than numbers wrap around, and are refused too. */
        if (object->last_turn - object->turns > HOLES_PER_THREAD * trace->threads->len)
            return fail(
                error,
                "%s cannot be replayed: it lacks part of the order of %s, as a cut or merged trace does",
                trace->path, trace_object_name(trace, object->id));
    }
    return TRUE;
}

/* Numbers each object's turns without holes, and puts calls that never returned after them all. */
static gboolean settle_turns(Script *script, uint64_t count, GError **error) {
    IdMap holes = {0};
    const ScriptObject *objects = (const ScriptObject *)script->objects->data;
    for (guint i = 1; i < script->objects->len; i++) {
        if (objects[i].last_turn > objects[i].turns)
            idmap_set_pointer(&holes, i,
                              g_array_set_size(g_array_new(FALSE, TRUE, 1), objects[i].last_turn / 8 + 1));
    }
    gboolean done = holes.count == 0 || rewrite_steps(script, count, mark_turns, &holes, error);
    for (guint i = 1; i < script->objects->len; i++) {
        g_autoptr(GArray) bits = idmap_get_pointer(&holes, i);
        if (bits)
            idmap_set_pointer(&holes, i, list_missing(bits, objects[i].last_turn));
    }
    if (done && (holes.count > 0 || script->has_open_steps))
        done = rewrite_steps(script, count, close_up_turns, &holes, error);
    idmap_clear_full(&holes, (GDestroyNotify)g_array_unref);
    return done;
}

static void give_pace_turn(Script *script, PlanStep *step, void *next_turn) {
    (void)script;
    if (step->kind == PLAN_PACE)
        step->turn = *(*(const uint32_t **)next_turn)++;
}

static gboolean settle_paces(Script *script, uint64_t count, const Pacing *pacing, GError **error) {
    g_autofree uint32_t *turns = pacing_turns(pacing);
    return !turns[0] || rewrite_steps(script, count, give_pace_turn, &(const uint32_t *){turns}, error);
}

static gboolean share_plan(Script *script, const GArray *tracks, GError **error) {
    uint32_t live_slots = 1U << g_bit_storage(4 * tracks->len + SPARE_LIVE_SLOTS);
    uint32_t objects = script->objects->len;
    size_t bytes = sizeof(Plan) + tracks->len * (sizeof(TrackState) + sizeof(PlanTrack)) +
                   objects * (sizeof(PlanObject) + sizeof(bool)) + live_slots * sizeof(WireSlot);
    script->plan_fd = memfd_create("weft-plan", MFD_CLOEXEC);
    Plan *plan = ftruncate(script->plan_fd, (off_t)bytes) == 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, script->plan_fd, 0)
                     : MAP_FAILED;
    if (plan == MAP_FAILED)
        return fail(error, "cannot share %s with the program: %s", bytes_text((int64_t)bytes).text,
                    g_strerror(errno));
    *plan = (Plan){.tracks = tracks->len,
                   .objects = objects,
                   .live_mask = live_slots - 1,
                   .referee_pid = (uint32_t)getpid(),
                   .is_cut = script->until_ns != INT64_MAX};
    g_snprintf(plan->steps_path, sizeof plan->steps_path, "/proc/%d/fd/%d", getpid(), script->steps_fd);
    g_snprintf(script->plan_path, sizeof script->plan_path, "/proc/%d/fd/%d", getpid(), script->plan_fd);
    script->tracks = g_memdup2(tracks->data, tracks->len * sizeof(PlanTrack));
    script->track_count = tracks->len;
    link_leaders(script->tracks, tracks->len);
    memcpy(plan_tracks(plan), script->tracks, tracks->len * sizeof(PlanTrack));
    for (uint32_t i = 0; i < objects; i++)
        plan_fixed_objects(plan)[i] = g_array_index(script->objects, ScriptObject, i).is_fixed;
    script->plan = plan;
    script->plan_bytes = bytes;
    return TRUE;
}

Script *script_new(Analysis *analysis, int64_t until_ns, GError **error) {
    g_autofree char *flaw = find_flaw(analysis);
    if (flaw) {
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "%s cannot be replayed: %s", analysis->trace->path,
                    flaw);
        return NULL;
    }
    int64_t request_ns = INT64_MAX;
    int request = ending_first_request(analysis->trace, &request_ns);
    g_autoptr(Script) script = g_new(Script, 1);
    *script = (Script){.analysis = analysis,
                       .until_ns = MIN(until_ns, request_ns - (request != 0)),
                       .end_request = request_ns <= until_ns ? request : 0,
                       .plan_fd = -1,
                       .steps_fd = scratch_open(error),
                       .objects = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ScriptObject)), 1)};
    g_autoptr(GArray) tracks = list_tracks(analysis->trace);
    uint64_t steps = 0;
    g_auto(Pacing) pacing;
    pacing_init(&pacing, analysis->trace);
    bool is_ready = script->steps_fd >= 0 && script_write_steps(script, tracks, &pacing, &steps, error) &&
                    settle_paces(script, steps, &pacing, error) && check_turns(script, error) &&
                    settle_turns(script, steps, error) && share_plan(script, tracks, error);
    return is_ready ? g_steal_pointer(&script) : NULL;
}

void script_free(Script *script) {
    if (script->plan)
        munmap(script->plan, script->plan_bytes);
    close(script->plan_fd);
    close(script->steps_fd);
    g_array_unref(script->objects);
    g_free(script->tracks);
    g_free(script);
}

PlanStep script_step(const Script *script, uint32_t track, uint64_t index) {
    const PlanTrack *of = &script->tracks[track];
    PlanStep step;
    bool exists = index < of->end_step - of->first_step &&
                  pread(script->steps_fd, &step, sizeof step,
                        (off_t)((of->first_step + index) * sizeof step)) == sizeof step;
    return exists ? step : (PlanStep){0};
}

const TraceThread *script_thread(const Script *script, uint32_t track) {
    return trace_thread(script->analysis->trace, script->tracks[track].thread);
}
