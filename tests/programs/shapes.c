/* shapes SHAPE SPANS: regions nested in a way that strains a profile. The same arguments give the same
 * nesting.
 *
 *     flat     eight names, one after another
 *     random   eight names, on a random walk up to 32 deep
 *     deep     eight names, on a walk that goes 10,000 deep and back
 *     names    a million names at random, in pairs one inside the other
 *     late     the random walk, then a path that is new and takes a fifth of a second */
#include <weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static void begin_any(void) {
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    weft_begin(names[next_random() % 8]);
}

static void begin_numbered(void) {
    char name[16];
    snprintf(name, sizeof name, "n%u", next_random() % 1000000);
    weft_begin(name);
}

static void walk_at_random(long spans) {
    int depth = 0;
    while (spans > 0 || depth > 0) {
        if (spans > 0 && depth < 32 && (depth == 0 || next_random() % 2)) {
            begin_any();
            depth++;
            spans--;
        } else {
            WEFT_END();
            depth--;
        }
    }
}

static void nest(long spans, long depth, void (*begin)(void)) {
    for (long done = 0; done < spans; done += depth) {
        for (long i = 0; i < depth; i++)
            begin();
        for (long i = 0; i < depth; i++)
            WEFT_END();
    }
}

static void take_a_new_path(void) {
    WEFT_SCOPE("late");
    for (int i = 0; i < 200; i++) {
        WEFT_SCOPE("nap");
        usleep(1000);
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long spans = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "flat") == 0)
        nest(spans, 1, begin_any);
    else if (strcmp(argv[1], "deep") == 0)
        nest(spans, 10000, begin_any);
    else if (strcmp(argv[1], "names") == 0)
        nest(spans, 2, begin_numbered);
    else
        walk_at_random(spans);
    if (strcmp(argv[1], "late") == 0)
        take_a_new_path();
    return 0;
}
