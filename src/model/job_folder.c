#include "model/job_folder.h"

#include "model/search.h"

#define PART_PREFIX "rank-"
#define PART_SUFFIX ".weft"

char *job_part_path(const char *folder, int64_t rank) {
    g_autofree char *name = g_strdup_printf(PART_PREFIX "%" G_GINT64_FORMAT PART_SUFFIX, rank);
    return g_build_filename(folder, name, NULL);
}

gboolean is_job_part_name(const char *name) {
    return g_regex_match_simple("^" PART_PREFIX "(0|[1-9][0-9]{0,8})\\" PART_SUFFIX "\\z", name, G_REGEX_RAW,
                                0);
}

GArray *job_part_ranks(const char *folder, GError **error) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return NULL;
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (!is_job_part_name(name))
            continue;
        int64_t rank = g_ascii_strtoll(name + strlen(PART_PREFIX), NULL, 10);
        g_array_append_val(ranks, rank);
    }
    g_array_sort(ranks, compare_int64);
    return ranks;
}
