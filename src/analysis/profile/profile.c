#include "analysis/profile/profile.h"

#include "analysis/events/counted.h"
#include "analysis/profile/profile_names.h"
#include "analysis/profile/profile_pass.h"
#include "analysis/team.h"
#include "analysis/workers.h"
#include "model/arena.h"
#include "store/cursor.h"

#include <math.h>

enum {
    EVENTS_PER_PIECE = 1 << 20,
    MOST_BYTES_FOR_WORKERS = 128 << 20
};

typedef struct Profiling {
    const Analysis *analysis;
    Profile *profile;
    GArray *pieces;
    ProfilePart *parts;
    gboolean ranked;
    Bytes own_share; /* what this member of a team has tallied */
} Profiling;

static void cut_into_pieces(const Analysis *analysis, const TraceThread *thread, GArray *pieces) {
    const Selection *selection = &analysis->selection;
    Piece piece = {thread, .from_ns = selection->from_ns};
    g_auto(BlockCursor) cursor = block_cursor(analysis->trace, thread, LANE_PROGRAM);
    uint64_t events = 0;
    block_cursor_seek(&cursor, selection->from_ns);
    for (const BlockInfo *info; (info = block_cursor_peek(&cursor)); block_cursor_advance(&cursor)) {
        if ((events += info->count) < EVENTS_PER_PIECE || !info->has_state)
            continue;
        /* A walker starts at the last block that begins before its window. */
        piece.to_ns = clock_map_ns(cursor.track->clock, info->first_ticks);
        if (piece.to_ns >= MIN(selection->to_ns, thread->end_ns))
            break;
        if (piece.to_ns >= piece.from_ns) {
            g_array_append_val(pieces, piece);
            piece.from_ns = piece.to_ns + 1;
            events = 0;
        }
    }
    piece.to_ns = selection->to_ns;
    piece.is_last = TRUE;
    g_array_append_val(pieces, piece);
}

static Tallies tallies_new(uint32_t count) {
    return (Tallies){large_alloc(count, sizeof(Tally)), g_new0(Histogram, MIN(count, MAX_HISTOGRAMS))};
}

static void tallies_clear(Tallies *tallies) {
    g_free(tallies->tallies);
    g_free(tallies->histograms);
}

static void add_tally(Tallies *to, uint32_t to_number, const Tallies *from, uint32_t from_number) {
    Tally *sum = &to->tallies[to_number];
    const Tally *part = &from->tallies[from_number];
    sum->count += part->count;
    sum->total_ns = (int64_t)((uint64_t)sum->total_ns + (uint64_t)part->total_ns);
    sum->self_ns = (int64_t)((uint64_t)sum->self_ns + (uint64_t)part->self_ns);
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    if (part->count > 0 && MAX(to_number, from_number) < MAX_HISTOGRAMS)
        histogram_add_all(&to->histograms[to_number], &from->histograms[from_number]);
}

/* Frees `from`. */
static void add_tallies(Tallies *to, Tallies *from, uint32_t count) {
    for (uint32_t number = 0; number < count; number++)
        add_tally(to, number, from, number);
    tallies_clear(from);
}

static gboolean needs_ranking(const Profiling *profiling) {
    const Profile *profile = profiling->profile;
    return !profiling->ranked &&
           (profile->names.count > MAX_HISTOGRAMS ||
            __atomic_load_n(&profile->paths->count, __ATOMIC_RELAXED) > MAX_HISTOGRAMS ||
            __atomic_load_n(&profile->paths->any_too_deep, __ATOMIC_RELAXED));
}

static void tally_piece(void *context, guint worker, size_t job) {
    Profiling *profiling = context;
    if (team_member_for(job) == team()->own && !needs_ranking(profiling))
        profile_tally_piece(profiling->analysis, profiling->profile,
                            &g_array_index(profiling->pieces, Piece, job), &profiling->parts[worker]);
}

static void put_tally(Bytes *share, const Tallies *tallies, uint32_t number) {
    RESULT_PUT(share, tallies->tallies[number]);
    if (number < MAX_HISTOGRAMS)
        RESULT_PUT(share, tallies->histograms[number]);
}

static void take_tally(ByteReader *share, uint32_t from_number, Tallies *to, uint32_t to_number) {
    Tally tally = {0};
    Histogram histogram = {0};
    RESULT_TAKE(share, tally);
    if (from_number < MAX_HISTOGRAMS)
        RESULT_TAKE(share, histogram);
    add_tally(to, to_number, &(Tallies){&tally, &histogram}, 0);
}

static void give_share(void *profiling, G_GNUC_UNUSED size_t member, Bytes *result) {
    *result = ((Profiling *)profiling)->own_share;
}

/* Each member has numbered the paths in its own way. */
static void add_share(void *context, size_t member, ByteReader share) {
    const Profiling *profiling = context;
    Profile *profile = profiling->profile;
    if (member == team()->own)
        return;
    profile->paths->any_too_deep |= read_unsigned(&share);
    for (uint32_t name = 0; profiling->ranked && name < profile->names.count; name++)
        take_tally(&share, name, &profile->by_name, name);
    g_autofree uint32_t *numbers = g_new0(uint32_t, MAX_PATHS);
    CallPath path;
    for (uint32_t number = 0; RESULT_TAKE(&share, path); number++) {
        numbers[number] =
            number <= PATH_ROOT ? number : call_paths_child(profile->paths, numbers[path.parent], path.name);
        take_tally(&share, number, &profile->by_path, numbers[number]);
    }
}

static void share_with_team(Profiling *profiling) {
    const Profile *profile = profiling->profile;
    Bytes *share = &profiling->own_share;
    *share = (Bytes){0};
    bytes_put_unsigned(share, profile->paths->any_too_deep);
    for (uint32_t name = 0; profiling->ranked && name < profile->names.count; name++)
        put_tally(share, &profile->by_name, name);
    for (uint32_t number = 0; number < profile->paths->count; number++) {
        RESULT_PUT(share, profile->paths->paths[number]);
        put_tally(share, &profile->by_path, number);
    }
    team_run(&(TeamPass){give_share, add_share, NULL}, team()->size, profiling);
}

static void tally_pieces(Profiling *profiling) {
    Profile *profile = profiling->profile;
    size_t part_bytes = (profile->names.count + MAX_PATHS) * sizeof(Tally) +
                        (MIN(profile->names.count, MAX_HISTOGRAMS) + MAX_HISTOGRAMS) * sizeof(Histogram);
    guint workers = workers_for(MIN(profiling->pieces->len, MOST_BYTES_FOR_WORKERS / part_bytes));
    g_autofree ProfilePart *parts = profiling->parts = g_new(ProfilePart, workers);
    for (guint i = 0; i < workers; i++)
        parts[i] = (ProfilePart){profiling->ranked ? tallies_new(profile->names.count) : (Tallies){0},
                                 tallies_new(MAX_PATHS), 0};
    workers_run(workers, profiling->pieces->len, tally_piece, profiling);
    profile->by_name = parts[0].by_name;
    profile->by_path = parts[0].by_path;
    for (guint i = 1; i < workers; i++) {
        add_tallies(&profile->by_name, &parts[i].by_name, profiling->ranked ? profile->names.count : 0);
        add_tallies(&profile->by_path, &parts[i].by_path, profile->paths->count);
    }
    if (team()->size > 1)
        share_with_team(profiling);
}

static gboolean is_inside_itself(const CallPath *paths, uint32_t path) {
    uint32_t outer = paths[path].parent;
    while (outer != PATH_ROOT && paths[outer].name != paths[path].name)
        outer = paths[outer].parent;
    return outer != PATH_ROOT;
}

/* Where every span is on a path with a histogram, the names need not be tallied as well. */
static void derive_names_from_paths(Profile *profile) {
    const CallPath *paths = profile->paths->paths;
    profile->by_name = tallies_new(profile->names.count);
    for (uint32_t path = PATH_ROOT + 1; path < profile->paths->count; path++) {
        Tally *tally = &profile->by_name.tallies[paths[path].name];
        int64_t total_ns = tally->total_ns;
        add_tally(&profile->by_name, paths[path].name, &profile->by_path, path);
        if (is_inside_itself(paths, path))
            tally->total_ns = total_ns;
    }
}

static void add_untimed(const Analysis *analysis, Profile *profile) {
    for (guint i = 0; i < analysis->trace->counted->len; i++) {
        const Counted *counted = &g_array_index(analysis->trace->counted, Counted, i);
        if (counted_is_selected(analysis->trace, &analysis->selection, counted))
            *idmap_at(&profile->untimed, profile_name_of(&profile->names, (uint32_t)counted->site)) +=
                (uint64_t)counted->count;
    }
}

static void gather_calls(const Trace *trace, Profile *profile) {
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t name = NAME_NONE + 1; name < profile->names.count; name++) {
        uint32_t site = profile->names.sites[name];
        if (site >= WIRE_MAX_SITES || !(OP_BIT(trace->site_ops[site]) & OPS_CALLS))
            continue;
        const char *function = trace_site(trace, site)->name;
        uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, function));
        if (first == NAME_NONE) {
            g_hash_table_insert(firsts, (char *)function, GUINT_TO_POINTER(name));
        } else {
            add_tally(&profile->by_name, first, &profile->by_name, name);
            profile->by_name.tallies[name] = (Tally){0};
            uint64_t untimed = idmap_get(&profile->untimed, name);
            *idmap_at(&profile->untimed, first) += untimed;
            *idmap_at(&profile->untimed, name) = 0;
        }
    }
}

static void *compute_profile(Analysis *analysis) {
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){.names = profile_names(analysis->trace), .paths = call_paths_new()};
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        if (!profile_covers(thread))
            continue;
        int64_t life_ns = selection_overlap_ns(&analysis->selection, thread->start_ns, thread->end_ns);
        profile->thread_ns = MIN(profile->thread_ns + life_ns, MAX_TICKS);
        cut_into_pieces(analysis, thread, pieces);
    }

    /* Most traces have so few names and paths that their order does not matter. */
    Profiling profiling = {.analysis = analysis, .profile = profile, .pieces = pieces};
    if (!needs_ranking(&profiling))
        tally_pieces(&profiling);
    if (needs_ranking(&profiling)) {
        tallies_clear(&profile->by_path);
        profile_rank_by_sampling(analysis, profile);
        profiling.ranked = TRUE;
        tally_pieces(&profiling);
    } else {
        derive_names_from_paths(profile);
    }
    add_untimed(analysis, profile);
    gather_calls(analysis->trace, profile);
    return profile;
}

static void free_profile(void *data) {
    Profile *profile = data;
    profile_names_clear(&profile->names);
    call_paths_free(profile->paths);
    tallies_clear(&profile->by_name);
    tallies_clear(&profile->by_path);
    idmap_clear(&profile->untimed);
    g_free(profile);
}

const Profile *profile_of(Analysis *analysis) {
    static const SharedResult result = {compute_profile, free_profile};
    return analysis_result(analysis, &result);
}

int64_t tallies_percentile(const Tallies *tallies, uint32_t number, double share) {
    const Tally *tally = &tallies->tallies[number];
    uint64_t rank = (uint64_t)ceil(share * (double)tally->count - 1e-9);
    if (rank >= tally->count)
        return tally->max_ns;
    if (number >= MAX_HISTOGRAMS || histogram_count(&tallies->histograms[number]) != tally->count)
        return -1;
    return MIN(histogram_value(&tallies->histograms[number], rank), tally->max_ns);
}
