/* How the locks of each name were used within the selection. Times are cut to its window.
 *
 * Locks that share a name form a group: a program may make thousands at one site, for one purpose. There may
 * also be a million groups, so all is kept in flat arrays, in the order of first use.
 */
#ifndef WEFT_ANALYSIS_GRAPH_LOCK_STATS_H
#define WEFT_ANALYSIS_GRAPH_LOCK_STATS_H

#include "analysis/analysis.h"

typedef struct LockUse {
    int64_t acquisitions;
    int64_t contended; /* waits for it */
    int64_t wait_ns;
    int64_t hold_ns;
} LockUse;

typedef struct LockStat {
    int64_t hold_ns;
    int64_t exclusive_ns; /* of that, the time in which it was not shared and its holder had a CPU */
    uint32_t object;
    uint32_t group;
} LockStat;

/* The holds that began at one place, or the waits there, on the locks of one group. */
typedef struct LockSite {
    int64_t ns;
    int64_t count;
    int64_t longest_ns;
    uint32_t site;
    uint32_t group;
} LockSite;

typedef struct LockGroup {
    LockUse use;
    int64_t preempted_ns; /* of use.hold_ns, that in which the holder waited for a CPU */
    const char *name;
    uint32_t lock_count;
    uint32_t busiest; /* these two are positions: see below */
    uint32_t top_holding;
} LockGroup;

typedef struct LockStats {
    GArray *locks;         /* of LockStat */
    GArray *groups;        /* of LockGroup */
    GArray *holding_sites; /* of LockSite */
    GArray *waiting_sites;
    DenseMap by_object; /* 1 + a lock's position */
} LockStats;

const LockStats *lock_stats_of(Analysis *analysis);

static inline const LockGroup *lock_group_at(const LockStats *stats, size_t position) {
    return &g_array_index(stats->groups, LockGroup, position);
}

/* Null if the lock was not used. */
static inline const LockGroup *lock_group_of(const LockStats *stats, uint32_t object) {
    uint64_t lock = dense_map_get(&stats->by_object, object);
    return lock ? lock_group_at(stats, g_array_index(stats->locks, LockStat, lock - 1).group) : NULL;
}

/* The one that was held longest. */
static inline const LockStat *busiest_lock(const LockStats *stats, const LockGroup *group) {
    return &g_array_index(stats->locks, LockStat, group->busiest);
}

/* Where the group was held longest, or null if it was not held. */
static inline const LockSite *top_holding_site(const LockStats *stats, const LockGroup *group) {
    return group->use.hold_ns > 0 ? &g_array_index(stats->holding_sites, LockSite, group->top_holding - 1)
                                  : NULL;
}

/* Damaged times must not overflow a sum. */
static inline void add_lock_time(int64_t *sum_ns, int64_t ns) {
    *sum_ns = MIN(*sum_ns + ns, MAX_TICKS);
}

#endif
