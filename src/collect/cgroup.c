#include "collect/cgroup.h"

#include "collect/small_file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Under version 1 if that has the controller. */
static char *own_folder(const char *membership, const char *controller) {
    g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
    char *folder = NULL;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);
        if (g_strv_length(parts) != 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(parts[1], ",", -1);
        if (g_strv_contains((const char *const *)controllers, controller)) {
            g_free(folder);
            return g_build_filename(CGROUP_ROOT, controller, parts[2], NULL);
        }
        if (!*parts[1] && !folder)
            folder = g_build_filename(CGROUP_ROOT, parts[2], NULL);
    }
    return folder;
}

/* A container may show its own cgroup as the root, so folders that are missing are passed over. */
char *cgroup_tightest(const char *membership, const char *controller, CgroupLimit *limit_of, int64_t *limit) {
    char *tightest = NULL;
    g_autofree char *folder = own_folder(membership, controller);
    for (; folder && strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = 0) {
        int64_t here = limit_of(folder);
        if (here <= 0 || (tightest && here >= *limit))
            continue;
        g_free(tightest);
        tightest = g_strdup(folder);
        *limit = here;
    }
    return tightest;
}

static int64_t read_memory_limit(const char *folder) {
    SmallFile file;
    if (!small_file_read(&file, "%s/memory.max", folder))
        small_file_read(&file, "%s/memory.limit_in_bytes", folder);
    return number_after(file.text, "", 0);
}

int64_t cgroup_memory_limit(void) {
    SmallFile membership;
    small_file_read(&membership, "/proc/self/cgroup");
    int64_t limit = INT64_MAX;
    g_free(cgroup_tightest(membership.text, "memory", read_memory_limit, &limit));
    return limit;
}
