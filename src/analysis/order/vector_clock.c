#include "analysis/order/vector_clock.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    LEAF_BITS = 4,
    BRANCH_BITS = 3,
    EPOCHS = 1 << LEAF_BITS,
    PARTS = 1 << BRANCH_BITS
};

/* A part may be lower than its place calls for. It then covers the first slots there. */
struct VectorClock {
    uint32_t references;
    uint32_t height;  /* 0 for a leaf */
    uint64_t version; /* no other node has had it, nor this one with other contents */
    uint64_t covers;  /* a version that this is known to be no lower than, or 0 */
    union {
        uint32_t epochs[EPOCHS];
        VectorClock *parts[PARTS];
    };
};

static uint64_t slot_count(uint32_t height) {
    return UINT64_C(1) << (LEAF_BITS + height * BRANCH_BITS);
}

static uint64_t new_version(void) {
    static uint64_t last;
    return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

VectorClock *vector_clock_ref(VectorClock *clock) {
    if (clock)
        clock->references++;
    return clock;
}

static void unref_parts(const VectorClock *clock) {
    for (int i = 0; clock->height > 0 && i < PARTS; i++)
        vector_clock_unref(clock->parts[i]);
}

void vector_clock_unref(void *data) {
    VectorClock *clock = data;
    if (!clock || --clock->references > 0)
        return;
    unref_parts(clock);
    g_free(clock);
}

uint32_t vector_clock_get(const VectorClock *clock, uint32_t slot) {
    while (clock && slot < slot_count(clock->height)) {
        if (clock->height == 0)
            return clock->epochs[slot];
        uint64_t width = slot_count(clock->height - 1);
        clock = clock->parts[slot / width];
        slot = (uint32_t)(slot % width);
    }
    return 0;
}

/* Takes over the reference, and returns a node that has the slot and that nothing else shares. */
static VectorClock *writable(VectorClock *clock, uint32_t slot) {
    if (!clock || slot >= slot_count(clock->height)) {
        VectorClock above = {1, .parts = {clock}};
        while (slot >= slot_count(above.height))
            above.height++;
        return g_memdup2(&above, sizeof above);
    }
    if (clock->references == 1)
        return clock;
    clock->references--;
    VectorClock *copy = g_memdup2(clock, sizeof *clock);
    copy->references = 1;
    for (int i = 0; copy->height > 0 && i < PARTS; i++)
        vector_clock_ref(copy->parts[i]);
    return copy;
}

void vector_clock_set(VectorClock **clock, uint32_t slot, uint32_t epoch) {
    VectorClock *node = *clock = writable(*clock, slot);
    node->version = new_version();
    if (node->height == 0) {
        node->epochs[slot] = epoch;
        return;
    }
    uint64_t width = slot_count(node->height - 1);
    vector_clock_set(&node->parts[slot / width], (uint32_t)(slot % width), epoch);
}

static bool is_same(const VectorClock *a, const VectorClock *b) {
    return a->height == b->height && memcmp(a->epochs, b->epochs, sizeof a->epochs) == 0;
}

/* Of two equal nodes the more widely used is kept, so that clocks come to share more and more. When
 * thousands of threads go from a barrier through one lock, `covers` spares each the parts that the one before
 * it has compared. */
static VectorClock *joined(VectorClock *a, VectorClock *b) {
    if (!a || !b || a == b)
        return vector_clock_ref(a ?: b);
    if (a->covers == b->version || b->covers == a->version)
        return vector_clock_ref(a->covers == b->version ? a : b);
    if (a->height < b->height || (a->height == b->height && a->references < b->references))
        return joined(b, a);
    VectorClock both = {.references = 1, .height = a->height};
    for (int i = 0; both.height == 0 && i < EPOCHS; i++)
        both.epochs[i] = MAX(a->epochs[i], b->epochs[i]);
    for (int i = 0; both.height > 0 && i < PARTS; i++)
        both.parts[i] = joined(a->parts[i], b->height == a->height ? b->parts[i] : i == 0 ? b : NULL);
    VectorClock *same = is_same(&both, a) ? a : is_same(&both, b) ? b : NULL;
    if (!same) {
        both.version = new_version();
        return g_memdup2(&both, sizeof both);
    }
    same->covers = (same == a ? b : a)->version;
    unref_parts(&both);
    return vector_clock_ref(same);
}

void vector_clock_join(VectorClock **clock, VectorClock *other) {
    if (!other || *clock == other)
        return;
    VectorClock *both = joined(*clock, other);
    vector_clock_unref(*clock);
    *clock = both;
}
