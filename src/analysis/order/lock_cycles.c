/* Finds cycles of nested locks that another run could close: each nesting by a thread of its own, no two
 * under a common lock, none bound to precede another, and each lock wanted in a way that its holder excludes.
 *
 * It keeps the latest of each thread's like nestings, since that is the least likely to precede what comes
 * next, and looks for a way back from each new one.
 */
#include "analysis/order/hazards.h"
#include "analysis/order/lock_nesting.h"
#include "analysis/order/precedence.h"
#include "model/units.h"
#include "store/names.h"

enum {
    /* Once these two are used up, each knot gets only what follows, so a tangled one starves no other. */
    FREE_NESTINGS = 1 << 20,
    FREE_TRIES = 1 << 22,
    NESTINGS_OF_A_KNOT = 1 << 10,
    TRIES_OF_A_STEP = 16,
    MOST_WAYS_TO_A_LOCK = 4, /* that one search follows on */
    NEAR_STEPS = 8           /* of a way, against which each next step is checked before the cycle closes */
};

typedef struct Nesting Nesting;
struct Nesting {
    const TraceThread *thread;
    Stamp stamp;
    VectorClock *clock;
    Nesting *sibling; /* the next of its Sheaf */
    uint64_t family;  /* the same for nestings of like locks at the same lines */
    uint64_t search;  /* the last that reached it */
    Nesting *before;  /* on that search's way */
    Hold outer;
    Hold inner;
    uint32_t hold_count;
    Hold holds[];
};

/* The nestings of one thread inside one lock, which a search can pass over together. */
typedef struct Sheaf Sheaf;
struct Sheaf {
    Nesting *nestings;
    Nesting *latest;
    Sheaf *next; /* with the same lock */
};

typedef struct Knot {
    int64_t credit; /* in tries */
    uint32_t nestings;
} Knot;

typedef struct Hunt {
    Trace *trace;
    const LockNesting *survey;
    Precedence *precedence;
    Hazards *hazards;
    IdMap nestings; /* by a hash of all that makes two alike */
    IdMap sheaves;  /* by lock and thread */
    IdMap by_outer; /* lock -> its first Sheaf */
    IdMap knots;
    IdMap visits;   /* lock -> a search, above how often that has left it */
    IdMap reported; /* family -> Hazard */
    GPtrArray *queue;
    uint64_t search;
    uint64_t tries;
    uint32_t tangled_lock; /* the first whose nesting was not checked */
} Hunt;

static bool excludes(const Hold *a, const Hold *b) {
    return a->lock == b->lock && !(a->shared && b->shared);
}

static bool can_coincide(const Hunt *hunt, const Nesting *a, const Nesting *b) {
    if (a->thread == b->thread || precedence_holds(hunt->precedence, a->stamp, b->clock) ||
        precedence_holds(hunt->precedence, b->stamp, a->clock))
        return false;
    for (uint32_t i = 0; i < a->hold_count; i++) {
        for (uint32_t j = 0; j < b->hold_count; j++) {
            if (excludes(&a->holds[i], &b->holds[j]))
                return false;
        }
    }
    return true;
}

static bool fits_way(Hunt *hunt, const Nesting *next, const Nesting *way, uint64_t most_steps) {
    for (; way && most_steps > 0; way = way->before, most_steps--) {
        if (!can_coincide(hunt, next, way))
            return false;
    }
    return true;
}

static bool is_feasible(Hunt *hunt, const Nesting *last) {
    for (uint64_t checked = 1; last; last = last->before) {
        hunt->tries += checked++;
        if (!fits_way(hunt, last, last->before, UINT64_MAX))
            return false;
    }
    return true;
}

static bool may_leave(Hunt *hunt, uint32_t lock) {
    uint64_t *visits = idmap_at(&hunt->visits, lock);
    *visits = MAX(*visits, hunt->search << 32) + 1;
    return (uint32_t)*visits <= MOST_WAYS_TO_A_LOCK;
}

/* Queues the nestings that can follow `way`, up to one that closes the cycle. */
static Nesting *follow_sheaf(Hunt *hunt, const Sheaf *sheaf, Nesting *way, const Nesting *first) {
    hunt->tries++;
    if (sheaf->latest->thread == way->thread || sheaf->latest->thread == first->thread ||
        precedence_holds(hunt->precedence, sheaf->latest->stamp, first->clock))
        return NULL;
    for (Nesting *next = sheaf->nestings; next; next = next->sibling) {
        hunt->tries++;
        if (next->search == hunt->search || !excludes(&way->inner, &next->outer) ||
            !can_coincide(hunt, next, first) || !fits_way(hunt, next, way, NEAR_STEPS))
            continue;
        next->search = hunt->search;
        next->before = way;
        if (excludes(&next->inner, &first->outer) && is_feasible(hunt, next))
            return next;
        g_ptr_array_add(hunt->queue, next);
    }
    return NULL;
}

/* Breadth first, so the cycle is a shortest one. Returns its last nesting, from which `before` leads back. */
static Nesting *find_cycle(Hunt *hunt, Nesting *first) {
    first->search = ++hunt->search;
    first->before = NULL;
    g_ptr_array_set_size(hunt->queue, 0);
    g_ptr_array_add(hunt->queue, first);
    for (guint i = 0; i < hunt->queue->len; i++) {
        Nesting *way = hunt->queue->pdata[i];
        const Sheaf *sheaf = idmap_get_pointer(&hunt->by_outer, way->inner.lock);
        if (!sheaf || !may_leave(hunt, way->inner.lock))
            continue;
        for (; sheaf; sheaf = sheaf->next) {
            Nesting *last = follow_sheaf(hunt, sheaf, way, first);
            if (last)
                return last;
        }
    }
    return NULL;
}

static void add_act(Trace *trace, Hazard *hazard, const Nesting *nesting) {
    const Hold *outer = &nesting->outer;
    const Hold *inner = &nesting->inner;
    char *text = g_strdup_printf("%s takes %s%s in %s while it holds %s%s from %s",
                                 hazard_actor(trace, nesting->thread), trace_object_name(trace, inner->lock),
                                 inner->shared ? " to read" : "", trace_site_label(trace, inner->site),
                                 trace_object_name(trace, outer->lock), outer->shared ? " to read" : "",
                                 trace_site_label(trace, outer->site));
    hazard_add_act(hazard, (Act){nesting->thread, outer->start, nesting->stamp.time_ns, inner->site, text});
    g_array_append_val(hazard->locks, outer->lock);
}

/* The same two lines seem to swap their locks if the allocator swaps the memory of the objects around them.
 */
static bool may_be_reuse(Trace *trace, const Nesting *last) {
    for (const Nesting *nesting = last; nesting; nesting = nesting->before) {
        if (nesting->outer.site != last->outer.site || nesting->inner.site != last->inner.site ||
            !object_is_only_an_address(trace, nesting->outer.lock))
            return false;
    }
    return true;
}

static void add_cycle(Hunt *hunt, const Nesting *last) {
    bool is_doubtful = may_be_reuse(hunt->trace, last);
    Hazard *hazard = hazards_add(hunt->hazards, is_doubtful ? HAZARD_ADDRESS_ORDER : HAZARD_LOCK_ORDER);
    g_autoptr(GPtrArray) way = g_ptr_array_new();
    for (; last; last = last->before)
        g_ptr_array_add(way, (void *)last);
    /* The search began at the newest, which is told last. */
    for (guint i = 0; i < way->len; i++) {
        const Nesting *nesting = way->pdata[(2 * way->len - 2 - i) % way->len];
        add_act(hunt->trace, hazard, nesting);
        idmap_set_pointer(&hunt->reported, nesting->family, hazard);
    }
    g_autofree char *story = hazard_story(hazard);
    hazard->subject = hazard_lock_names(hunt->trace, hazard);
    hazard->evidence = g_strdup_printf("%s locks are taken in %s, which can deadlock: %s.",
                                       way->len == 2 ? "Two" : count_text(way->len).text,
                                       way->len == 2 ? "both orders" : "a circle", story);
    hazard->remedy =
        g_strconcat(is_doubtful ? "They are known only by address, so ignore this if their memory was "
                                  "freed in between. If not, take"
                                : "Take",
                    " them in one order everywhere, or only try the inner one and back off.", NULL);
}

static Sheaf *sheaf_of(Hunt *hunt, const TraceThread *thread, uint32_t outer) {
    Sheaf **sheaf = (Sheaf **)idmap_at(&hunt->sheaves, (uint64_t)outer << 32 | thread->index);
    if (!*sheaf) {
        *sheaf = g_memdup2(&(Sheaf){.next = idmap_get_pointer(&hunt->by_outer, outer)}, sizeof **sheaf);
        idmap_set_pointer(&hunt->by_outer, outer, *sheaf);
    }
    return *sheaf;
}

static Nesting *new_nesting(Hunt *hunt, const Step *step, const Hold *outer, const Hold *inner) {
    Sheaf *sheaf = sheaf_of(hunt, step->thread, outer->lock);
    const ThreadState *state = step->state;
    Nesting *nesting = g_malloc(sizeof(Nesting) + state->hold_count * sizeof(Hold));
    *nesting = (Nesting){step->thread, .sibling = sheaf->nestings};
    for (uint32_t i = 0; i < state->hold_count; i++) {
        if (&state->holds[i] != inner)
            nesting->holds[nesting->hold_count++] = state->holds[i];
    }
    nesting->family = hash_pair(hash_pair(object_family(hunt->trace, outer->lock), outer->site),
                                hash_pair(object_family(hunt->trace, inner->lock), inner->site));
    return sheaf->nestings = nesting;
}

static Knot *knot_of(Hunt *hunt, uint32_t lock) {
    Knot **knot = (Knot **)idmap_at(&hunt->knots, idmap_get(&hunt->survey->knots, lock));
    return *knot ?: (*knot = g_new0(Knot, 1));
}

static void search(Hunt *hunt, Knot *knot, Nesting *nesting) {
    uint64_t tries = hunt->tries;
    if (tries >= FREE_TRIES && knot->credit <= 0) {
        hunt->tangled_lock = hunt->tangled_lock ?: nesting->outer.lock;
        return;
    }
    const Nesting *last = find_cycle(hunt, nesting);
    if (tries >= FREE_TRIES)
        knot->credit -= (int64_t)(hunt->tries - tries);
    if (last)
        add_cycle(hunt, last);
}

static void take_nesting(Hunt *hunt, const Step *step, const Hold *outer, const Hold *inner, uint64_t holds) {
    uint64_t key = hash_pair(hash_pair(holds, step->thread->id), (uint64_t)outer->lock << 32 | inner->lock);
    Nesting *nesting = idmap_get_pointer(&hunt->nestings, key);
    Knot *knot = knot_of(hunt, outer->lock);
    knot->credit += TRIES_OF_A_STEP;
    if (!nesting && knot->nestings++ >= NESTINGS_OF_A_KNOT && hunt->nestings.count >= FREE_NESTINGS) {
        hunt->tangled_lock = hunt->tangled_lock ?: outer->lock;
        return;
    }
    if (!nesting)
        idmap_set_pointer(&hunt->nestings, key, nesting = new_nesting(hunt, step, outer, inner));
    Stamp stamp = precedence_stamp(hunt->precedence, step->thread);
    bool is_news = stamp.epoch != nesting->stamp.epoch;
    nesting->stamp = stamp;
    nesting->outer = *outer;
    nesting->inner = *inner;
    if (!is_news)
        return;
    vector_clock_unref(nesting->clock);
    nesting->clock = vector_clock_ref(precedence_clock(hunt->precedence, step->thread));
    sheaf_of(hunt, step->thread, outer->lock)->latest = nesting;
    if (!idmap_get(&hunt->reported, nesting->family))
        search(hunt, knot, nesting);
}

static void take_step(Hunt *hunt, const Step *step, uint32_t lock) {
    const ThreadState *state = step->state;
    uint64_t knot = idmap_get(&hunt->survey->knots, lock);
    if (!knot || state->hold_count > MOST_NESTED_LOCKS ||
        precedence_lost_track(hunt->precedence, step->thread))
        return;
    const Hold *inner = NULL;
    uint64_t holds = 0;
    for (const Hold *hold = state->holds; hold < state->holds + state->hold_count; hold++) {
        inner = hold->lock == lock ? hold : inner;
        holds += hash_pair(hold->lock, (uint64_t)hold->site << 1 | hold->shared);
    }
    /* A thread that reads a lock again waits for nobody. */
    if (!inner || inner->count > 1)
        return;
    for (const Hold *hold = state->holds; hold < state->holds + state->hold_count; hold++) {
        if (hold != inner && idmap_get(&hunt->survey->knots, hold->lock) == knot)
            take_nesting(hunt, step, hold, inner, holds);
    }
}

static void free_nesting(void *nesting) {
    vector_clock_unref(((Nesting *)nesting)->clock);
    g_free(nesting);
}

static void hunt_cycles(Analysis *analysis, const LockNesting *survey, Hazards *hazards) {
    g_autoptr(Precedence) precedence =
        precedence_new(analysis, (PrecedenceOptions){.wanted = OPS_THAT_NEST, .ignores_locks = true});
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    Hunt hunt = {analysis->trace, survey, precedence, hazards, .queue = queue};
    for (const Step *step; (step = precedence_next(precedence));) {
        uint32_t lock = nested_lock(survey, step);
        if (lock)
            take_step(&hunt, step, lock);
    }
    if (hunt.tangled_lock)
        g_ptr_array_add(
            hazards->caveats,
            g_strdup_printf("some orders of %s and the locks around it, which nest in too many ways",
                            trace_object_name(hunt.trace, hunt.tangled_lock)));
    idmap_clear_full(&hunt.nestings, free_nesting);
    idmap_clear_full(&hunt.sheaves, g_free);
    idmap_clear_full(&hunt.knots, g_free);
    idmap_clear(&hunt.by_outer);
    idmap_clear(&hunt.visits);
    idmap_clear(&hunt.reported);
}

static void *find_cycles(Analysis *analysis) {
    Hazards *hazards = hazards_new();
    if (analysis->trace->threads->len < 2)
        return hazards;
    const LockNesting *survey = lock_nesting_of(analysis);
    if (survey->was_too_deep)
        g_ptr_array_add(
            hazards->caveats,
            g_strdup_printf("the order of locks where a thread held more than %d", MOST_NESTED_LOCKS));
    if (survey->knots.count > 0)
        hunt_cycles(analysis, survey, hazards);
    return hazards;
}

const Hazards *lock_cycles_of(Analysis *analysis) {
    static const SharedResult kind = {find_cycles, hazards_free, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}
