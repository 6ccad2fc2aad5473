#include "run/memory_share.h"

#include "collect/cgroup.h"
#include "collect/small_file.h"

#define SCORE_PATH "/proc/self/oom_score_adj"

enum {
    LEAST_BUFFER_BYTES = 1 << 20,
    MOST_BUFFER_BYTES = 72 << 20,
    BUFFER_SHARE = 16 /* they take one part in this many of a cgroup's memory */
};

static SmallFile usual_score;

uint32_t memory_share_for_buffers(void) {
    int64_t share = cgroup_memory_limit() / BUFFER_SHARE;
    return (uint32_t)CLAMP(share, LEAST_BUFFER_BYTES, MOST_BUFFER_BYTES);
}

static void set_score(const char *score) {
    g_file_set_contents_full(SCORE_PATH, score, -1, G_FILE_SET_CONTENTS_NONE, 0, NULL);
}

void memory_share_yield(void) {
    if (small_file_read(&usual_score, SCORE_PATH))
        set_score("1000");
}

void memory_share_restore(void) {
    if (*usual_score.text)
        set_score(usual_score.text);
    *usual_score.text = 0;
}
