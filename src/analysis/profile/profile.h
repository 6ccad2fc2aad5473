/* Time by name and by call path, over the selected threads, with spans cut to the selected window.
 *
 * Memory is fixed but for a Tally per name. Every figure is exact; what is bounded is how many paths are
 * listed, and how many names and paths have percentiles. Where a trace has more, the stacks at evenly spaced
 * instants decide which come first, so that those with a fair share of the time are among them.
 */
#ifndef WEFT_ANALYSIS_PROFILE_PROFILE_H
#define WEFT_ANALYSIS_PROFILE_PROFILE_H

#include "analysis/analysis.h"
#include "analysis/profile/call_paths.h"
#include "model/histogram.h"
#include "wire/mpi.h"

enum {
    MAX_HISTOGRAMS = 2048, /* of names, and as many of paths */
    NAME_NONE = 0
};

typedef struct Tally {
    uint64_t count;
    int64_t total_ns; /* time inside itself is counted once */
    int64_t self_ns;
    int64_t max_ns;
    uint64_t covered_until; /* see profile_pass.c */
} Tally;

/* By the number of a name or path. Those from MAX_HISTOGRAMS on have no histogram. */
typedef struct Tallies {
    Tally *tallies;
    Histogram *histograms;
} Tallies;

/* Numbers what a profile tells apart: regions by their text, and functions and calls by their site. */
typedef struct ProfileNames {
    uint32_t *of_site; /* up to and including `site_count`, which stands for any site that is not described */
    uint32_t site_count;
    uint32_t *sites; /* one of each name */
    uint32_t count;
} ProfileNames;

typedef struct Profile {
    ProfileNames names;
    CallPaths *paths;
    Tallies by_name; /* the calls of one function are gathered under one of its names */
    Tallies by_path;
    IdMap untimed;     /* by name: how many more spans a budget had counted only */
    int64_t thread_ns; /* the selected threads' lives, summed */
} Profile;

const Profile *profile_of(Analysis *analysis);

/* The duration that this share of the spans do not exceed, or -1 where it is not known. */
int64_t tallies_percentile(const Tallies *tallies, uint32_t number, double share);

static inline uint32_t profile_name_of(const ProfileNames *names, uint32_t site) {
    return names->of_site[MIN(site, names->site_count)];
}

/* MPI's launchers and its library's own threads record next to nothing, and would only dilute the shares. */
static inline gboolean profile_covers(const TraceThread *thread) {
    return thread->record.rank >= RANK_NONE;
}

#endif
