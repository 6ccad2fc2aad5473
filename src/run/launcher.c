#include "run/launcher.h"

#include "wire/mpi.h"

#include <glib.h>

static bool read_number(const char *name, int64_t *number) {
    return g_ascii_string_to_signed(g_getenv(name) ?: "", 10, 0, 999999999, number, NULL);
}

bool launcher_place(JobPlace *place) {
#define X(rank_name, size_name) \
    if (read_number(rank_name, &place->rank) && read_number(size_name, &place->size)) \
        return place->size > 1 && place->rank < place->size;
    LAUNCHER_VARIABLES(X)
#undef X
    return false;
}
