#include "analysis/order/standstill.h"

#define NO_NEED UINT32_MAX

typedef struct Link {
    uint32_t need;
    uint32_t part;
    uint32_t next_of_need; /* these two are 1 + a position, or 0 at the end */
    uint32_t next_of_part;
} Link;

typedef struct Need {
    NeedKind kind;
    uint32_t parts; /* the first Link of each chain */
    uint32_t users;
    uint32_t lacking; /* how many more parts must be met */
    /* Of a group: the two most interesting stuck threads in it, since a thread may be in its own. */
    uint32_t best[2];
    bool is_ranked;
    uint32_t walk;
} Need;

struct Standstill {
    GArray *needs;
    GArray *links;
    uint32_t thread_count;
    const uint8_t *interest;
};

static Need *need_at(const Standstill *standstill, uint32_t index) {
    return &g_array_index(standstill->needs, Need, index);
}

static const Link *link_at(const Standstill *standstill, uint32_t number) {
    return number ? &g_array_index(standstill->links, Link, number - 1) : NULL;
}

Standstill *standstill_new(uint32_t thread_count) {
    Standstill standstill = {g_array_new(FALSE, TRUE, sizeof(Need)), g_array_new(FALSE, FALSE, sizeof(Link)),
                             .thread_count = thread_count};
    g_array_set_size(standstill.needs, thread_count);
    return g_memdup2(&standstill, sizeof standstill);
}

void standstill_free(Standstill *standstill) {
    g_array_unref(standstill->needs);
    g_array_unref(standstill->links);
    g_free(standstill);
}

uint32_t standstill_add(Standstill *standstill, NeedKind kind) {
    return g_array_append_vals(standstill->needs, &(Need){.kind = kind}, 1)->len - 1;
}

void standstill_link(Standstill *standstill, uint32_t need, uint32_t part) {
    Need *whole = need_at(standstill, need);
    Link link = {need, part, whole->parts, need_at(standstill, part)->users};
    whole->parts = need_at(standstill, part)->users = g_array_append_val(standstill->links, link)->len;
    whole->lacking = whole->kind == NEEDS_ANY ? 1 : whole->lacking + 1;
}

static void meet_needs(Standstill *standstill) {
    g_autoptr(GArray) met = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < standstill->needs->len; i++) {
        if (need_at(standstill, i)->lacking == 0)
            g_array_append_val(met, i);
    }
    for (guint i = 0; i < met->len; i++) {
        const Link *link = link_at(standstill, need_at(standstill, g_array_index(met, uint32_t, i))->users);
        for (; link; link = link_at(standstill, link->next_of_part)) {
            Need *user = need_at(standstill, link->need);
            if (user->lacking > 0 && --user->lacking == 0)
                g_array_append_val(met, link->need);
        }
    }
}

static bool is_better(const Standstill *standstill, uint32_t thread, uint32_t other) {
    if (other == NO_NEED)
        return true;
    uint8_t first = standstill->interest[thread];
    uint8_t second = standstill->interest[other];
    return first != second ? first > second : thread < other;
}

static void offer(const Standstill *standstill, uint32_t best[2], uint32_t thread) {
    if (thread == NO_NEED || thread == best[0])
        return;
    if (is_better(standstill, thread, best[0])) {
        best[1] = best[0];
        best[0] = thread;
    } else if (is_better(standstill, thread, best[1])) {
        best[1] = thread;
    }
}

/* Groups hold only threads and smaller groups, so this goes a few calls deep. */
static const uint32_t *best_of(const Standstill *standstill, uint32_t index) {
    Need *need = need_at(standstill, index);
    if (need->is_ranked)
        return need->best;
    need->is_ranked = true;
    need->best[0] = need->best[1] = NO_NEED;
    for (const Link *link = link_at(standstill, need->parts); link;
         link = link_at(standstill, link->next_of_need)) {
        if (need_at(standstill, link->part)->lacking == 0)
            continue;
        if (link->part < standstill->thread_count) {
            offer(standstill, need->best, link->part);
            continue;
        }
        const uint32_t *inner = best_of(standstill, link->part);
        offer(standstill, need->best, inner[0]);
        offer(standstill, need->best, inner[1]);
    }
    return need->best;
}

static uint32_t blocker_of(const Standstill *standstill, uint32_t thread) {
    const uint32_t *best = best_of(standstill, thread);
    return best[0] == thread && best[1] != NO_NEED ? best[1] : best[0];
}

GPtrArray *standstill_cycles(Standstill *standstill, const uint8_t *interest) {
    GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    standstill->interest = interest;
    meet_needs(standstill);
    for (uint32_t start = 0; start < standstill->thread_count; start++) {
        if (need_at(standstill, start)->lacking == 0)
            continue;
        uint32_t at = start;
        for (; need_at(standstill, at)->walk == 0; at = blocker_of(standstill, at))
            need_at(standstill, at)->walk = start + 1;
        if (need_at(standstill, at)->walk != start + 1)
            continue;
        GArray *cycle = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        for (uint32_t first = at; cycle->len == 0 || at != first; at = blocker_of(standstill, at))
            g_array_append_val(cycle, at);
        g_ptr_array_add(cycles, cycle);
    }
    return cycles;
}
