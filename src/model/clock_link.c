#include "model/clock_link.h"

#include "model/search.h"

#include <math.h>
#include <stdbool.h>

/* The internal oscillator of a microcontroller can be a few percent off. */
#define LARGEST_DRIFT 0.1L

enum {
    HALVINGS = 48
};

static int compare_by_sending(const void *a, const void *b) {
    const Passage *first = a;
    const Passage *second = b;
    if (first->send_ns != second->send_ns)
        return first->send_ns < second->send_ns ? -1 : 1;
    return COMPARE(first->receive_ns, second->receive_ns);
}

static bool is_below_chord(Passage before, Passage middle, Passage after) {
    return (__int128)(middle.receive_ns - before.receive_ns) * (after.send_ns - before.send_ns) <
           (__int128)(after.receive_ns - before.receive_ns) * (middle.send_ns - before.send_ns);
}

/* Whatever the drift, the tightest passage of a stretch is a corner of their lower convex hull. */
void link_thin(Link *link, uint32_t stretches) {
    g_array_sort(link->passages, compare_by_sending);
    Passage *all = (Passage *)(void *)link->passages->data;
    int64_t first_ns = all[0].send_ns;
    int64_t width_ns = (all[link->passages->len - 1].send_ns - first_ns) / stretches + 1;
    guint kept = 0;
    for (guint i = 0, hull = 0; i < link->passages->len; i++) {
        if (kept > 0 && (all[i].send_ns - first_ns) / width_ns != (all[hull].send_ns - first_ns) / width_ns)
            hull = kept;
        while (kept >= hull + 2 && !is_below_chord(all[kept - 2], all[kept - 1], all[i]))
            kept--;
        all[kept++] = all[i];
    }
    link->kept = g_array_set_size(link->passages, kept)->len;
}

/* At this time on the clock that is being fitted, its offset must be at least, or at most, this much. */
typedef struct Bound {
    Nanos ns;
    Nanos offset_ns;
} Bound;

typedef struct Bounds {
    GArray *floors; /* of Bound */
    GArray *ceilings;
    Nanos first_ns;
    Nanos last_ns;
} Bounds;

/* The offsets at `first_ns` that a drift leaves possible. */
typedef struct Room {
    Nanos low_ns;
    Nanos high_ns;
} Room;

static void add_bounds(Bounds *bounds, Line neighbour, const Link *link, bool from_neighbour) {
    for (guint i = 0; link && i < link->passages->len; i++) {
        Passage passage = g_array_index(link->passages, Passage, i);
        Nanos own_ns = from_neighbour ? passage.receive_ns : passage.send_ns;
        Nanos other_ns = line_apply(neighbour, from_neighbour ? passage.send_ns : passage.receive_ns);
        Bound bound = {own_ns, other_ns - own_ns};
        g_array_append_val(from_neighbour ? bounds->floors : bounds->ceilings, bound);
        bounds->first_ns = MIN(bounds->first_ns, own_ns);
        bounds->last_ns = MAX(bounds->last_ns, own_ns);
    }
}

static Nanos offset_at_first(const Bounds *bounds, const GArray *side, guint index, Nanos drift) {
    Bound bound = g_array_index(side, Bound, index);
    return bound.offset_ns - drift * (bound.ns - bounds->first_ns);
}

static Room room_at(const Bounds *bounds, Nanos drift) {
    Room room = {-INFINITY, INFINITY};
    for (guint i = 0; i < bounds->floors->len; i++)
        room.low_ns = fmaxl(room.low_ns, offset_at_first(bounds, bounds->floors, i, drift));
    for (guint i = 0; i < bounds->ceilings->len; i++)
        room.high_ns = fminl(room.high_ns, offset_at_first(bounds, bounds->ceilings, i, drift));
    return room;
}

/* It is concave in the drift, and negative where no offset fits. */
static Nanos width_at(const Bounds *bounds, Nanos drift) {
    Room room = room_at(bounds, drift);
    return room.high_ns - room.low_ns;
}

static Nanos roomiest_drift(const Bounds *bounds) {
    Nanos low = -LARGEST_DRIFT;
    Nanos high = LARGEST_DRIFT;
    for (int i = 0; i < 2 * HALVINGS; i++) {
        Nanos third = (high - low) / 3;
        if (width_at(bounds, low + third) < width_at(bounds, high - third))
            low += third;
        else
            high -= third;
    }
    return low;
}

/* The drift that still fits and is nearest to `limit`. */
static Nanos furthest_drift(const Bounds *bounds, Nanos fitting, Nanos limit) {
    for (int i = 0; i < HALVINGS; i++) {
        Nanos middle = (fitting + limit) / 2;
        *(width_at(bounds, middle) >= 0 ? &fitting : &limit) = middle;
    }
    return fitting;
}

/* The lines that fit and stray furthest at the two ends are the steepest and the flattest. */
static Nanos error_of(const Bounds *bounds, Line line) {
    const Nanos drifts[] = {furthest_drift(bounds, line.drift, -LARGEST_DRIFT), line.drift,
                            furthest_drift(bounds, line.drift, LARGEST_DRIFT)};
    Nanos error_ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(drifts); i++) {
        Room room = room_at(bounds, drifts[i]);
        Nanos parting_ns = (drifts[i] - line.drift) * (bounds->last_ns - bounds->first_ns);
        const Nanos strays[] = {room.low_ns - line.offset_ns, room.high_ns - line.offset_ns};
        for (size_t end = 0; end < G_N_ELEMENTS(strays); end++)
            error_ns = fmaxl(error_ns, fmaxl(fabsl(strays[end]), fabsl(strays[end] + parting_ns)));
    }
    return error_ns;
}

LinkFit link_fit(Line neighbour, const Link *from_neighbour, const Link *to_neighbour) {
    g_autoptr(GArray) floors = g_array_new(FALSE, FALSE, sizeof(Bound));
    g_autoptr(GArray) ceilings = g_array_new(FALSE, FALSE, sizeof(Bound));
    Bounds bounds = {floors, ceilings, INFINITY, -INFINITY};
    add_bounds(&bounds, neighbour, from_neighbour, true);
    add_bounds(&bounds, neighbour, to_neighbour, false);

    /* Drift is corrected only where the messages prove it, since a guess at it grows with the distance. */
    Line line = {.origin_ns = bounds.first_ns,
                 .drift = width_at(&bounds, 0) < 0 ? roomiest_drift(&bounds) : 0};
    Room room = room_at(&bounds, line.drift);
    line.offset_ns = room.high_ns - room.low_ns < LOOSE_NS ? (room.low_ns + room.high_ns) / 2
                                                           : CLAMP(0, room.low_ns, room.high_ns);
    return (LinkFit){line, from_neighbour && to_neighbour ? error_of(&bounds, line) : INFINITY};
}
