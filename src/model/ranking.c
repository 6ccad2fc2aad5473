#include "model/ranking.h"

#include "model/arena.h"

enum {
    LEADERS = 1024,
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

typedef struct __attribute__((packed)) Entry {
    uint64_t lightness;
    uint32_t item;
} Entry;

/* A stable sort, a digit at a time, which skips the digits in which all agree. It may swap the arrays. */
static void sort_entries(Entry **entries, Entry **spare, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= (*entries)[i].lightness ^ (*entries)[0].lightness;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        Entry *from = *entries;
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].lightness >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            (*spare)[starts[(from[i].lightness >> shift) % DIGITS]++] = from[i];
        *entries = *spare;
        *spare = from;
    }
}

/* Candidates gather until there are twice as many as are wanted. The lighter half then goes, and sets the bar
 * for those that follow. */
static void put_in_order(Ranking *ranking, size_t wanted) {
    size_t room = MIN(2 * wanted, ranking->count);
    Entry *entries = large_alloc(room, sizeof(Entry));
    Entry *spare = large_alloc(room, sizeof(Entry));
    uint64_t bar = UINT64_MAX;
    size_t count = 0;
    for (size_t item = 0; item < ranking->count; item++) {
        uint64_t lightness = (uint64_t)ranking->weigh(ranking->context, item) ^ INT64_MAX;
        if (count >= wanted && lightness >= bar)
            continue;
        if (count == room) {
            sort_entries(&entries, &spare, count);
            count = wanted;
            bar = entries[count - 1].lightness;
        }
        entries[count++] = (Entry){lightness, (uint32_t)item};
    }
    sort_entries(&entries, &spare, count);
    g_free(spare);
    ranking->ordered = MIN(wanted, count);
    ranking->order = g_renew(uint32_t, ranking->order, ranking->ordered);
    for (size_t place = 0; place < ranking->ordered; place++)
        ranking->order[place] = entries[place].item;
    g_free(entries);
}

size_t ranking_at(Ranking *ranking, size_t place) {
    g_assert(place < ranking->count);
    if (place >= ranking->ordered)
        put_in_order(ranking, place < LEADERS ? LEADERS : ranking->count);
    return ranking->order[place];
}

void ranking_clear(Ranking *ranking) {
    g_clear_pointer(&ranking->order, g_free);
    ranking->ordered = 0;
}
